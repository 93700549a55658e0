
"use strict";
// Names come from the target. They reach the page only as textContent or on a canvas.
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const totalCount = data.totals.length / 4, nodeCount = data.nodes.length / 2;
const threadOf = t => data.totals[4 * t], nodeOf = t => data.totals[4 * t + 1], stateOf = t => data.totals[4 * t + 2];
const parentOf = n => data.nodes[2 * n], nameOf = n => data.nodes[2 * n + 1];
const ROW = 18, LANE = 14, GUTTER = 200, FONT = "12px system-ui, sans-serif";

const KINDS = [
  {label: "running", color: "#2f9e58", test: /^(running|runnable)/},
  {label: "lock or condition", color: "#e8b04a", test: /futex|flock|fcntl|sync\.|semacquire/},
  {label: "uninterruptible", color: "#d1453b", test: /^uninterruptible/},
  {label: "stopped", color: "#8a63d2", test: /^(stopped|traced)/},
  {label: "other wait", color: "#a9c7e8", test: /^/},
];
const kindOfState = data.states.map(state => KINDS.findIndex(kind => kind.test.test(state)));

// What the user has chosen. zoom is a path of names, so it outlives a change of filter.
const view = {threads: null, window: null, zoom: [], matches: null};
let counts, root, rows = [], lanes = [];

const percent = (part, whole) => (whole ? 100 * part / whole : 0).toFixed(1) + "%";
const seconds = s => Number(s.toFixed(s < 100 ? 3 : 1)) + "s";
const samples = n => n.toLocaleString("en") + " " + (n === 1 ? data.unit.slice(0, -1) : data.unit);
const timeAt = span => data.from + span * data.step;

// The flame graph

// A box has nodes of the call tree, and gets its children only when it is wide enough to show them.
const newBox = (name, parent) => ({name, parent, depth: parent ? parent.depth + 1 : 0, count: 0, nodes: [], counts: [], children: null});

const firstChild = new Int32Array(nodeCount), nextSibling = new Int32Array(nodeCount);
for (let n = 1; n < nodeCount; n++) {
  nextSibling[n] = firstChild[parentOf(n)];
  firstChild[parentOf(n)] = n;
}

// recount adds up the chosen samples: self for each node, and total with those below it.
function recount() {
  const self = new Float64Array(nodeCount), onlyRunning = $("running").checked;
  const add = (t, count) => {
    if ((!view.threads || view.threads.has(threadOf(t))) && (!onlyRunning || kindOfState[stateOf(t)] === 0)) self[nodeOf(t)] += count;
  };
  if (view.window) {
    for (const span of data.spans.slice(...view.window)) for (let i = 0; i < span.length; i += 2) add(span[i], span[i + 1]);
  } else {
    for (let t = 0; t < totalCount; t++) add(t, data.totals[4 * t + 3]);
  }
  const total = self.slice();
  for (let n = nodeCount - 1; n > 0; n--) total[parentOf(n)] += total[n];
  counts = {self, total};
  root = newBox(0, null);
  root.count = total[0];
  if (!$("invert").checked) root.nodes.push(0);
  else for (let n = 1; n < nodeCount; n++) if (self[n]) { root.nodes.push(n); root.counts.push(self[n]); }
}

function childrenOf(box) {
  if (box.children) return box.children;
  const byName = new Map(), inverted = $("invert").checked;
  const add = (name, next, count) => {
    let child = byName.get(name);
    if (!child) byName.set(name, child = newBox(name, box));
    child.count += count;
    child.nodes.push(next);
    child.counts.push(count);
  };
  if (inverted) box.nodes.forEach((n, i) => n && add(nameOf(n), parentOf(n), box.counts[i]));
  else for (let n = firstChild[box.nodes[0]]; n; n = nextSibling[n]) if (counts.total[n]) add(nameOf(n), n, counts.total[n]);
  // By name, frames keep their places as the window moves. Inverted, the point is the ranking.
  const alphabetical = (a, b) => data.names[a.name] < data.names[b.name] ? -1 : 1;
  return box.children = [...byName.values()].sort(inverted ? (a, b) => b.count - a.count : alphabetical);
}

function layOut() {
  const width = $("scroller").clientWidth;
  let focus = root;
  rows = [[{box: root, x: 0, width}]];
  for (const name of view.zoom) {
    const child = childrenOf(focus).find(box => box.name === name);
    if (!child) break;
    rows.push([{box: focus = child, x: 0, width}]);
  }
  for (let row = rows.at(-1); row.length; rows.push(row)) {
    const below = [];
    for (let {box, x} of row) {
      for (const child of childrenOf(box)) {
        const w = width * child.count / focus.count;
        if (w >= 0.5) below.push({box: child, x, width: w});
        x += w;
      }
    }
    row = below;
  }
  view.focus = focus;
  $("extent").style.height = Math.max(rows.length * ROW, $("scroller").clientHeight) + "px";
  $("status").textContent = !root.count ? "No samples" : focus === root ? samples(root.count) :
    `${data.names[focus.name]}: ${samples(focus.count)}, ${percent(focus.count, root.count)} of ${root.count.toLocaleString("en")}`;
  drawFlame();
}

function context(canvas, width, height) {
  const scale = Math.min(devicePixelRatio, 16000 / height);
  Object.assign(canvas, {width: width * scale, height: height * scale});
  Object.assign(canvas.style, {width: width + "px", height: height + "px"});
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  return Object.assign(pen, {font: FONT, textBaseline: "middle"});
}

const colors = [];
function colorOf(name) {
  if (view.matches?.[name]) return "#e879e8";
  if (colors[name]) return colors[name];
  const text = data.names[name];
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) >>> 0;
  // A narrow box has no room for the mark at the end of its name.
  if (text.endsWith(" [guessed]")) return colors[name] = `hsl(265 30% ${80 + hash % 8}%)`;
  return colors[name] = name === 0 || text[0] === "[" ? "#d5d9de" : text.endsWith("_[k]") ? `hsl(205 65% ${72 + hash % 10}%)` :
    /(^|\+)0x[0-9a-f]+$/.test(text) ? `hsl(30 22% ${74 + hash % 10}%)` : `hsl(${10 + hash % 38} 88% ${66 + (hash >> 8 & 7) * 1.5}%)`;
}

function label(pen, text, x, y, width) {
  if (width < 20) return;
  const full = pen.measureText(text).width;
  if (full > width) text = text.slice(0, Math.max(1, Math.floor(text.length * width / full) - 2)) + "…";
  pen.fillStyle = "#1f2328";
  pen.fillText(text, x, y, width);
}

// drawFlame draws only the rows in view, since a stack may be thousands deep.
function drawFlame() {
  const {clientWidth, clientHeight, scrollTop} = $("scroller"), pen = context($("flame"), clientWidth, clientHeight);
  for (let depth = Math.floor(scrollTop / ROW); depth < rows.length && depth * ROW < scrollTop + clientHeight; depth++) {
    const y = depth * ROW - scrollTop;
    pen.globalAlpha = depth < view.focus.depth ? 0.55 : 1;
    for (const {box, x, width} of rows[depth]) {
      pen.fillStyle = colorOf(box.name);
      pen.fillRect(x, y, width > 2 ? width - 1 : width, ROW - 1);
      label(pen, data.names[box.name], x + 3, y + ROW / 2, width - 6);
    }
  }
}

function boxAt(event) {
  const row = rows[Math.floor((event.offsetY + $("scroller").scrollTop) / ROW)];
  return row?.find(({x, width}) => event.offsetX >= x && event.offsetX < x + width)?.box;
}

function showMatched() {
  let matched = 0;
  if (view.matches) {
    const within = new Uint8Array(nodeCount);
    for (let n = 1; n < nodeCount; n++) if (within[n] = within[parentOf(n)] || view.matches[nameOf(n)]) matched += counts.self[n];
  }
  $("matched").textContent = view.matches ? `Matched: ${percent(matched, root.count)}` : "";
}

function search() {
  const text = $("search").value;
  let pattern = null;
  try { pattern = new RegExp(text, text === text.toLowerCase() ? "i" : ""); } catch { /* it is plain text */ }
  view.matches = text ? data.names.map((name, i) => i > 0 && (name.includes(text) || !!pattern?.test(name))) : null;
  showMatched();
  drawFlame();
}

// The timeline

const threadsByWork = (() => {
  const running = new Float64Array(data.threads.length), all = new Float64Array(data.threads.length);
  for (let t = 0; t < totalCount; t++) {
    all[threadOf(t)] += data.totals[4 * t + 3];
    if (kindOfState[stateOf(t)] === 0) running[threadOf(t)] += data.totals[4 * t + 3];
  }
  return [...data.threads.keys()].filter(i => all[i]).sort((a, b) => running[b] - running[a] || a - b);
})();

const laneImage = document.createElement("canvas");
const spanWidth = () => ($("lanes").clientWidth - GUTTER) / data.spans.length;
const spanAt = x => Math.min(Math.max(Math.floor((x - GUTTER) / spanWidth()), 0), data.spans.length - 1);

// paintLanes gives the busiest threads a lane each, and the rest one together.
function paintLanes() {
  if (!data.spans.length) return;
  const MOST = 100, chosen = threadsByWork.filter(i => !view.threads || view.threads.has(i));
  lanes = chosen.slice(0, MOST).map(i => ({name: data.threads[i].name, threads: [i]}));
  if (chosen.length > MOST) lanes.push({name: `${chosen.length - MOST} more threads`, threads: chosen.slice(MOST)});
  const laneOf = new Int32Array(data.threads.length).fill(-1);
  lanes.forEach((lane, i) => lane.threads.forEach(thread => laneOf[thread] = i));
  const pen = context(laneImage, $("lanes").clientWidth, Math.max(lanes.length, 1) * LANE), width = spanWidth();
  data.spans.forEach((span, s) => {
    const sums = new Float64Array(lanes.length * KINDS.length);
    for (let i = 0; i < span.length; i += 2) {
      const lane = laneOf[threadOf(span[i])];
      if (lane >= 0) sums[lane * KINDS.length + kindOfState[stateOf(span[i])]] += span[i + 1];
    }
    const left = Math.round(GUTTER + s * width), right = Math.round(GUTTER + (s + 1) * width);
    lanes.forEach((lane, i) => {
      const parts = sums.subarray(i * KINDS.length, (i + 1) * KINDS.length);
      // In cpu mode, the time without samples is idle time.
      const whole = Math.max(parts.reduce((a, b) => a + b), data.threads[lane.threads[0]].cpu ? data.step / data.period : 0);
      let y = (i + 1) * LANE - 2;
      parts.forEach((part, kind) => {
        if (!part) return;
        const height = (LANE - 2) * part / whole;
        pen.fillStyle = KINDS[kind].color;
        pen.fillRect(left, y -= height, right - left, height);
      });
    });
  });
  lanes.forEach((lane, i) => label(pen, lane.name, 0, (i + 0.5) * LANE, GUTTER - 8));
  drawAxis();
  drawTimeline();
}

function drawAxis() {
  const width = $("lanes").clientWidth, pen = context($("axis"), width, 18), length = data.spans.length * data.step;
  const rough = length * 90 / Math.max(width - GUTTER, 90), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(k => k * power >= rough);
  pen.fillStyle = "#59636e";
  for (let k = Math.ceil(data.from / step); k * step < data.from + length; k++) {
    const x = GUTTER + (k * step - data.from) / data.step * spanWidth();
    pen.fillRect(x, 4, 1, 14);
    pen.fillText(seconds(k * step), x + 4, 10);
  }
}

function drawTimeline() {
  if (!data.spans.length) return;
  const width = $("lanes").clientWidth, height = Math.max(lanes.length, 1) * LANE, pen = context($("timeline"), width, height);
  pen.drawImage(laneImage, 0, 0, width, height);
  $("window").textContent = view.window ? `Window: ${seconds(timeAt(view.window[0]))} to ${seconds(timeAt(view.window[1]))}` :
    "Drag over the timeline to choose a window";
  if (!view.window) return;
  const [left, right] = view.window.map(span => GUTTER + span * spanWidth());
  pen.fillStyle = "#ffffffb0";
  pen.fillRect(GUTTER, 0, left - GUTTER, height);
  pen.fillRect(right, 0, width - right, height);
  pen.strokeRect(left, 0.5, right - left, height - 1);
}

function describeLane(event) {
  const lane = lanes[Math.floor(event.offsetY / LANE)], s = spanAt(event.offsetX), span = data.spans[s];
  if (!lane || event.offsetX < GUTTER) return lane?.name;
  const byState = new Map(), threads = new Set(lane.threads);
  let all = 0;
  for (let i = 0; i < span.length; i += 2) {
    if (!threads.has(threadOf(span[i]))) continue;
    byState.set(stateOf(span[i]), (byState.get(stateOf(span[i])) ?? 0) + span[i + 1]);
    all += span[i + 1];
  }
  const top = [...byState].sort((a, b) => b[1] - a[1]).slice(0, 4);
  return [`${lane.name} at ${seconds(timeAt(s))}`, ...top.map(([state, n]) => `${percent(n, all)} ${data.states[state]}`)].join("\n");
}

// The controls

function refresh() {
  drawTimeline();
  recount();
  showMatched();
  layOut();
}

function showTip(event, text) {
  const tip = $("tip");
  if (tip.hidden = !text) return;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8)) + "px";
  tip.style.top = Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4) + "px";
}

// choices has the threads behind each entry of the filter: all, each pool, then each thread.
const choices = [];
function fillThreadFilter() {
  const add = (text, threads) => $("thread").add(new Option(text, choices.push(threads) - 1));
  add("All threads", null);
  const pools = new Map();
  for (const i of threadsByWork) pools.set(data.threads[i].kind, (pools.get(data.threads[i].kind) ?? new Set()).add(i));
  for (const [kind, threads] of pools) if (threads.size > 1) add(`${kind}… (${threads.size} threads)`, threads);
  for (const i of threadsByWork.slice(0, 5000)) add(data.threads[i].name, new Set([i]));
}

function chooseThreads(index) {
  view.threads = choices[$("thread").selectedIndex = index];
  paintLanes();
  refresh();
}

function reset() {
  Object.assign(view, {window: null, zoom: [], matches: null});
  $("search").value = "";
  chooseThreads(0);
}

function followDrags(canvas) {
  let start = null, queued = false;
  canvas.onpointerdown = event => {
    if (event.offsetX >= GUTTER) {
      start = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    } else if (canvas === $("timeline")) {
      const threads = lanes[Math.floor(event.offsetY / LANE)]?.threads ?? [];
      const index = choices.findIndex(choice => choice?.size === 1 && threads.length === 1 && choice.has(threads[0]));
      chooseThreads(index === $("thread").selectedIndex ? 0 : Math.max(index, 0));
    }
  };
  const choose = x => view.window = Math.abs(x - start) < 3 ? null : [spanAt(Math.min(start, x)), spanAt(Math.max(start, x)) + 1];
  canvas.onpointermove = event => {
    showTip(event, start === null && canvas === $("timeline") && describeLane(event));
    if (start === null) return;
    choose(event.offsetX);
    if (!queued) requestAnimationFrame(() => { queued = false; refresh(); });
    queued = true;
  };
  canvas.onpointerup = event => {
    if (start === null) return;
    choose(event.offsetX);
    start = null;
    refresh();
  };
}

document.title = $("title").textContent = data.title;
$("summary").textContent = (data.summary ?? []).join("\n");
$("summary").hidden = !data.summary;
$("facts").firstChild.textContent = data.facts[0] ?? "";
$("facts").lastChild.textContent = data.facts.slice(1).join("\n");
$("facts").classList.toggle("short", data.facts.length < 2);
$("time").hidden = !data.spans.length;
for (const kind of KINDS) {
  const swatch = document.createElement("i");
  swatch.style.background = kind.color;
  $("legend").append(swatch, kind.label);
}
fillThreadFilter();
[$("axis"), $("timeline")].forEach(followDrags);
$("flame").onpointermove = event => {
  const box = boxAt(event), time = box && data.period ? `, ${seconds(box.count * data.period)}` : "";
  showTip(event, box && `${data.names[box.name]}\n${samples(box.count)}, ${percent(box.count, root.count)}${time}`);
};
$("flame").onpointerleave = $("timeline").onpointerleave = event => showTip(event, "");
$("flame").onclick = event => {
  let box = boxAt(event);
  if (!box) return;
  for (view.zoom = []; box.parent; box = box.parent) view.zoom.unshift(box.name);
  layOut();
};
$("scroller").onscroll = drawFlame;
$("search").oninput = search;
$("thread").onchange = () => chooseThreads($("thread").selectedIndex);
$("running").onchange = refresh;
$("invert").onchange = () => { view.zoom = []; refresh(); };
$("reset").onclick = reset;
onkeydown = event => {
  if (event.key === "Escape") reset();
  if (event.key === "/" && event.target !== $("search")) { event.preventDefault(); $("search").focus(); }
};
onresize = () => { paintLanes(); layOut(); };
$("facts").ontoggle = layOut;
reset();
