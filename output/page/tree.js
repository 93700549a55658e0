// Adds up the chosen samples, and arranges them as boxes.

const firstChild = new Int32Array(nodeCount);
const nextSibling = new Int32Array(nodeCount);
for (let n = 1; n < nodeCount; n++) {
  nextSibling[n] = firstChild[parentOf(n)];
  firstChild[parentOf(n)] = n;
}

let allSamples = 0;
for (let t = 0; t < totalCount; t++) allSamples += countOf(t);

// chosen has the count of each total in the view. sums has those of each node, and in a comparison its other figures.
let chosen, sums, root;

function chosenCounts() {
  const counts = new Float64Array(totalCount);
  if (view.window) {
    for (const span of data.spans.slice(...view.window)) {
      for (let i = 0; i < span.length; i += 2) counts[span[i]] += span[i + 1];
    }
  } else {
    for (let t = 0; t < totalCount; t++) counts[t] = countOf(t);
  }
  const threads = chosenThreads();
  const focused = finders.focus.matches && stacksWith(finders.focus.matches);
  const ignored = finders.ignore.matches && stacksWith(finders.ignore.matches);
  const isWanted = t => (!threads || threads.has(threadOf(t))) && (!view.running || runs(t)) &&
    (!focused || focused[nodeOf(t)]) && !ignored?.[nodeOf(t)];
  return counts.map((count, t) => isWanted(t) ? count : 0);
}

// sumByNode adds up a figure of the chosen totals: self for each node, and total with those below it.
function sumByNode(figures) {
  const self = new Float64Array(nodeCount);
  for (let t = 0; t < totalCount; t++) if (chosen[t]) self[nodeOf(t)] += figures[t];
  const total = self.slice();
  for (let n = nodeCount - 1; n > 0; n--) total[parentOf(n)] += total[n];
  return {self, total};
}

function recount() {
  chosen = chosenCounts();
  sums = {count: sumByNode(chosen)};
  if (data.comparison) for (const figure of ["base", "now", "growth"]) sums[figure] = sumByNode(data.comparison[figure]);
  root = newBox(0, null);
  root.count = sums.count.total[0];
  if (view.invert) {
    for (let n = 1; n < nodeCount; n++) if (sums.count.self[n]) root.leaves.push(n);
  }
  root.nodes = view.invert ? root.leaves : [0];
}

// A box stands for one node. Inverted, it stands for the stacks that end at its leaves, and nodes has the next caller of each.
// It gets its children only when it is wide enough to show them.
const newBox = (name, parent) => ({name, parent, depth: parent ? parent.depth + 1 : 0, count: 0, nodes: [], leaves: [], children: null});

function childrenOf(box) {
  if (box.children) return box.children;
  const byName = new Map();
  const add = (name, node, count) => {
    if (!byName.has(name)) byName.set(name, newBox(name, box));
    const child = byName.get(name);
    child.count += count;
    child.nodes.push(node);
    return child;
  };
  if (view.invert) {
    box.nodes.forEach((n, i) => n && add(nameOf(n), parentOf(n), sums.count.self[box.leaves[i]]).leaves.push(box.leaves[i]));
  } else {
    for (let n = firstChild[box.nodes[0]]; n; n = nextSibling[n]) if (sums.count.total[n]) add(nameOf(n), n, sums.count.total[n]);
  }
  // By name, frames keep their places as the window moves. Inverted, the point is the ranking.
  const alphabetical = (a, b) => data.names[a.name] < data.names[b.name] ? -1 : 1;
  box.children = [...byName.values()].sort(view.invert ? (a, b) => b.count - a.count : alphabetical);
  return box.children;
}

// figureOf returns one of the sums for a box.
function figureOf(box, {self, total}) {
  return view.invert ? box.leaves.reduce((sum, n) => sum + self[n], 0) : total[box.nodes[0]];
}

// stacksIn tells for each node whether a stack that ends there is in a box.
function stacksIn(box) {
  const inside = new Uint8Array(nodeCount);
  if (view.invert) {
    for (const n of box.leaves) inside[n] = 1;
    return inside;
  }
  inside[box.nodes[0]] = 1;
  for (let n = box.nodes[0] + 1; n < nodeCount; n++) inside[n] = inside[parentOf(n)];
  return inside;
}

function statesIn(box) {
  const inside = stacksIn(box), counts = new Map();
  for (let t = 0; t < totalCount; t++) if (chosen[t] && inside[nodeOf(t)]) addTo(counts, stateOf(t), chosen[t]);
  return counts;
}

function pathTo(box) {
  const path = [];
  for (; box.parent; box = box.parent) path.push(data.names[box.name]);
  return path.reverse();
}

