// The flame graph.

const ROW = 18;
const GREW = "#f0786c", SHRANK = "#6fa8ec", UNCHANGED = "#e3e6ea", MATCHED = "#e879e8";

// rows has the boxes that are wide enough to draw, with their places. zoomed is
// the box that fills the width, and cursor the one that the keyboard is on.
let rows = [], zoomed, cursor;

function layOut() {
  const width = $("scroller").clientWidth;
  zoomed = root;
  rows = [[{box: root, x: 0, width}]];
  for (const name of view.zoom) {
    const child = childrenOf(zoomed).find(box => data.names[box.name] === name);
    if (!child) break;
    zoomed = child;
    rows.push([{box: child, x: 0, width}]);
  }
  for (let row = rowBelow(rows.at(-1), width); row.length; row = rowBelow(row, width)) rows.push(row);
  if (!placeOf(cursor)) cursor = zoomed;
  $("extent").style.height = Math.max(rows.length * ROW, $("scroller").clientHeight) + "px";
  $("status").textContent = statusText();
  showSearch();
}

function rowBelow(row, fullWidth) {
  const below = [];
  for (const parent of row) {
    let x = parent.x;
    for (const box of childrenOf(parent.box)) {
      const width = fullWidth * box.count / zoomed.count;
      if (width >= 0.5) below.push({box, x, width});
      x += width;
    }
  }
  return below;
}

const placeOf = box => rows[box?.depth]?.find(place => place.box === box);

// The words

const sidesOf = box => sides(figureOf(box, sums.base), figureOf(box, sums.now));
const ofRoot = () => root.count === allSamples ? `of all ${number(root.count)}` : `of the ${number(root.count)} chosen`;
const ofZoomed = () => "of " + withoutArguments(data.names[zoomed.name]);

function statusText() {
  if (!root.count) return "No samples";
  if (data.comparison) return `${data.names[zoomed.name]}: ${sidesOf(zoomed)}`;
  if (zoomed !== root) return `${data.names[zoomed.name]}: ${samples(zoomed.count)}, ${percent(zoomed.count, root.count)} ${ofRoot()}`;
  if (root.count === allSamples) return samples(root.count);
  return `${samples(root.count)}, ${percent(root.count, allSamples)} of all ${number(allSamples)}`;
}

function describeBox(box) {
  const name = data.names[box.name];
  if (data.comparison) {
    const growth = growthOf(box);
    return [name, sidesOf(box), growth > 0 ? "grew" : growth < 0 ? "shrank" : "no change beyond chance"].join("\n");
  }
  const amounts = [samples(box.count), `${percent(box.count, root.count)} ${ofRoot()}`];
  if (box.depth > zoomed.depth && zoomed !== root) amounts.push(`${percent(box.count, zoomed.count)} ${ofZoomed()}`);
  if (data.period) amounts.push(seconds(box.count * data.period));
  box.states ??= box.name in data.waits ? [] : heaviestStates(statesIn(box));
  return [name, amounts.join(", "), ...box.states].join("\n");
}

function matchedText() {
  const {matches, isPattern, worker} = finders.search;
  if (worker) return "Searching…";
  if (!matches) return "";
  const found = stacksWith(matches), inside = stacksIn(zoomed);
  const sum = ({self}, within) => self.reduce((all, count, n) => found[n] && (!within || within[n]) ? all + count : all, 0);
  const how = isPattern ? ", as a pattern" : "";
  if (data.comparison) return `Matched: ${sides(sum(sums.base), sum(sums.now))}${how}`;
  const ofWhole = `${percent(sum(sums.count), root.count)} ${ofRoot()}`;
  if (zoomed === root) return `Matched: ${ofWhole}${how}`;
  return `Matched: ${ofWhole}, ${percent(sum(sums.count, inside), zoomed.count)} ${ofZoomed()}${how}`;
}

function showSearch() {
  $("matched").textContent = matchedText();
  showProblems();
  drawFlame();
}

// The colours

// growthOf is from -1 to 1. It is 0 unless the box has changed in the same direction as the changes that it holds.
function growthOf(box) {
  const certain = figureOf(box, sums.growth) / box.count;
  const seen = (figureOf(box, sums.now) - figureOf(box, sums.base)) / (2 * box.count);
  const growth = certain > 0 ? clamp(seen, 0, certain) : clamp(seen, certain, 0);
  return Math.abs(growth) >= 0.03 ? growth : 0;
}

function comparedColor(box) {
  const growth = growthOf(box);
  if (!growth) return UNCHANGED;
  const strength = Math.min(0.3 + 1.5 * Math.abs(growth), 1);
  return (growth > 0 ? GREW : SHRANK) + Math.round(255 * strength).toString(16);
}

function nameColor(name) {
  const text = data.names[name];
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) >>> 0;
  if (name in data.waits) return KINDS[kindOfState[data.waits[name]]].color;
  // A narrow box has no room for the mark at the end of its name.
  if (text.endsWith(" [guessed]")) return `hsl(265 30% ${80 + hash % 8}%)`;
  if (name === 0 || text[0] === "[") return "#d5d9de";
  if (text.endsWith("_[k]")) return `hsl(205 65% ${72 + hash % 10}%)`;
  if (/(^|\+)0x[0-9a-f]+$/.test(text)) return `hsl(30 22% ${74 + hash % 10}%)`;
  return `hsl(${10 + hash % 38} 88% ${66 + (hash >> 8 & 7) * 1.5}%)`;
}

function colorOf(box) {
  if (finders.search.matches?.[box.name]) return MATCHED;
  box.color ??= data.comparison ? comparedColor(box) : nameColor(box.name);
  return box.color;
}

// drawFlame draws only the rows in view, since a stack may be thousands deep.
function drawFlame() {
  const {clientWidth, clientHeight, scrollTop} = $("scroller");
  const pen = context($("flame"), clientWidth, clientHeight);
  for (let depth = Math.floor(scrollTop / ROW); depth < rows.length && depth * ROW < scrollTop + clientHeight; depth++) {
    const y = depth * ROW - scrollTop;
    pen.globalAlpha = depth < zoomed.depth ? 0.55 : 1;
    for (const {box, x, width} of rows[depth]) {
      pen.fillStyle = colorOf(box);
      pen.fillRect(x, y, width > 2 ? width - 1 : width, ROW - 1);
      label(pen, data.names[box.name], x + 3, y + ROW / 2, width - 6);
    }
  }
  if ($("flame").matches(":focus-visible")) {
    const {x, width} = placeOf(cursor);
    Object.assign(pen, {globalAlpha: 1, lineWidth: 2, strokeStyle: INK});
    pen.strokeRect(x + 1, cursor.depth * ROW - scrollTop + 1, Math.max(width - 3, 1), ROW - 3);
  }
}

// The mouse and the keyboard

// scrollToZoomed shows as much as fits of what the zoomed box calls, and a few of its callers.
function scrollToZoomed() {
  const scroller = $("scroller");
  scroller.scrollTop = Math.min((zoomed.depth - 3) * ROW, rows.length * ROW - scroller.clientHeight);
  drawFlame();
}

function zoomTo(box) {
  view.zoom = pathTo(box);
  cursor = box;
  layOut();
  scrollToZoomed();
  remember();
}

function boxAt(event) {
  const row = rows[Math.floor((event.offsetY + $("scroller").scrollTop) / ROW)];
  return row?.find(({x, width}) => event.offsetX >= x && event.offsetX < x + width)?.box;
}

function showCursor() {
  const scroller = $("scroller"), top = cursor.depth * ROW;
  scroller.scrollTop = clamp(scroller.scrollTop, top + ROW - scroller.clientHeight, top);
  drawFlame();
  const corner = scroller.getBoundingClientRect();
  showTip(describeBox(cursor), {clientX: corner.left + placeOf(cursor).x, clientY: corner.top + top - scroller.scrollTop + ROW / 2});
}

function neighbour(step) {
  const row = rows[cursor.depth];
  return row[row.indexOf(placeOf(cursor)) + step]?.box;
}

function widestChild() {
  const children = (rows[cursor.depth + 1] ?? []).map(place => place.box).filter(box => box.parent === cursor);
  return children.sort((a, b) => b.count - a.count)[0];
}

function onFlameKey(event) {
  const move = {ArrowLeft: () => neighbour(-1), ArrowRight: () => neighbour(1), ArrowUp: () => cursor.parent, ArrowDown: widestChild}[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (move) cursor = move() ?? cursor;
  else if (event.key === "Enter" || event.key === " ") zoomTo(cursor);
  else if (event.key === "Backspace") zoomTo(zoomed.parent ?? root);
  else return;
  event.preventDefault();
  showCursor();
}

function followFlame() {
  const flame = $("flame");
  flame.onpointermove = event => {
    const box = boxAt(event);
    showTip(box && describeBox(box), event);
  };
  flame.onpointerleave = () => showTip("");
  flame.onclick = event => {
    const box = boxAt(event);
    if (box) zoomTo(box);
    showTip("");
  };
  flame.onkeydown = onFlameKey;
  flame.onfocus = drawFlame;
  flame.onblur = () => {
    showTip("");
    drawFlame();
  };
  $("scroller").onscroll = drawFlame;
}

