// What gostack wrote into the page, what the user has chosen of it, and the words for both.
// Names come from the target. They reach the page only as textContent or on a canvas.

const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);

const totalCount = data.totals.length / 4;
const threadOf = total => data.totals[4 * total];
const nodeOf = total => data.totals[4 * total + 1];
const stateOf = total => data.totals[4 * total + 2];
const countOf = total => data.totals[4 * total + 3];

const nodeCount = data.nodes.length / 2;
const parentOf = node => data.nodes[2 * node];
const nameOf = node => data.nodes[2 * node + 1];

const KINDS = [
  {label: "running", color: "#2f9e58", test: /^running/},
  {label: "ready to run", color: "#a5d6a7", test: /^runnable/},
  {label: "lock or condition", color: "#e8b04a", test: /futex|flock|fcntl|sync\.|semacquire/},
  {label: "uninterruptible", color: "#e8736a", test: /^uninterruptible/},
  {label: "stopped", color: "#a98be0", test: /^(stopped|traced)/},
  {label: "other wait", color: "#a9c7e8", test: /^/},
];
const kindOfState = data.states.map(state => KINDS.findIndex(kind => kind.test.test(state)));
const runs = total => kindOfState[stateOf(total)] === 0;

// The view is all that the user has chosen. The controls and the graphs are both drawn from it.
// thread is an entry of the list, window a first span and one past the last, and zoom a path of names.
const wholeView = () => ({search: "", focus: "", ignore: "", thread: "", running: false, invert: false, window: null, zoom: []});
const view = wholeView();

const percent = (part, whole) => (whole ? 100 * part / whole : 0).toFixed(1) + "%";
const seconds = s => Number(s.toFixed(s < 100 ? 3 : 1)) + "s";
const number = n => n.toLocaleString("en", {maximumFractionDigits: 1});
const samples = n => number(n) + " " + (n === 1 ? data.unit.slice(0, -1) : data.unit);

// sides words the two values of a comparison.
function sides(base, now) {
  const {measure} = data.comparison;
  const word = {share: value => percent(value, 1), threads: value => value.toFixed(3), count: number}[measure];
  const unit = {share: ` of the ${data.unit}`, threads: " threads on average", count: ""}[measure];
  return `${word(base)} → ${word(now)}${unit}`;
}

// heaviestStates words the largest few of a map from states to counts.
function heaviestStates(counts) {
  const whole = [...counts.values()].reduce((a, b) => a + b, 0);
  return [...counts].filter(([state]) => data.states[state]).sort((a, b) => b[1] - a[1]).slice(0, 4)
    .map(([state, count]) => `${percent(count, whole)} ${data.states[state]}`);
}

const addTo = (map, key, count) => map.set(key, (map.get(key) ?? 0) + count);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

