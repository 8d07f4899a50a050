"""An HTTP cache in memory, which misbehaves on request."""

import contextlib
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class FakeHttpCache(ThreadingHTTPServer):
    """It also serves as a proxy, which answers for any host and opens no tunnel."""

    request_queue_size = 128

    def __init__(self, tls: ssl.SSLContext | None, unix: Path | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        if unix:
            self.socket.close()
            self.socket = socket.create_server(str(unix), family=socket.AF_UNIX)
        self.entries: dict[str, bytes] = {}
        self.methods: list[str] = []
        self.authorizations: set[str | None] = set()
        # One of the cases of _Handler._misbehave, or empty.
        self.fault = ""
        # Chooses the fault of one request, from its handler.
        self.choose_fault: Callable[[BaseHTTPRequestHandler], str] = lambda _: self.fault
        self.stall_over = threading.Event()

    def paths(self, area: str) -> list[str]:
        return sorted(path for path in self.entries if f"/{area}/" in path)

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients hang up on a server that misbehaves."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: FakeHttpCache

    def setup(self) -> None:
        if self.request.family == socket.AF_INET:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        super().setup()

    def do_CONNECT(self) -> None:
        if not self._misbehave():
            self._answer(502, b"", close=True)

    def do_HEAD(self) -> None:
        if not self._misbehave():
            self._answer(200 if self.path in self.server.entries else 404, b"")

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
        match fault := self.server.choose_fault(self):
            case "":
                return False
            case _ if fault.isdigit():
                self._answer(int(fault), b"", close=True)
            case "slow 500":
                time.sleep(1.1)
                self._answer(500, b"sorry", close=True)
            case "garbage":
                self._answer(200, b"<html>Welcome!</html>", close=True)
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

    def _answer(self, status: int, body: bytes, *, close: bool = False) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if close:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def serve_fake_http_cache(
    tls: ssl.SSLContext | None = None, unix: Path | None = None
) -> Iterator[FakeHttpCache]:
    with FakeHttpCache(tls, unix) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.stall_over.set()
            server.shutdown()
