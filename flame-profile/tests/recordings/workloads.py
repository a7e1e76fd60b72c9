"""Real programs under a steady and a bursty load. `record.sh` runs one role in each process."""

import ast
import ctypes
import difflib
import inspect
import json
import random
import re
import sqlite3
import subprocess
import sys
import time
import zlib
from collections.abc import Callable

SOURCE = inspect.getsource(difflib)
SET_PROCESS_NAME = 15
C_PROGRAM = "#include <stdio.h>\n#include <stdlib.h>\n" + "".join(
    f"int f{n}(int *a, int k) {{ int s = 0; for (int i = 0; i < k; i++) "
    f's += a[i] * {n} % (i + 1); printf("%d", s); return s; }}\n'
    for n in range(40)
)
JOBS = [
    ["sh", "-c", 'echo "$0" | cc -O2 -x c -c -o /dev/null -', C_PROGRAM],
    ["sh", "-c", "seq 150000 | sort -R | xz -1 > /dev/null"],
    ["perl", "-e", '$h{$_ % 9973} .= sprintf "%x", $_ for 1..900000; s/a+/b/g for values %h'],
    ["node", "-e", "for (let i = 0; i < 99; i++) JSON.parse(JSON.stringify(process.config))"],
]


def serve(database: sqlite3.Connection) -> None:
    words = re.findall(r"\w+", SOURCE[:9000])
    body = json.dumps([{"word": word, "size": len(word)} for word in words])
    json.loads(zlib.decompress(zlib.compress(body.encode())))
    database.executemany("insert into words values (?)", zip(words[:200]))
    database.execute("select word, count(*) from words group by 1 order by 2").fetchall()
    database.execute("delete from words")


def index() -> None:
    compile(ast.parse(SOURCE), "difflib", "exec")


def at_random(work: Callable[[], object], a_second: float, seconds: float) -> None:
    """Arrivals do not wait for the work, so a slow machine does not change the load."""
    due = time.monotonic()
    end = due + seconds
    while (due := due + random.expovariate(a_second)) < end:
        time.sleep(max(0, due - time.monotonic()))
        work()


role = sys.argv[1]
ctypes.CDLL(None).prctl(SET_PROCESS_NAME, role.encode())
connection = sqlite3.connect(":memory:")
connection.execute("create table words (word text)")
while True:
    if role == "api":
        at_random(lambda: serve(connection), 25, 3600)
    elif role == "indexer":
        time.sleep(random.expovariate(1 / 40))
        at_random(index, 12, random.expovariate(1 / 20))
    else:
        at_random(lambda: subprocess.run(random.choice(JOBS), check=True), 1 / 5, 3600)
