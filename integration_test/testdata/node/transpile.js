// Has the TypeScript compiler, whose directory is the argument, translate a small
// module for ever. Prints how many rounds it has made for each line of input.
const ts = require(process.argv[2] + "/typescript.js");
const source = "export class Cart<T> { items: T[] = []; add(item: T): number { return this.items.push(item); } }";

let rounds = 0;
function work() {
  ts.transpileModule(source, {});
  if (++rounds === 2000) console.log("ready");
  setImmediate(work);
}
process.stdin.on("data", () => console.log("rounds", rounds));
work();
