"""As much of ClickHouse's HTTP interface as flamed uses, in front of chdb."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

session = Session("data?config-file=config.xml")
turn = threading.Lock()


def run(settings, body):
    for name in ["wait_end_of_query", "query_id"]:
        settings.pop(name, None)
    statement = settings.pop("query", None) or body.decode()
    if statement.startswith("INSERT") and statement.endswith("FORMAT RowBinary"):
        Path("rows").write_bytes(body)
        statement = statement.replace("FORMAT", "FROM INFILE 'rows' FORMAT")
    if structure := settings.pop("ids_structure", None):
        Path("rows").write_bytes(body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--")[0])
        session.query(f"CREATE OR REPLACE TABLE ids ({structure}) ENGINE = Memory")
        session.query(f"INSERT INTO ids FROM INFILE 'rows' FORMAT {settings.pop('ids_format')}")
    for name, value in settings.items():
        session.query(f"SET {name} = '{value}'")
    try:
        is_binary = statement.endswith("RowBinary")
        return session.query(statement, "RowBinary" if is_binary else "TSV").bytes()
    finally:
        for name in settings:
            session.query(f"SET {name} = DEFAULT")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            with turn:
                status, answer = 200, run(dict(parse_qsl(urlsplit(self.path).query)), body)
        except RuntimeError as error:
            status, answer = 500, str(error).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
