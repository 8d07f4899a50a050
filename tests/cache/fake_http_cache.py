"""An HTTP cache in memory, which misbehaves on request."""

import contextlib
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeHttpCache(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.entries: dict[str, bytes] = {}
        self.methods: list[str] = []
        self.authorizations: set[str | None] = set()
        # One of the cases of _Handler._misbehave, or empty.
        self.fault = ""
        self.stall_over = threading.Event()

    def paths(self, area: str) -> list[str]:
        return sorted(path for path in self.entries if f"/{area}/" in path)

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients hang up on a server that misbehaves."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FakeHttpCache

    def do_GET(self) -> None:
        if not self._misbehave():
            body = self.server.entries.get(self.path)
            self._answer(404 if body is None else 200, body or b"")

    def do_PUT(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self._misbehave():
            self.server.entries[self.path] = body
            self._answer(200, b"")

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the tests' output short."""

    def _misbehave(self) -> bool:
        self.server.methods.append(self.command)
        self.server.authorizations.add(self.headers["Authorization"])
        match self.server.fault:
            case "":
                return False
            case "500":
                self._answer(500, b"sorry")
            case "slow 500":
                time.sleep(1.1)
                self._answer(500, b"sorry")
            case "garbage":
                self._answer(200, b"<html>Welcome!</html>")
            case "endless":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                while True:
                    self.wfile.write(bytes(65536))
            case "not http":
                self.wfile.write(b"\xff\x00 what?")
            case "cut off":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf")
            case "stall":
                self.server.stall_over.wait()
        self.close_connection = True
        return True

    def _answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if self.server.fault:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def serve_fake_http_cache() -> Iterator[FakeHttpCache]:
    with FakeHttpCache() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.stall_over.set()
            server.shutdown()
