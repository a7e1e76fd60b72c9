"""A threaded web service, in the role that its file is named for. It ails while `trouble` exists."""

import mmap
import socket
import socketserver
import sys
import threading
import time
from pathlib import Path

ROLE = Path(sys.argv[0]).stem
TROUBLE = Path("trouble")
STOCK = threading.Lock()
THUMBNAILS: list[bytes] = []


def reserve_stock() -> None:
    if TROUBLE.exists():
        with STOCK:
            time.sleep(0.01)
    else:
        time.sleep(0.01)


def ask_bank() -> None:
    with socket.socket(socket.AF_UNIX) as bank:
        bank.settimeout(5)
        bank.connect("bank.sock")
        bank.sendall(b"\n")
        bank.recv(1)


def approve() -> None:
    time.sleep(0.06 if TROUBLE.exists() else 0.01)


def resize() -> None:
    with mmap.mmap(-1, 2 << 20, flags=mmap.MAP_PRIVATE) as pixels:
        pixels[::4096] = bytes(512)


def remember() -> None:
    THUMBNAILS.append(b"x" * 150_000)


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        self.rfile.readline()
        sum(n * n for n in range(10_000))
        if ROLE == "checkout":
            reserve_stock()
        elif ROLE == "payments":
            ask_bank()
        elif ROLE == "bank":
            approve()
        else:
            resize()
            if TROUBLE.exists():
                remember()
        self.wfile.write(b"\n")


class Server(socketserver.ThreadingUnixStreamServer):
    request_queue_size = 128


Server(f"{ROLE}.sock", Handler).serve_forever()
