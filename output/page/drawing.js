// What the flame graph and the timeline share: canvases, labels and the tip.

const FONT = "12px system-ui, sans-serif";
const INK = "#1f2328";

// context clears a canvas, gives it a size, and returns its pen.
function context(canvas, width, height) {
  const scale = Math.min(devicePixelRatio, 16000 / height);
  Object.assign(canvas, {width: width * scale, height: height * scale});
  Object.assign(canvas.style, {width: width + "px", height: height + "px"});
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  return Object.assign(pen, {font: FONT, textBaseline: "middle"});
}

// withoutArguments empties the outermost brackets of templates. Rust's "<Type as Trait>::method" keeps its first.
function withoutArguments(name) {
  let short = "", depth = 0;
  for (const [part] of name.matchAll(/operator\s?(?:<=>|<<=?|>>=?|[<>]=?|->)|->|^<|[^]/g)) {
    const opens = part === "<" && short !== "";
    if (part === ">" && depth > 0) depth--;
    if (depth === 0) short += opens ? "<…" : part;
    if (opens) depth++;
  }
  return short;
}

// fitted shortens a name to a width. A function's own name is at the end, so its templates and its scopes go first.
function fitted(pen, name, width) {
  const fits = text => pen.measureText(text).width <= width;
  if (fits(name)) return name;
  let text = name;
  if (!name.startsWith("[")) {
    text = withoutArguments(name.replace(/ \[guessed\]$/, "?"));
    const tails = [...text.matchAll(/(?:::|[./+])(?=[\w(~{]{2}|\(\*)/g)].map(scope => text.slice(scope.index + scope[0].length));
    const whole = [text, ...tails.map(tail => "…" + tail)].find(fits);
    if (whole) return whole;
    text = tails.at(-1) ?? text;
    if (fits(text)) return text;
  }
  let length = Math.min(text.length, Math.floor(text.length * width / pen.measureText(text).width) + 2);
  while (length > 1 && !fits(text.slice(0, length) + "…")) length--;
  return text.slice(0, length) + "…";
}

function label(pen, name, x, y, width) {
  if (width < 20) return;
  pen.fillStyle = INK;
  pen.fillText(fitted(pen, name, width), x, y, width);
}

// showTip shows some text near a point of the window, or hides the tip if there is none.
function showTip(text, {clientX, clientY} = {}) {
  const tip = $("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8)) + "px";
  const below = clientY + 16;
  tip.style.top = (below + tip.offsetHeight < innerHeight ? below : Math.max(0, clientY - 16 - tip.offsetHeight)) + "px";
}

