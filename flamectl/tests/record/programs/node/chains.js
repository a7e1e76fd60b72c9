// Known chains of calls on two threads. Each call is on a line of its own.
const { Worker, isMainThread } = require("node:worker_threads");

let traces = 2;

function spin(rounds) {
  // V8 makes a function's table of lines once a stack trace needs it.
  if (traces > 0 && traces--) new Error().stack;
  let sum = 0;
  for (let round = 0; round < rounds; round++) sum = (sum * 31 + round) % 1000003; // hot
  return sum;
}

function discount(item) {
  return spin(item.rounds) & 1;
}

class Cart {
  items = Array.from({ length: 20 }, (_, index) => ({ rounds: 200 + index }));

  price(item) {
    return discount(item) + 1;
  }

  get total() {
    let sum = 0;
    this.items.forEach((item) => {
      sum += this.price(item);
    });
    return sum;
  }
}

const shop = {};
shop.checkout = function (cart) {
  return cart.total;
};

function größe(rounds) {
  return spin(rounds) + 1;
}

function 補充() {
  return größe(5000) + 1;
}

function main() {
  const cart = new Cart();
  for (let turn = 0; ; turn++) {
    if (turn === 5000) require("./ready")(isMainThread ? "ready" : "ready2");
    if (isMainThread) shop.checkout(cart);
    else 補充();
  }
}

if (isMainThread) new Worker(__filename).on("online", () => setImmediate(main));
else setImmediate(main);
