// Says that a program has warmed up. By then its functions are old, as in one that has run for long.
module.exports = (file) => {
  for (let round = 0; round < 1000; round++) globalThis.garbage = new Array(10000).fill(round);
  require("node:fs").writeFileSync(file, "");
};
