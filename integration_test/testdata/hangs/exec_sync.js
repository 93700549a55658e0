// A build step whose child never ends.
const { execSync } = require("node:child_process");

function migrate() {
  execSync("echo ready; sleep 1000", { stdio: ["ignore", "inherit", "pipe"] }); // HERE
}

migrate();
