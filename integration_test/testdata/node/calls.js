// Blocks under a chain of calls of many kinds, after it has printed V8's own
// trace of them as JSON. The first argument is the tier that the chain is to run in:
// ignition, sparkplug, maglev or turbofan. With a second, "abandoned", its
// optimised code is given up while it is on the stack. It needs --allow-natives-syntax.
"use strict";
const { writeSync } = require("node:fs");
const [tier, abandoned] = process.argv.slice(2);
const cell = new Int32Array(new SharedArrayBuffer(4));

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) =>
  sites.filter((site) => !site.isAsync()).map((site) => ({
    function: site.getFunctionName() ?? "", file: site.getFileName() ?? "", line: site.getLineNumber() ?? 0,
  }));

function block(now) {
  if (!now) return 0;
  if (abandoned) chain.forEach((f) => %DeoptimizeFunction(f));
  writeSync(1, JSON.stringify(new Error().stack) + "\n"); Atomics.wait(cell, 0, 0);
}
%NeverOptimizeFunction(block);

const größe = (now) => {
  // A character above 255, such as €, makes V8 keep the whole script in two bytes each.
  return 1 +
    block(now);
};

class Cart {
  constructor(now) {
    this.size = größe(now);
  }

  static open(now) {
    const unused = [now, now].length;
    return new Cart(now).size + unused;
  }

  get total() {
    return Cart.open(this.now) * 2;
  }
}

const shop = {};
shop.checkout = function (now) {
  const cart = Object.create(Cart.prototype);
  cart.now = now;
  return cart.total;
};

function each(now) {
  let sum = 0;
  [false, now].forEach(function visit(item) {
    sum += shop.checkout(item);
  });
  return sum;
}

function descend(depth, now) {
  if (depth === 0) {
    return each(now);
  }
  try {
    return descend(depth - 1, now) + 1;
  } finally {
    cell[0] = 0;
  }
}

function* produce(now) {
  yield 1;
  yield descend(3, now);
}

async function serve(now) {
  const source = produce(now);
  source.next();
  return source.next().value;
}

const getTotal = Object.getOwnPropertyDescriptor(Cart.prototype, "total").get;
const chain = [größe, Cart, Cart.open, getTotal, shop.checkout, each, descend, produce, serve];
const compile = {
  ignition() {},
  sparkplug: (f) => %CompileBaseline(f),
  maglev: (f) => %OptimizeMaglevOnNextCall(f),
  turbofan: (f) => %OptimizeFunctionOnNextCall(f),
}[tier];

chain.forEach((f) => %PrepareFunctionForOptimization(f));
for (let i = 0; i < 20; i++) serve(false);
chain.forEach(compile);
serve(false);
setTimeout(() => {
  serve(true);
});
