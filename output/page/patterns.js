// Finds the names that match what was typed into a field.

const PATIENCE_MS = 2000;

// A pattern can backtrack for years, and only a worker can be stopped.
function matchInWorker() {
  self.onmessage = ({data: {pattern, names}}) => {
    self.postMessage(null);
    self.postMessage(names.map(name => pattern.test(name)));
  };
}
const workerURL = URL.createObjectURL(new Blob([`(${matchInWorker})()`], {type: "text/javascript"}));

// A Finder has, in matches, whether each name matches its text. That is null
// while there is no text, or if the text has a problem.
class Finder {
  text = "";
  matches = null;
  isPattern = false;
  problem = "";
  worker = null;

  constructor(onFound) {
    this.onFound = onFound;
  }

  // find takes the text as it stands if some name contains it, and otherwise as a regular expression.
  // Case matters only if it has a capital. onFound is called if the result comes later.
  find(text) {
    if (text === this.text) return;
    this.text = text;
    const anyCase = text === text.toLowerCase();
    const literal = data.names.map((name, i) => i > 0 && (anyCase ? name.toLowerCase() : name).includes(text));
    this.isPattern = !literal.includes(true) && /[\\^$.*+?()[\]{}|]/.test(text);
    if (!text || !this.isPattern) {
      this.finish(text ? literal : null);
      return;
    }
    try {
      this.start(new RegExp(text, anyCase ? "i" : ""));
    } catch (error) {
      this.finish(null, `No name contains ${text}, and it is not a valid pattern: ${error.message.split(": ").at(-1)}`);
    }
  }

  start(pattern) {
    this.finish(this.matches);
    const end = (matches, problem) => {
      this.finish(matches, problem);
      this.onFound();
    };
    this.worker = new Worker(workerURL);
    this.worker.onerror = () => end(null, "This browser does not let the page try a pattern; search for plain text");
    this.worker.onmessage = ({data: matches}) => {
      if (matches) end(matches.fill(false, 0, 1));
      else this.timer = setTimeout(end, PATIENCE_MS, null, `The pattern ${this.text} takes too long; avoid a repetition inside another`);
    };
    this.worker.postMessage({pattern, names: data.names});
  }

  finish(matches, problem = "") {
    this.worker?.terminate();
    clearTimeout(this.timer);
    Object.assign(this, {matches, problem, worker: null});
  }
}

const finders = {search: new Finder(showSearch), focus: new Finder(refresh), ignore: new Finder(refresh)};

// stacksWith tells for each node whether its stack has a matching name.
function stacksWith(matches) {
  const found = new Uint8Array(nodeCount);
  for (let n = 1; n < nodeCount; n++) found[n] = found[parentOf(n)] || matches[nameOf(n)];
  return found;
}

