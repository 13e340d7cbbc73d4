"""Serves chDB, which is ClickHouse's engine without its server, over the part of its HTTP interface that Permille uses.

A POST's body is a statement, or the data of the INSERT in its `query` parameter. Limits named `max_…` are settings.
"""

import sys
from collections.abc import Iterator
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

FOLDER, PORT = sys.argv[1], int(sys.argv[2])


def run(parameters: dict[str, str], body: Iterator[bytes]) -> bytes:
    with closing(chdb.connect(FOLDER)) as connection:
        if (insert := parameters.get("query")) is None:
            if limits := [f"{name} = {int(value)}" for name, value in parameters.items() if name.startswith("max_")]:
                connection.query("SET " + ", ".join(limits))
            return connection.query(b"".join(body).decode(), "TabSeparated").bytes()
        statement, data_format = insert.rsplit(" FORMAT ", 1)
        with connection.send_insert(statement, data_format) as inserter:
            for chunk in body:
                inserter.append(chunk)
            inserter.finish()
        return b""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def chunks(self) -> Iterator[bytes]:
        """Yields the body as it comes, which is how the server proper takes an insert."""
        left = int(self.headers["Content-Length"])
        while left > 0:
            if not (chunk := self.rfile.read(min(left, 256 << 10))):
                raise ConnectionAbortedError("the sender has gone")
            left -= len(chunk)
            yield chunk

    def do_POST(self) -> None:
        body = self.chunks()
        try:
            status, answer = 200, run(dict(parse_qsl(urlsplit(self.path).query)), body)
        except RuntimeError as error:
            status, answer = 500, str(error).encode()
            for _ in body:  # the sender reads no answer until it has sent it all
                pass
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


with closing(chdb.connect(FOLDER)):  # the engine runs for as long as one connection is open
    Server(("127.0.0.1", PORT), Handler).serve_forever()
