"""Builds, encodes, sorts and searches orders until it is ended."""

import json
import re


def build() -> list[dict[str, object]]:
    return [{"id": n, "note": f"item {n}", "parts": list(range(n % 9))} for n in range(2000)]


def handle() -> None:
    text = json.dumps(build())
    sorted(json.loads(text), key=lambda order: order["note"])
    re.findall(r"item (\d+)", text)


while True:
    handle()
