// Builds, encodes, sorts and searches orders until it is ended.
function handle() {
  const orders = Array.from({ length: 2000 }, (_, id) => ({ id, note: `item ${id}` }));
  const text = JSON.stringify(orders);
  JSON.parse(text).sort((one, other) => one.note.localeCompare(other.note));
  text.match(/item \d+/g);
}

for (;;) handle();
