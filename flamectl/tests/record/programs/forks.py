"""Workers that are forked before they have run any of their code, as gunicorn's are."""

import os
import time


def serve():
    while time.process_time() < 0.5:
        sum(range(20_000))


def spawn():
    if os.fork() == 0:
        serve()
        os._exit(0)
    os.wait()


for _ in range(4):
    spawn()
