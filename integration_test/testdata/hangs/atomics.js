// A worker waits for a job that the main thread never hands over.
const { Worker, isMainThread, workerData } = require("node:worker_threads");
const { writeSync } = require("node:fs");

function takeJob(mailbox) {
  writeSync(1, "ready\n");
  Atomics.wait(mailbox, 0, 0); // HERE
}

if (isMainThread) {
  new Worker(__filename, { workerData: new Int32Array(new SharedArrayBuffer(4)) });
} else {
  takeJob(workerData);
}
