// Spins in a loop that makes no call, in a function that may be inlined.
function wind(turns) {
  let sum = 0; // FIRST
  for (let i = 0; i !== turns; i = (i + 1) % 1000) {
    sum = (sum + i) % 977;
  }
  return sum; // LAST
}

function drive(turns) {
  return wind(turns) + 1; // DRIVE
}

for (let i = 0; i < 20000; i++) drive(3);
console.log("ready");
drive(-1);
