// The controls, and the start of the page. Every choice goes through change.

// threadChoices has the threads behind each entry of the list: each pool, then each thread.
const threadChoices = new Map();
const chosenThreads = () => threadChoices.get(view.thread);

function fillThreadList() {
  const pools = new Map();
  for (const i of threadsByWork) pools.set(data.threads[i].kind, (pools.get(data.threads[i].kind) ?? new Set()).add(i));
  for (const [kind, threads] of pools) {
    const [first] = threads;
    if (threads.size > 1) threadChoices.set(data.threads[first].tasks ? `All ${kind}` : `${kind}… (${threads.size} threads)`, threads);
  }
  for (const i of threadsByWork.slice(0, 5000)) threadChoices.set(data.threads[i].name, new Set([i]));
  $("thread").add(new Option("All threads", ""));
  for (const name of threadChoices.keys()) $("thread").add(new Option(name, name));
  $("thread").hidden = data.threads.length < 2;
}

function fillLegend() {
  const entries = [];
  if (data.comparison) {
    entries.push([GREW, "grew"], [SHRANK, "shrank"], [UNCHANGED, "no change beyond chance"]);
  } else if (data.spans.length || Object.keys(data.waits).length) {
    const shown = data.spans.length ? kindOfState : Object.values(data.waits).map(state => kindOfState[state]);
    entries.push(...KINDS.filter((_, kind) => shown.includes(kind)).map(({color, label}) => [color, label]));
  }
  if (data.spans.length) entries.push(["#fff", data.threads.some(thread => thread.cpu) ? "not running" : "no sample"]);
  if (hasMissed) entries.push([MISSED, "missed ticks"]);
  if (data.incidents.length) entries.push([INCIDENT, "what it was saved for"]);
  for (const [color, text] of entries) {
    const entry = document.createElement("span"), swatch = document.createElement("i");
    swatch.style.background = color;
    entry.append(swatch, text);
    $("legend").append(entry);
  }
}

function fillText(id, element, lines) {
  element.textContent = lines.join("\n");
  $(id).hidden = !element.textContent;
}

function fillHeading() {
  document.title = $("title").textContent = data.title;
  fillText("reason", $("reason"), data.incidents.map(incident => incident.reason));
  fillText("summary", $("summary"), data.summary ?? []);
  fillText("dump", $("dump").lastChild, data.incidents.map(incident => incident.dump).filter(Boolean));
  fillText("facts", $("facts").firstChild, data.facts.slice(0, 1));
  $("facts").lastChild.textContent = data.facts.slice(1).join("\n");
  $("facts").classList.toggle("short", data.facts.length < 2);
  $("time").hidden = !data.spans.length;
  $("running").parentNode.hidden = kindOfState.every(kind => kind === 0) || data.states.every(state => !state);
  $("hint").textContent = (data.comparison ? "A width is the mean of both sides. " : "") + "Click a frame to zoom, or use the arrows and Enter";
}

function showProblems() {
  const problems = {...Object.fromEntries(Object.entries(finders).map(([id, finder]) => [id, finder.problem])), from: timeProblem, to: timeProblem};
  for (const [id, problem] of Object.entries(problems)) $(id).setAttribute("aria-invalid", problem !== "");
  $("problem").textContent = [...new Set(Object.values(problems))].filter(Boolean).join("\n");
}

// remember keeps the view with the browser's history, for Back and for a reload. Browsers limit how often that may be done.
let remembering = 0;
function remember() {
  clearTimeout(remembering);
  remembering = setTimeout(() => history.replaceState(view, ""), 100);
}

// refresh counts the samples again, and draws them.
function refresh() {
  drawTimeline();
  recount();
  layOut();
  scrollToZoomed();
}

function fillControls() {
  for (const id of ["search", "focus", "ignore", "thread"]) if ($(id).value !== view[id]) $(id).value = view[id];
  for (const id of ["running", "invert"]) $(id).checked = view[id];
  fillTimeFields();
}

// change applies some fields of a view, and redraws what they affect.
function change(fields) {
  Object.assign(view, fields);
  fillControls();
  for (const [id, finder] of Object.entries(finders)) finder.find(view[id]);
  if ("thread" in fields) {
    paintLanes();
    $("lanes").scrollTop = 0;
  }
  if (Object.keys(fields).join() === "search") showSearch();
  else refresh();
  remember();
}

// restore shows the remembered view, less what a newer file of the same name lacks.
function restore() {
  const saved = {...wholeView(), ...history.state};
  if (!threadChoices.has(saved.thread)) saved.thread = "";
  if (saved.window?.[1] > data.spans.length) saved.window = null;
  if ($("running").parentNode.hidden) saved.running = false;
  change(saved);
}

function onKey(event) {
  const field = event.target.matches("input:not([type=checkbox])") ? event.target : null;
  if (event.key === "Escape") {
    event.preventDefault();
    showTip("");
    if (!field) {
      change(wholeView());
    } else if (field.id in finders) {
      change({[field.id]: ""});
    } else {
      field.value = "";
      readTimeFields();
    }
  } else if (event.key === "/" && !field) {
    event.preventDefault();
    $("search").focus();
  }
}

function followControls() {
  for (const id of Object.keys(finders)) $(id).oninput = () => change({[id]: $(id).value});
  $("thread").onchange = () => change({thread: $("thread").value});
  $("running").onchange = () => change({running: $("running").checked});
  $("invert").onchange = () => change({invert: $("invert").checked, zoom: []});
  $("from").onchange = $("to").onchange = readTimeFields;
  $("reset").onclick = () => change(wholeView());
  const [{from, to} = {}, another] = data.incidents;
  const stall = !another && windowBetween(data.from + from, data.from + to);
  $("stall").hidden = !stall;
  $("stall").onclick = () => change({window: stall});
  addEventListener("keydown", onKey);
}

// followSizes also sees the room that a message or an opened section takes.
function followSizes() {
  let width = $("lanes").clientWidth;
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (width !== $("lanes").clientWidth) {
      width = $("lanes").clientWidth;
      paintLanes();
      drawTimeline();
    }
    layOut();
  })).observe($("scroller"));
}

fillHeading();
fillThreadList();
fillLegend();
restore();
followControls();
followFlame();
followTimeline();
followSizes();
