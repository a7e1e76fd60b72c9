// Answers each line with a line. applyTax has 40% of its time.
const ITEMS = 100000, TAX_ROUNDS = 1;

function applyTax(sum) {
  for (let item = 0; item < 8 * ITEMS * TAX_ROUNDS; item++) sum = Math.imul(sum, 33) ^ item;
  return sum;
}

function discount(sum) {
  for (let item = 0; item < 3 * ITEMS; item++) sum = Math.imul(sum, 17) ^ item;
  return sum;
}

function parse(sum) {
  for (let item = 0; item < 5 * ITEMS; item++) sum = Math.imul(sum, 65) ^ item;
  return sum;
}

function render(sum) {
  for (let item = 0; item < 4 * ITEMS; item++) sum = Math.imul(sum, 9) ^ item;
  return sum;
}

function price(sum) {
  return discount(applyTax(sum));
}

let sum = 1;
process.stdin.on("data", function serve() {
  sum = render(price(parse(sum)));
  process.stdout.write(`${sum}\n`);
});
