// Optimises a function for numbers and then gives it a string, for ever. With
// --trace-deopt-verbose, it blocks inside the deoptimiser once its output is full.
function round(number) {
  const add = new Function("value", `return value + ${number}`);
  %PrepareFunctionForOptimization(add);
  add(1);
  %OptimizeFunctionOnNextCall(add);
  add(2);
  add("three");
}
%NeverOptimizeFunction(round);

for (let number = 0; ; number++) round(number);
