"""Known call chains on two threads, through C and back. The argument is the CPU time to use."""

import sys
import threading
import time


def spin():
    total = 0
    for number in range(1_000_000):  # so long that the other lines get about 0.1% of the samples
        total += number * number
    return total


class Cart:
    def total(self):
        return sorted([1], key=self.price)

    def price(self, _item):
        return spin()


def größe():
    yield spin()


def checkout(seconds):
    while time.process_time() < seconds:
        Cart().total()


def restock(seconds):
    while time.process_time() < seconds:
        list(größe())


def main():
    seconds = float(sys.argv[1])
    worker = threading.Thread(target=restock, args=(seconds,))
    worker.start()
    checkout(seconds)
    worker.join()


main()
