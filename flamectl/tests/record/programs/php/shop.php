<?php // Spins under a callback and in a generator, or with an argument in a fiber. Tests know its lines.
namespace Shop;

function spin(int $turns): int {
    for ($sum = 0; $turns > 0; $turns--) $sum += $turns % 7; return $sum;
}

class Cart {
    function total(): array {
        return array_map(fn($item) => $this->price($item), range(1, 5));
    }

    function price(int $item): int {
        return spin(200_000) + $item;
    }

    static function größe(): \Generator {
        for ($item = 0; $item < 5; $item++) yield spin(200_000);
    }
}

function checkout(): void {
    while (true) {
        (new Cart)->total();
        foreach (Cart::größe() as $size);
    }
}

if ($argc > 1) (new \Fiber("Shop\\checkout"))->start();
checkout();
