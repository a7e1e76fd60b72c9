// Makes functions, has them optimized, deoptimizes them and drops them, while it fills the heap.
// Those of one generation call only each other, so a stale name shows as a call between two.
const vm = require("node:vm");

function generation(number) {
  const source = `
    let bias = { value: 1 };
    function leaf${number}(seed, shift) {
      let kept;
      for (let round = 0; round < 100; round++) kept = [seed, round + shift, { round }];
      if (seed % 20000 === 19999) bias = { ["other" + seed]: 0, value: seed + 0.5 };
      globalThis.kept = kept;
      return kept[1] + bias.value;
    }
    function middle${number}(seed, shift) {
      const closure${number} = () => leaf${number}(seed, shift) + 1;
      return closure${number}() + 1;
    }
    return function outer${number}(shift) {
      let sum = 0;
      for (let seed = 0; seed < 25000; seed++) sum += middle${number}(seed, shift);
      return sum;
    };`;
  return vm.compileFunction(source, [], { filename: `made${number}.js` })();
}

function main() {
  const recent = [];
  for (let number = 0; ; number++) {
    if (number === 2) require("./ready")("ready");
    const outer = generation(number);
    for (const shift of [1, 0.5]) outer(shift);
    recent[number % 3] = outer;
    gc();
  }
}

main();
