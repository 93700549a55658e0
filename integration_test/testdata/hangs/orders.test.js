// A test of node:test that waits for a lock which nobody will release.
const { writeSync } = require("node:fs");
const { describe, it } = require("node:test");

describe("checkout", () => {
  it("counts the items", () => {});

  it("takes the payment", () => {
    writeSync(1, "ready\n");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // HERE
  });
});
