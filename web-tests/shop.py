"""Serves an order every 30 ms. The tests deploy a release with more ROUNDS, further down the file."""

import time

ROUNDS = 1


def parse_order():
    return sum(number * 2 for number in range(40_000))


def validate_coupon():
    total = 0
    for number in range(ROUNDS * 20_000):
        total += number * number  # <b>checked</b>
    return total


while True:
    parse_order()
    validate_coupon()
    time.sleep(0.03)
