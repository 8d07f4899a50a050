"""The remote tier, against our own server and against fakes that misbehave."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from tests.cache.fake_http_cache import FakeHttpCache
from tests.cache.harness import Build, Certificate, User, kernels, wait_until
from tests.cache.remotes import NAMES, NewUser, assert_failed_discreetly, fake_grpc, with_api_key


def test_a_teammate_compiles_only_what_is_new(new_user: NewUser) -> None:
    names = [*kernels(300), "large:3000000", "empty:0"]
    with new_user().serve() as server:
        author, teammate = new_user(), new_user()
        assert author.build(names, server.url) == Build(302, 0, 0, [])
        teammate.configure(remote_url=server.url + "/instance/")
        assert teammate.build([*names, "new:1"]) == Build(1, 0, 302, [])
    without_server = teammate.build([*names, "new:1"])
    assert without_server.local_hits == 303
    without_server.assert_warned_once("cannot write")
    assert author.stats()["remote_uploads"] == 302
    assert (teammate.stats()["remote_hits"], teammate.stats()["remote_uploads"]) == (302, 1)


def test_local_hits_are_shared_once(user: User, fake: FakeHttpCache) -> None:
    user.build(NAMES)
    assert user.build(NAMES, fake.url) == Build(0, 4, 0, [])
    assert len(fake.paths("ac")) == 4
    user.succeed("stop")
    fake.methods.clear()
    assert user.build(NAMES, fake.url) == Build(0, 4, 0, [])
    assert set(fake.methods) == {"GET", "HEAD"}


def test_read_only_writes_nothing(new_user: NewUser, fake: FakeHttpCache) -> None:
    new_user().build(NAMES[:1], fake.url)
    fake.methods.clear()
    assert new_user().build(NAMES, fake.url + "?read_only") == Build(3, 0, 1, [])
    by_file = new_user()
    by_file.configure(remote_url=fake.url, remotes={fake.url: {"read_only": True}})
    assert by_file.build(NAMES) == Build(3, 0, 1, [])
    assert set(fake.methods) == {"GET"}


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "ftp://127.0.0.1", "unix://relative", "http://127.0.0.1:1?what"]
)
def test_a_malformed_url_is_explained(user: User, url: str) -> None:
    assert_failed_discreetly(user.build(NAMES, url), "its URL")


@pytest.mark.parametrize("fault", ["500", "garbage", "endless", "not http", "cut off", "nothing"])
def test_a_broken_server_costs_one_warning(user: User, fake: FakeHttpCache, fault: str) -> None:
    fake.fault = fault
    assert_failed_discreetly(user.build(NAMES, fake.url), "remote cache")
    assert user.build(["next:1"], fake.url) == Build(1, 0, 0, [])
    fake.fault = ""
    assert user.build(["last:1"], fake.url) == Build(1, 0, 0, [])
    wait_until(lambda: user.build(["last:1"], fake.url) and fake.paths("ac"))


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_dead_server_costs_one_warning(user: User, scheme: str) -> None:
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{not_listening.getsockname()[1]}"
        assert_failed_discreetly(user.build(NAMES, url), "cannot read from the remote cache")
        assert user.build(["next:1"], url) == Build(1, 0, 0, [])


def test_a_stalling_server_times_out(user: User, fake: FakeHttpCache) -> None:
    fake.fault = "stall"
    user.configure(remotes={fake.url: {"timeout_seconds": 0.2}})
    assert_failed_discreetly(user.build(NAMES, fake.url), "timed out")


def test_a_slow_failure_is_not_waited_for_twice(user: User, fake: FakeHttpCache) -> None:
    user.configure(remotes={fake.url: {"timeout_seconds": 600}})
    fake.fault = "slow 500"
    assert_failed_discreetly(user.build(NAMES, fake.url), "500")
    fake.fault = "stall"
    assert user.build(["next:1"], fake.url) == Build(1, 0, 0, [])
    fake.fault = ""
    fake.stall_over.set()
    fresh = (f"fresh{index}:1" for index in range(10**6))
    wait_until(lambda: user.build([next(fresh)], fake.url) and fake.paths("ac"))


def swap_results(fake: FakeHttpCache) -> None:
    paths = fake.paths("ac")
    results = [fake.entries[path] for path in paths]
    fake.entries.update(zip(paths, results[1:] + results[:1], strict=True))


def flip_blobs(fake: FakeHttpCache) -> None:
    for path in fake.paths("cas"):
        fake.entries[path] = fake.entries[path][:20] + b"?!" + fake.entries[path][22:]


def evict_blobs(fake: FakeHttpCache) -> None:
    fake.entries = {path: fake.entries[path] for path in fake.paths("ac")}


def drop_outputs(fake: FakeHttpCache) -> None:
    fake.entries.update(dict.fromkeys(fake.paths("ac"), b""))


@pytest.mark.parametrize(
    ("damage", "warnings"),
    [(swap_results, 1), (flip_blobs, 1), (evict_blobs, 0), (drop_outputs, 0)],
)
def test_a_wrong_entry_is_a_miss_and_is_mended(
    new_user: NewUser, fake: FakeHttpCache, damage: Callable[[FakeHttpCache], None], warnings: int
) -> None:
    new_user().build(NAMES, fake.url)
    damage(fake)
    build = new_user().build(NAMES, fake.url)
    assert (build.compiled, len(build.warnings)) == (4, warnings)
    assert new_user().build(NAMES, fake.url) == Build(0, 0, 4, [])


def evict_everything(fake: FakeHttpCache) -> None:
    fake.entries.clear()


def evict_blobs_and_refuse_head(fake: FakeHttpCache) -> None:
    evict_blobs(fake)
    fake.choose_fault = lambda request: "405" if request.command == "HEAD" else ""


@pytest.mark.parametrize("evict", [evict_everything, evict_blobs, evict_blobs_and_refuse_head])
def test_a_writer_refills_the_server(
    new_user: NewUser, fake: FakeHttpCache, evict: Callable[[FakeHttpCache], None]
) -> None:
    writer = new_user()
    writer.build(NAMES, fake.url)
    evict(fake)
    assert writer.build(NAMES, fake.url) == Build(0, 4, 0, [])
    assert new_user().build(NAMES, fake.url) == Build(0, 0, 4, [])


def test_uploads_go_on_after_the_build_and_keep_the_daemon(
    new_user: NewUser, fake: FakeHttpCache
) -> None:
    names = kernels(40)
    released = threading.Event()
    order = []

    def hold_writes(request: BaseHTTPRequestHandler) -> str:
        if request.command == "PUT":
            released.wait()
            order.append(request.path.split("/")[1])
        return ""

    fake.choose_fault = hold_writes
    writer = new_user()
    writer.configure(remotes={fake.url: {"upload_wait_seconds": 0}})
    with writer.daemon("--idle-seconds", "1") as daemon:
        assert writer.build(names, fake.url) == Build(40, 0, 0, [])
        time.sleep(1.6)  # Past the idle limit, and the daemon's next look at it.
        ended_early = daemon.poll() is not None
        released.set()
        writer.succeed("flush")
    assert not ended_early
    assert "cas" in order[order.index("ac") :], "entries must become usable along the way"
    assert new_user().build(names, fake.url) == Build(0, 0, 40, [])


def test_a_slow_upload_outlasts_the_timeout(user: User, fake: FakeHttpCache) -> None:
    def delay(request: BaseHTTPRequestHandler) -> str:
        time.sleep(0.3 if request.command == "PUT" else 0)
        return ""

    user.build(NAMES)
    fake.choose_fault = delay
    user.configure(remotes={fake.url: {"timeout_seconds": 0.5, "upload_wait_seconds": 0}})
    user.build(NAMES, fake.url)
    user.succeed("stop")
    assert len(fake.paths("ac")) == 4


def test_an_upload_that_fails_later_is_reported(user: User, fake: FakeHttpCache) -> None:
    released = threading.Event()
    fake.choose_fault = lambda request: (
        "507" if request.command == "PUT" and released.wait() else ""
    )
    user.configure(remotes={fake.url: {"upload_wait_seconds": 0}})
    assert user.build(NAMES, fake.url).warnings == []
    released.set()
    flush = user.run("flush")
    assert flush.returncode == 1 and "HTTP status 507" in flush.stderr
    user.build(NAMES, fake.url).assert_warned_once("HTTP status 507")


def test_a_signal_ends_a_stalled_upload(user: User, fake: FakeHttpCache) -> None:
    fake.choose_fault = lambda request: "stall" if request.command == "PUT" else ""
    user.configure(remotes={fake.url: {"upload_wait_seconds": 0}})
    with user.daemon() as daemon:
        user.build(NAMES, fake.url)
        wait_until(lambda: "PUT" in fake.methods)
    assert daemon.returncode == 0


def test_passing_faults_are_retried(new_user: NewUser, fake: FakeHttpCache) -> None:
    faults = ["429", "500", "502", "503", "504", "cut off", "nothing"]
    names = kernels(len(faults))
    seen = set()
    upcoming = iter(faults * 100)

    def fail_once(request: BaseHTTPRequestHandler) -> str:
        if (request.command, request.path) in seen:
            return ""
        seen.add((request.command, request.path))
        return next(upcoming)

    fake.choose_fault = fail_once
    for expected in (Build(7, 0, 0, []), Build(0, 0, 7, [])):
        seen.clear()
        user = new_user()
        user.configure(remotes={fake.url: {"retries": 1}})
        assert user.build(names, fake.url) == expected


@pytest.mark.parametrize(
    ("area", "fault", "attempts"), [("ac", "503", 3), ("ac", "400", 1), ("cas", "400", 1)]
)
def test_one_request_that_fails_costs_one_kernel(
    new_user: NewUser, fake: FakeHttpCache, area: str, fault: str, attempts: int
) -> None:
    new_user().build(NAMES, fake.url)
    victim = max(fake.paths(area), key=lambda path: len(fake.entries[path]))
    requests: Counter[str] = Counter()

    def fail(request: BaseHTTPRequestHandler) -> str:
        requests[request.path] += 1
        return fault if request.path == victim else ""

    fake.choose_fault = fail
    reader = new_user()
    reader.configure(remotes={fake.url: {"retries": 2, "read_only": True}})
    build = reader.build(NAMES, fake.url)
    assert (build.remote_hits, requests[victim]) == (3, attempts)
    build.assert_warned_once(fault)


def test_one_look_up_that_hangs_costs_one_kernel(new_user: NewUser, fake: FakeHttpCache) -> None:
    new_user().build(NAMES, fake.url)
    fake.choose_fault = lambda request: "stall" if request.path == fake.paths("ac")[0] else ""
    reader = new_user()
    reader.configure(remotes={fake.url: {"timeout_seconds": 3, "read_only": True}})
    build = reader.build(NAMES, fake.url)
    assert build.remote_hits == 3
    build.assert_warned_once("timed out")


def test_a_blob_that_is_refused_leaves_only_its_kernel_out(user: User, fake: FakeHttpCache) -> None:
    fake.choose_fault = lambda request: (
        "413" if int(request.headers["Content-Length"] or 0) > 5000 else ""
    )
    user.build([*NAMES, "large:9000"], fake.url).assert_warned_once("413")
    assert len(fake.paths("ac")) == user.stats()["remote_uploads"] == 4


def test_metadata_that_a_server_adds_is_ignored(new_user: NewUser, fake: FakeHttpCache) -> None:
    new_user().build(NAMES, fake.url)
    for path in fake.paths("ac"):
        fake.entries[path] += b"\x4a\x08\x0a\x06worker"
    assert new_user().build(NAMES, fake.url) == Build(0, 0, 4, [])


def test_grpc_with_tls_batches_and_streams(new_user: NewUser, tmp_path: Path) -> None:
    names = [*kernels(80, size=9000), "streamed:5000000", "empty:0"]
    certificate = Certificate.create(tmp_path)
    with fake_grpc(new_user(), "normal", certificate) as url:
        for expected in (Build(82, 0, 0, []), Build(0, 0, 82, [])):
            user = with_api_key(new_user(), url, ca_file=certificate.path)
            assert user.build(names, url) == expected
        distrustful = with_api_key(new_user(), url)
        assert_failed_discreetly(distrustful.build(NAMES, url), "UNAVAILABLE")


def test_grpc_retries_calls_streams_and_single_blobs(new_user: NewUser) -> None:
    with fake_grpc(new_user(), "flaky") as url:
        for expected in (Build(5, 0, 0, []), Build(0, 0, 5, [])):
            user = with_api_key(new_user(), url, retries=1)
            assert user.build([*NAMES, "streamed:200000"], url) == expected


def test_a_grpc_write_may_end_early(user: User) -> None:
    with fake_grpc(user, "ends-writes-early") as url:
        assert with_api_key(user, url).build(["streamed:20000000"], url).warnings == []
    assert user.stats()["remote_uploads"] == 1


def test_grpc_without_credentials(user: User) -> None:
    with fake_grpc(user, "normal") as url:
        assert_failed_discreetly(user.build(NAMES, url), "UNAUTHENTICATED")


@pytest.mark.parametrize(
    ("mode", "timeout", "complaint"), [("garbage", 60, "damaged"), ("stall", 0.5, "timed out")]
)
def test_a_broken_grpc_server(user: User, mode: str, timeout: float, complaint: str) -> None:
    with fake_grpc(user, mode) as url:
        with_api_key(user, url, timeout_seconds=timeout)
        assert_failed_discreetly(user.build(NAMES, url), complaint)
