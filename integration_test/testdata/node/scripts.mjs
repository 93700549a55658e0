// Blocks under scripts of every origin. Each has its line in a comment here.
import { writeSync } from "node:fs";
import vm from "node:vm";

function rest() {
  writeSync(1, "ready\n");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // REST
}

const compile = (text, options) => vm.runInThisContext(text, options);
const chain = [
  compile("\r\n\r\n\r(function returns(next) { next(); })", { filename: "returns.js" }), // 4
  compile("\u2028\u2029(function separators(next) { next(); })", { filename: "separators.js" }), // 3
  compile("\n(function offset(next) { next(); })", { filename: "offset.js", lineOffset: 100 }), // 102
  compile("//\n".repeat(100000) + "(function far(next) { next(); })", { filename: "far.js" }), // 100001
  (0, eval)("\n(function evaluated(next) { next(); })"), // 2
  (0, eval)("(function named(next) { next(); })\n//# sourceURL=webpack://app/named.js"), // 1
  compile("(function library(next) { next(); })", { filename: "/app/node_modules/left/index.js" }), // 1
  // V8 has a kind of initializer for each order of fields.
  compile(`(function classes(next) {
    class Mixed { static other = 1; field = next(); }
    class Plain { field = new Mixed(); }
    class Late { other = 1; static field = class { static field = new Plain(); }; }
  })`, { filename: "classes.js" }), // 2 to 4
];
chain.reduce((next, link) => link.bind(null, next), rest)();
