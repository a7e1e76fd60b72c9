// Calls through an add-on, WebAssembly, a regular expression, a builtin and a promise, each for as long.
const relay = require(`${process.cwd()}/addon.node`);

function spin() {
  let sum = 0;
  for (let round = 0; round < 10000; round++) sum = (sum * 31 + round) % 1000003;
  return sum;
}

function fromAddon() {
  return spin();
}

function fromWasm() {
  return spin();
}

function fromSort(first, second) {
  return (spin() & 0) + first - second;
}

const section = (id, bytes) => [id, bytes.length, ...bytes];
// `run(n)` counts n down to 0, and then calls the import `m.f`.
const body = [0, 0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x10, 0, 0x0b];
const bytes = [
  ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
  ...section(1, [2, 0x60, 0, 0, 0x60, 1, 0x7f, 0]),
  ...section(2, [1, 1, 0x6d, 1, 0x66, 0, 0]),
  ...section(3, [1, 1]),
  ...section(7, [1, 3, ...Buffer.from("run"), 0, 1]),
  ...section(10, [1, body.length, ...body]),
];
const wasm = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes)), { m: { f: fromWasm } });
const text = "ab ".repeat(5000);

function viaAddon() {
  relay(fromAddon);
}

function viaWasm() {
  wasm.exports.run(100000);
}

function viaRegExp() {
  return /(a|b)+\s\d/.test(text);
}

function viaSort() {
  return [3, 1, 2].sort(fromSort);
}

async function viaPromise() {
  await null;
  spin();
}

async function main() {
  for (let turn = 0; ; turn++) {
    if (turn === 10) require("./ready")("ready");
    for (const via of [viaAddon, viaWasm, viaRegExp, viaSort, viaPromise]) {
      for (const end = Date.now() + 7; Date.now() < end; ) await via();
    }
  }
}

main();
