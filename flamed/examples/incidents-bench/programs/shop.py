"""A web shop on a Unix socket. `apply_discounts` has 40% of its time."""

import json
import socketserver
import sys
from http.server import BaseHTTPRequestHandler

DISCOUNT_ROUNDS = 1
CART = json.dumps([{"sku": f"sku-{n}", "cents": n * 37 % 900, "count": n % 4} for n in range(900)])

Cart = list[dict]


def load_cart() -> Cart:
    return sorted(json.loads(CART), key=lambda item: item["cents"])


def apply_discounts(cart: Cart) -> int:
    saved = 0
    for _ in range(DISCOUNT_ROUNDS):
        for item in cart:
            for percent in range(5, 50, 5):
                if item["cents"] % percent == 0 or item["count"] > 2:
                    saved += item["cents"] * percent // 100
    return saved


def render(cart: Cart, saved: int) -> bytes:
    rows = [f"<li>{item['sku']:>12} {item['cents'] / 100:.2f}</li>" for item in cart]
    return f"<ul>{''.join(rows)}</ul>{saved}".encode()


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        cart = load_cart()
        page = render(cart, apply_discounts(cart))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_: object) -> None:
        pass


socketserver.UnixStreamServer(sys.argv[1], Shop).serve_forever()
