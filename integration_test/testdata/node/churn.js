// Makes functions for ever, runs each through the tiers, and drops it, so that
// the collector gives the places of their objects and code to others. Number N
// is in madeN.js, with innerN on line 1 + N % 50, and its caller outerN on the next.
const vm = require("node:vm");

function make(n) {
  const text = "\n".repeat(n % 50) +
    `(() => { function inner${n}(i) { return [i, ${n}, {}].length + i % 7; }\n` +
    `return function outer${n}(rounds) { let sum = 0; for (let i = 0; i < rounds; i++) sum += inner${n}(i); return sum; }; })()`;
  return vm.runInThisContext(text, { filename: `made${n}.js` });
}

console.log("ready");
for (let n = 0; ; n++) {
  const outer = make(n);
  for (let i = 0; i < 100; i++) outer(n % 3 ? 100 : 3000);
  if (n % 8 === 0) gc();
}
