// Times since the profile's start, times of day, and the window between two of them.

const timeAt = span => data.from + span * data.step;
const dateAt = time => new Date(data.start + Math.round(1000 * time));

// clockAt is the time of day in the browser's zone.
function clockAt(time) {
  return dateAt(time).toLocaleTimeString("en-GB", {hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3});
}

function zoneAt(time) {
  return new Intl.DateTimeFormat("en", {timeZoneName: "short"}).formatToParts(dateAt(time)).find(part => part.type === "timeZoneName").value;
}

function windowText() {
  const [from, to] = (view.window ?? [0, data.spans.length]).map(timeAt);
  const clocks = data.start ? `${clockAt(from)} to ${clockAt(to)} ${zoneAt(from)}` : "";
  if (view.window) return `Window: ${seconds(from)} to ${seconds(to)}` + (clocks && ` (${clocks})`);
  return (clocks && clocks + ". ") + "Drag over the timeline to choose a window";
}

// parseClock returns the time of a time of day, on the day that puts it nearest to the middle of the profile.
function parseClock(hour, minute, second, utc) {
  if (!data.start || hour > 23 || minute > 59 || second >= 60) return NaN;
  const middle = timeAt(data.spans.length / 2);
  const onDay = days => {
    const date = dateAt(middle + 86400 * days);
    const wholeMinute = utc ? date.setUTCHours(hour, minute, 0, 0) : date.setHours(hour, minute, 0, 0);
    return (wholeMinute - data.start) / 1000 + second;
  };
  return [-1, 0, 1].map(onDay).sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle))[0];
}

// parseTime reads a duration or a time of day, as --from does. It returns NaN for anything else.
function parseTime(text) {
  const clock = /^(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?(Z?)$/.exec(text);
  if (clock) return parseClock(Number(clock[1]), Number(clock[2]), Number(clock[3] ?? 0), clock[4]);
  const units = {ms: 0.001, s: 1, m: 60, h: 3600, d: 86400, "": 1};
  const parts = [...text.matchAll(/(\d+(?:\.\d+)?|\.\d+)(ms|[smhd]|$)/g)];
  if (parts.map(([part]) => part).join("") !== text) return NaN;
  return parts.reduce((sum, [, amount, unit]) => sum + amount * units[unit], 0);
}

// windowBetween returns the spans between two times, or null if there is none.
function windowBetween(from, to) {
  const slack = 0.05; // A time that was rounded for display still means its span's edge.
  const first = Math.max(Math.floor((from - data.from) / data.step + slack), 0);
  const end = Math.min(Math.ceil((to - data.from) / data.step - slack), data.spans.length);
  return first < end && from < to ? [first, end] : null;
}

// timeProblem says what is wrong with the fields From and To.
let timeProblem = "";

function readTimeFields() {
  const [from, to] = ["from", "to"].map(id => $(id).value.trim());
  const times = [from ? parseTime(from) : 0, to ? parseTime(to) : Infinity];
  const between = windowBetween(...times);
  if (between) {
    change({window: from || to ? between : null});
    return;
  }
  const examples = data.start ? `1.5s, 2m10s or ${clockAt(data.from).slice(0, 8)}` : "1.5s or 2m10s";
  timeProblem = times.some(Number.isNaN) ? `Give a time such as ${examples}` :
    `No sample lies between those times; the profile is from ${seconds(data.from)} to ${seconds(timeAt(data.spans.length))}`;
  showProblems();
}

function fillTimeFields() {
  timeProblem = "";
  const exactly = span => Number(timeAt(span).toFixed(data.step < 0.02 ? 5 : 3)) + "s";
  const [first, end] = view.window ?? [0, data.spans.length];
  $("from").value = first > 0 ? exactly(first) : "";
  $("to").value = end < data.spans.length ? exactly(end) : "";
}

