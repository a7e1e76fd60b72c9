"""Two seconds of what Python services do, in the interpreter and in libraries that it loads."""

import hashlib
import json
import os
import re
import time
import zlib


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


while time.process_time() < 2:
    text = json.dumps([{"id": n, "name": str(n)} for n in range(2000)])
    json.loads(text)
    re.findall(r"\d+", text)
    hashlib.sha256(zlib.compress(text.encode())).hexdigest()
    sorted(os.listdir("/usr/bin"), key=lambda name: name[::-1])
    fibonacci(20)
