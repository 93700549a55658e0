// One of libuv's four threads opens a FIFO that nobody will write to, while the loop and the other three have nothing to do.
require("node:child_process").execSync("mkfifo jobs.fifo");
require("node:fs").readFile("jobs.fifo", () => {});
console.log("ready");
