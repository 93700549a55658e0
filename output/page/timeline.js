// The timeline: a lane of states for each thread, under an axis.

const LANE = 14, AXIS = 18, MOST_LANES = 100;
const MISSED = "#59636e", INCIDENT = "#b3261e";

const threadsByWork = (() => {
  const running = new Float64Array(data.threads.length);
  for (let t = 0; t < totalCount; t++) if (runs(t)) running[threadOf(t)] += countOf(t);
  // A Go program's waiting threads say less than its goroutines.
  const rank = i => running[i] > 0 ? 0 : data.threads[i].tasks ? 1 : 2;
  return [...data.threads.keys()].sort((a, b) => rank(a) - rank(b) || running[b] - running[a] || a - b);
})();

const hasMissed = data.missed.some(ticks => ticks > 0);
const laneImage = document.createElement("canvas");

// gutter is the width of the lanes' names.
let lanes = [], gutter = 0;

const spanWidth = () => ($("lanes").clientWidth - gutter) / data.spans.length;
const xOf = span => gutter + span * spanWidth();
const spanAt = x => clamp(Math.floor((x - gutter) / spanWidth()), 0, data.spans.length - 1);
const laneAt = event => lanes[Math.floor(event.offsetY / LANE)];

// arrangeLanes gives the busiest threads a lane each, and the rest one together.
function arrangeLanes() {
  const threads = threadsByWork.filter(i => chosenThreads()?.has(i) ?? true);
  lanes = threads.slice(0, MOST_LANES).map(i => ({...data.threads[i], threads: [i]}));
  if (threads.length > MOST_LANES) {
    const name = `${threads.length - MOST_LANES} more threads`;
    lanes.push({name, id: "", label: name, threads: threads.slice(MOST_LANES)});
  }
}

// laneSums returns, for each lane, the counts of each kind of state in each span.
function laneSums() {
  const counts = lanes.map(() => new Float64Array(data.spans.length * KINDS.length)), ofThread = [];
  lanes.forEach((lane, i) => lane.threads.forEach(thread => { ofThread[thread] = counts[i]; }));
  data.spans.forEach((span, s) => {
    for (let i = 0; i < span.length; i += 2) {
      const lane = ofThread[threadOf(span[i])];
      if (lane) lane[s * KINDS.length + kindOfState[stateOf(span[i])]] += span[i + 1];
    }
  });
  return counts;
}

// peakOf returns the highest mean of a few spans in a row. Readings do not fall evenly among single spans.
function peakOf(counts) {
  const run = Math.min(counts.length, 8);
  return Math.max(...counts.map((_, s) => counts.slice(s, s + run).reduce((a, b) => a + b))) / run;
}

function paintLane(pen, lane, counts, bottom) {
  const parts = data.spans.map((_, s) => counts.subarray(s * KINDS.length, (s + 1) * KINDS.length));
  const wholes = parts.map(kinds => kinds.reduce((a, b) => a + b));
  // In cpu mode, the time without samples is idle time. Tasks come and go, and their lane shows how many there are.
  const least = lane.tasks ? peakOf(wholes) : lane.cpu ? data.step / data.period : 0;
  const edges = [...data.spans.keys(), data.spans.length].map(s => Math.round(xOf(s)));
  parts.forEach((kinds, s) => {
    let y = bottom;
    kinds.forEach((count, kind) => {
      if (!count) return;
      const height = (LANE - 2) * count / Math.max(wholes[s], least);
      y -= height;
      pen.fillStyle = KINDS[kind].color;
      pen.fillRect(edges[s], y, edges[s + 1] - edges[s], height);
    });
  });
}

function paintLanes() {
  if (!data.spans.length) return;
  arrangeLanes();
  const width = $("lanes").clientWidth, pen = context(laneImage, width, Math.max(lanes.length, 1) * LANE);
  const widthOf = text => pen.measureText(text).width;
  gutter = Math.round(clamp(Math.max(...lanes.map(lane => widthOf(`${lane.id} ${lane.label}`))) + 12, 90, Math.min(260, 0.4 * width)));
  laneSums().forEach((counts, i) => {
    const lane = lanes[i], y = (i + 0.5) * LANE, indent = lane.id ? widthOf(lane.id + " ") : 0;
    paintLane(pen, lane, counts, (i + 1) * LANE - 2);
    pen.fillStyle = MISSED;
    pen.fillText(lane.id, 0, y);
    label(pen, lane.label, indent, y, gutter - indent - 6);
  });
  drawAxis();
}

function drawAxis() {
  const width = $("lanes").clientWidth, pen = context($("axis"), width, hasMissed ? AXIS + LANE : AXIS);
  const length = data.spans.length * data.step;
  const rough = length * 70 / Math.max(width - gutter, 70), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(k => k * power >= rough);
  pen.fillStyle = MISSED;
  for (let k = Math.ceil(data.from / step); k * step < data.from + length; k++) {
    const x = xOf((k * step - data.from) / data.step), text = seconds(k * step);
    pen.fillRect(x, 4, 1, AXIS - 4);
    if (x + 4 + pen.measureText(text).width <= width) pen.fillText(text, x + 4, 10);
  }
  if (hasMissed) pen.fillText("missed ticks", 0, AXIS + LANE / 2);
  data.missed.forEach((ticks, s) => {
    const height = ticks ? clamp((LANE - 2) * ticks * data.period / data.step, 1, LANE - 2) : 0;
    pen.fillRect(Math.floor(xOf(s)), AXIS + LANE - 2 - height, Math.ceil(spanWidth()), height);
  });
  pen.fillStyle = INCIDENT;
  for (const {from, to} of data.incidents) {
    const [left, right] = [from, to].map(time => clamp(xOf(time / data.step), gutter, width - 3));
    pen.fillRect(left, AXIS - 4, Math.max(right - left, 3), 4);
  }
}

function drawTimeline() {
  if (!data.spans.length) return;
  const width = $("lanes").clientWidth, height = Math.max(lanes.length, 1) * LANE, pen = context($("timeline"), width, height);
  pen.drawImage(laneImage, 0, 0, width, height);
  $("window").textContent = windowText();
  if (!view.window) return;
  const [left, right] = view.window.map(xOf);
  pen.fillStyle = "#ffffffb0";
  pen.fillRect(gutter, 0, left - gutter, height);
  pen.fillRect(right, 0, width - right, height);
  pen.strokeRect(left, 0.5, right - left, height - 1);
}

// describeSpan says what is under the pointer, in a lane or else on the axis.
function describeSpan(event, lane) {
  if (event.offsetX < gutter) return lane?.name;
  const s = spanAt(event.offsetX), span = data.spans[s], time = timeAt(s);
  const lines = [(lane ? `${lane.name} at ` : "") + seconds(time) + (data.start ? ` (${clockAt(time)})` : "")];
  if (lane) {
    const counts = new Map(), threads = new Set(lane.threads);
    for (let i = 0; i < span.length; i += 2) if (threads.has(threadOf(span[i]))) addTo(counts, stateOf(span[i]), span[i + 1]);
    lines.push(...counts.size ? heaviestStates(counts) : [lane.cpu ? "not running" : "no sample"]);
  }
  const missed = data.missed[s];
  if (missed) lines.push(`${missed} ${missed === 1 ? "tick" : "ticks"} missed: gostack had no CPU, or was still busy with an earlier tick`);
  return lines.join("\n");
}

function followDrags(canvas) {
  const isLanes = canvas === $("timeline");
  let start = null, queued = false;
  const between = x => Math.abs(x - start) < 3 ? null : [spanAt(Math.min(start, x)), spanAt(Math.max(start, x)) + 1];
  canvas.onpointerdown = event => {
    if (event.offsetX >= gutter) {
      start = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    } else if (isLanes) {
      const name = laneAt(event)?.name;
      change({thread: threadChoices.has(name) && name !== view.thread ? name : ""});
    }
  };
  canvas.onpointermove = event => {
    showTip(start === null && describeSpan(event, isLanes ? laneAt(event) : null), event);
    if (start === null) return;
    view.window = between(event.offsetX);
    if (queued) return;
    queued = true;
    requestAnimationFrame(() => {
      queued = false;
      refresh();
    });
  };
  canvas.onpointerup = canvas.onpointercancel = event => {
    if (start !== null) change({window: event.type === "pointerup" ? between(event.offsetX) : view.window});
    start = null;
  };
  canvas.onpointerleave = () => showTip("");
}

// onTimelineKey starts with a window at one end. Arrows then move it by half its length, or with Shift move its end.
function onTimelineKey(event) {
  const direction = {ArrowLeft: -1, ArrowRight: 1}[event.key], all = data.spans.length;
  if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (!view.window) {
    const tenth = Math.ceil(all / 10);
    change({window: direction > 0 ? [0, tenth] : [all - tenth, all]});
    return;
  }
  const [first, end] = view.window;
  if (event.shiftKey) {
    change({window: [first, clamp(end + direction * Math.ceil((end - first) / 4), first + 1, all)]});
    return;
  }
  const shift = clamp(direction * Math.ceil((end - first) / 2), -first, all - end);
  change({window: [first + shift, end + shift]});
}

function followTimeline() {
  [$("axis"), $("timeline")].forEach(followDrags);
  $("timeline").onkeydown = onTimelineKey;
}

