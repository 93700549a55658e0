// A pattern that takes exponential time to reject a long name. V8 interprets a
// pattern at its first use, and with the argument "warm" has compiled it by the time of the hang.
const words = /^(\w+\s?)+$/;

function isValid(name) {
  return /\S/.test(name) && words.test(name); // HERE
}

if (process.argv[2] === "warm") {
  for (let i = 0; i < 3; i++) isValid("Ada Lovelace");
}
console.log("ready");
isValid("a".repeat(80) + "!");
