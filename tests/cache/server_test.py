"""`ingot cache serve`, as an HTTP client sees it."""

import base64
import contextlib
import hashlib
import http.client
import random
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.cache.harness import Build, Server, User, blob_path, wait_until

ACTION = "/ac/" + "a" * 64
MEGABYTE = random.Random(1).randbytes(2**20)


@pytest.fixture
def server(user: User) -> Iterator[Server]:
    with user.serve() as started:
        yield started


def field(number: int, payload: bytes) -> bytes:
    assert len(payload) < 128
    return bytes([number << 3 | 2, len(payload)]) + payload


def digest(blob: bytes) -> bytes:
    return field(1, hashlib.sha256(blob).hexdigest().encode()) + bytes([0x10, len(blob)])


def put(server: Server, blob: bytes) -> str:
    assert server.request("PUT", blob_path(blob), blob) == (200, b"")
    return blob_path(blob)


def begin_put(server: Server, path: str, length: int, **headers: str) -> http.client.HTTPConnection:
    connection = server.connect()
    connection.request("PUT", path, headers={"Content-Length": str(length), **headers})
    return connection


def metric(server: Server, series: str) -> int:
    text = server.request("GET", "/metrics")[1].decode()
    found = re.search(rf"^ingot_cache_{re.escape(series)} (\d+)$", text, re.MULTILINE)
    return int(found[1]) if found else 0


def peak_memory(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def test_blobs_come_back_after_a_restart(user: User) -> None:
    blobs = [b"x", MEGABYTE[: 2**18], MEGABYTE + b"tail"]
    with user.serve() as server:
        assert server.request("GET", blob_path(b"x")) == (404, b"")
        assert server.request("GET", blob_path(b"")) == (200, b"")
        paths = [put(server, blob) for blob in blobs]
    assert server.process.returncode == 0
    with user.serve() as server:
        for path, blob in zip(paths, blobs, strict=True):
            assert server.request("GET", "/instance" + path) == (200, blob)
            assert server.request("HEAD", path) == (200, b"")
        part = server.request("GET", paths[2], Range="bytes=262000-600000")
        assert part == (206, MEGABYTE[262000:600001])


def test_a_miss_keeps_the_connection_open(server: Server) -> None:
    with contextlib.closing(server.connect()) as connection:
        connection.request("GET", ACTION)
        assert not connection.getresponse().will_close


def test_bad_requests_store_nothing(server: Server) -> None:
    for method, path, body, status in [
        ("PUT", blob_path(b"right"), b"wrong", 400),
        ("PUT", blob_path(b"right"), MEGABYTE, 400),
        ("PUT", ACTION, b"raw bytes", 400),
        ("PUT", ACTION, field(2, field(2, field(1, b"not a hash"))), 400),
        ("PUT", "/cas/abc", b"x", 400),
        ("PUT", "/" + "x" * 7000 + blob_path(b"x"), b"x", 400),
        ("GET", "/", None, 400),
        ("DELETE", blob_path(b"x"), b"", 405),
    ]:
        assert server.request(method, path, body)[0] == status, (method, path)
    assert metric(server, "entries") == 0


def test_an_action_result_is_a_hit_only_with_all_its_blobs(server: Server) -> None:
    tree = field(1, field(1, field(2, digest(b"in tree"))))
    result = (
        field(2, field(2, digest(b"output")))
        + field(2, field(2, digest(b"")))
        + field(3, field(3, digest(tree)))
        + field(6, digest(b"stdout"))
    )
    assert server.request("PUT", ACTION, result)[0] == 200
    for blob in (b"output", b"stdout", tree, b"in tree"):
        assert server.request("GET", ACTION)[0] == 404
        put(server, blob)
    assert server.request("GET", ACTION) == (200, result)


def test_a_cut_off_upload_leaves_nothing(user: User, server: Server) -> None:
    with contextlib.closing(begin_put(server, blob_path(MEGABYTE), len(MEGABYTE))) as connection:
        connection.send(MEGABYTE[:-1])
    wait_until(lambda: metric(server, 'requests_total{method="PUT",area="cas",code="400"}'))
    assert server.request("GET", blob_path(MEGABYTE))[0] == 404
    user.succeed("gc")
    assert user.stats()["disk_bytes"] < 100_000


def test_an_upload_over_a_limit_is_refused_before_its_body(user: User) -> None:
    with user.serve("--max-blob-size", "20M") as server:
        for path, length in [(blob_path(b""), 10**15), (ACTION, 17 << 20)]:
            for headers in ({}, {"Expect": "100-continue"}):
                with contextlib.closing(begin_put(server, path, length, **headers)) as connection:
                    assert connection.getresponse().status == 413
        of_unstated_length = iter([MEGABYTE] * 20 + [b"x"])
        with contextlib.suppress(ConnectionError):
            server.request("PUT", blob_path(b""), of_unstated_length)
        wait_until(
            lambda: metric(server, 'requests_total{method="PUT",area="cas",code="413"}') == 3
        )


def test_a_large_blob_is_streamed_in_bounded_memory(server: Server) -> None:
    parts = [MEGABYTE[:1000] * 1000] * 400
    expected = hashlib.sha256()
    for part in parts:
        expected.update(part)
    path = "/cas/" + expected.hexdigest()
    before = peak_memory(server)
    assert server.request("PUT", path, iter(parts))[0] == 200
    with contextlib.closing(server.connect()) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        assert all(response.read(len(part)) == part for part in parts)
    assert peak_memory(server) - before < 50 << 20


def test_the_size_limit_evicts_the_least_recently_used(user: User) -> None:
    with user.serve("--max-size", "2.5M") as server:
        first, second = put(server, b"1" + MEGABYTE), put(server, b"2" + MEGABYTE)
        server.request("HEAD", first)
        third = put(server, b"3" + MEGABYTE)
        statuses = [server.request("HEAD", path)[0] for path in (first, second, third)]
        assert statuses == [200, 404, 200]
        assert metric(server, "evictions_total") == 1


def test_the_files_keep_near_the_size_limit(user: User) -> None:
    def disk_bytes() -> int:
        total = 0
        for path in user.cache.glob("ingot-store/*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    with user.serve("--max-size", "8M") as server:
        for index in range(80):
            put(server, b"%d" % index + MEGABYTE[:400_000])
            assert disk_bytes() < 2.5 * 2**23
        assert metric(server, "entries") == 20


@pytest.mark.parametrize("stalls_in", ["headers", "body"])
def test_stalled_uploads_make_way(user: User, stalls_in: str) -> None:
    """With 128 descriptors, the server takes 64 connections."""
    start = f"PUT {blob_path(b'x')} HTTP/1.1\r\nContent-Length: 1\r\n"
    with user.serve(wrapper=["prlimit", "--nofile=128"]) as server, contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(contextlib.closing(server.connect())) for _ in range(150)]
        for connection in stalled:
            connection.send((start + "\r\n" * (stalls_in == "body")).encode())
        assert server.request("GET", "/health") == (200, b"ok\n")
        put(server, b"new")
        # A server that had waited for its clients to time out would have answered this one.
        assert stalled[0].sock.recv(100) == b""


def test_eviction_during_a_download_breaks_it_off(user: User, server: Server) -> None:
    blob = bytes(64 << 20)  # More than the sockets can buffer.
    with contextlib.closing(server.connect()) as connection:
        connection.request("GET", put(server, blob))
        response = connection.getresponse()
        user.succeed("gc", "--max-size", "1")
        with pytest.raises(http.client.IncompleteRead):
            response.read()
    assert server.request("GET", blob_path(blob))[0] == 404


def test_read_and_write_credentials(user: User) -> None:
    login = b"ci:???>>>"  # Encodes differently in the two Base64 alphabets.
    readers = user.write("readers", "# Everyone\r\nreader-token\r\n")
    writers = user.write("writers", login.decode())
    with user.serve("--read-credentials", readers, "--write-credentials", writers) as server:
        for authorization, write, read in [
            ("Basic " + base64.b64encode(login).decode(), 200, 200),
            ("basic " + base64.urlsafe_b64encode(login).decode(), 200, 200),
            ("Bearer reader-token", 403, 200),
            ("Bearer reader_token", 401, 401),
            ("", 401, 401),
        ]:
            path = blob_path(b"x")
            assert server.request("PUT", path, b"x", Authorization=authorization)[0] == write
            for readable in (path, "/metrics"):
                assert server.request("GET", readable, Authorization=authorization)[0] == read
        assert server.request("GET", "/health") == (200, b"ok\n")


def test_64_clients_at_once(server: Server) -> None:
    def work(client: int) -> None:
        for index in range(5):
            for blob in (b"%d.%d" % (client, index), b"%d" % index + bytes(300_000)):
                assert server.request("GET", put(server, blob)) == (200, blob)

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(work, range(64)))
    assert metric(server, "entries") == 64 * 5 + 5
    assert metric(server, 'requests_total{method="GET",area="cas",code="200"}') == 640


def test_sigterm_lets_transfers_finish(user: User, server: Server) -> None:
    blob = bytes(64 << 20)
    with (
        contextlib.closing(server.connect()) as download,
        contextlib.closing(begin_put(server, blob_path(b"late"), 4)) as upload,
    ):
        download.request("GET", put(server, blob))
        response = download.getresponse()
        server.process.terminate()
        wait_until(lambda: server.request("GET", "/health")[0] == 503)
        upload.send(b"late")
        assert upload.getresponse().status == 200
        assert response.read() == blob
    assert server.process.wait() == 0
    assert user.stats()["entries"] == 2


def test_a_folder_and_a_port_have_one_server(new_user: Callable[[], User]) -> None:
    user = new_user()
    user.build(["k:1"])
    with user.serve() as server:
        assert user.build(["k:1"]) == Build(0, 1, 0, [])
        assert "another server" in user.run("serve", "--listen", "127.0.0.1:0").stderr
        same_port = new_user().run("serve", "--listen", server.url.removeprefix("http://"))
        assert "cannot listen" in same_port.stderr
        user.succeed("stop")
        assert server.process.wait() == 0
