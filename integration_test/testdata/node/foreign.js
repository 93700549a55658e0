// Blocks in JavaScript that other code has called: the addon that is its argument, or else WebAssembly.
const { writeSync } = require("node:fs");

function inside() {
  writeSync(1, "ready\n");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function throughAddon(path) {
  const addon = { exports: {} };
  process.dlopen(addon, path);
  addon.exports(inside);
}

function throughWebAssembly() {
  const name = (text) => [text.length, ...Buffer.from(text)];
  const section = (id, ...bytes) => [id, bytes.length, ...bytes];
  // One function, relay, that calls the one import.
  const bytes = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
    ...section(1, 1, 0x60, 0, 0), ...section(2, 1, ...name("js"), ...name("inside"), 0, 0), ...section(3, 1, 0),
    ...section(7, 1, ...name("relay"), 0, 1), ...section(10, 1, 4, 0, 0x10, 0, 0x0b),
    ...section(0, ...name("name"), ...section(1, 1, 1, ...name("relay")))];
  new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes)), { js: { inside } }).exports.relay();
}

if (process.argv[2]) throughAddon(process.argv[2]);
else throughWebAssembly();
