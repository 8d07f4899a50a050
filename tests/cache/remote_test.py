"""The remote tier, against our own server and against fakes that misbehave."""

import base64
import contextlib
import os
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.cache.fake_http_cache import FakeHttpCache, serve_fake_http_cache
from tests.cache.harness import Build, Certificate, User, kernels, read_line, running, wait_until

NewUser = Callable[[], User]
NAMES = kernels(4)


@pytest.fixture
def fake() -> Iterator[FakeHttpCache]:
    with serve_fake_http_cache() as server:
        yield server


@contextlib.contextmanager
def fake_grpc(user: User, mode: str, certificate: Certificate | None = None) -> Iterator[str]:
    tls = [certificate.path, certificate.key] if certificate else []
    command: list[str | Path] = [os.environ["FAKE_GRPC_CACHE"], mode, *tls]
    with running(command, env=user.tool_environment) as process:
        yield f"{'grpcs' if tls else 'grpc'}://127.0.0.1:{read_line(process)}/team/main"


def with_api_key(user: User, url: str, **settings: object) -> User:
    user.write("headers", "# Saved on Windows\r\nX-API-Key: sesame\r\n")
    user.configure(remotes={url: {"headers_file": "headers", **settings}})
    return user


def assert_failed_discreetly(build: Build, words: str) -> None:
    assert build.compiled == len(NAMES)
    build.assert_warned_once(words)
    assert "127.0.0.1" not in build.warnings[0]


def test_a_teammate_compiles_only_what_is_new(new_user: NewUser) -> None:
    names = [*kernels(300), "large:3000000", "empty:0"]
    with new_user().serve() as server:
        author, teammate = new_user(), new_user()
        assert author.build(names, server.url) == Build(302, 0, 0, [])
        teammate.configure(remote_url=server.url + "/instance/")
        assert teammate.build([*names, "new:1"]) == Build(1, 0, 302, [])
    assert teammate.build([*names, "new:1"]) == Build(0, 303, 0, [])
    assert author.stats()["remote_uploads"] == 302
    assert (teammate.stats()["remote_hits"], teammate.stats()["remote_uploads"]) == (302, 1)


def test_local_hits_are_shared_once(user: User, fake: FakeHttpCache) -> None:
    user.build(NAMES)
    assert user.build(NAMES, fake.url) == Build(0, 4, 0, [])
    assert len(fake.paths("ac")) == 4
    user.succeed("stop")
    fake.methods.clear()
    assert user.build(NAMES, fake.url) == Build(0, 4, 0, [])
    assert fake.methods == []


def test_read_only_writes_nothing(new_user: NewUser, fake: FakeHttpCache) -> None:
    new_user().build(NAMES[:1], fake.url)
    fake.methods.clear()
    assert new_user().build(NAMES, fake.url + "?read_only") == Build(3, 0, 1, [])
    by_file = new_user()
    by_file.configure(remote_url=fake.url, remotes={fake.url: {"read_only": True}})
    assert by_file.build(NAMES) == Build(3, 0, 1, [])
    assert set(fake.methods) == {"GET"}


def test_credentials_go_only_to_their_url_and_are_not_stored(
    user: User, fake: FakeHttpCache
) -> None:
    user.write("login", "ada:hunter2\n")
    user.configure(remotes={fake.url + "/ours": {"basic_auth_file": "login"}})
    user.build(NAMES, fake.url + "/theirs")
    assert fake.authorizations == {None}
    fake.authorizations.clear()
    user.build(NAMES, fake.url + "/ours/")
    assert fake.authorizations == {"Basic " + base64.b64encode(b"ada:hunter2").decode()}
    user.succeed("stop")
    stored = b"".join(path.read_bytes() for path in user.cache.rglob("*") if path.is_file())
    assert b"hunter2" not in stored and b"127.0.0.1" not in stored


def test_a_credential_helper(user: User, fake: FakeHttpCache) -> None:
    reply = '{"headers": {"Authorization": ["Bearer token"]}}'
    helper = user.write("helper", f"#!/bin/sh\necho $1 $(cat) >>\"$0.log\"\necho '{reply}'\n")
    helper.chmod(0o700)
    user.configure(remotes={fake.url: {"credential_helper": helper}})
    assert user.build(NAMES, fake.url).warnings == []
    assert fake.authorizations == {"Bearer token"}
    assert helper.with_suffix(".log").read_text() == f'get {{"uri":"{fake.url}"}}\n'


@pytest.mark.parametrize(
    ("setting", "text", "complaint"),
    [
        ("basic_auth_file", "secret", "user:password"),
        ("headers_file", "secret", "Name: value"),
        ("headers_file", "a b: secret", "not allowed"),
        ("credential_helper", "#!/bin/sh\nexit 1", "failed"),
        ("credential_helper", "#!/bin/sh\necho secret", "not valid JSON"),
    ],
)
def test_bad_credentials_are_explained_but_not_shown(
    user: User, fake: FakeHttpCache, setting: str, text: str, complaint: str
) -> None:
    user.write("file", text).chmod(0o700)
    user.configure(remotes={fake.url: {setting: "file"}})
    build = user.build(NAMES, fake.url)
    assert_failed_discreetly(build, complaint)
    assert "secret" not in build.warnings[0] and fake.methods == []


@pytest.mark.parametrize("url", ["127.0.0.1:1", "ftp://127.0.0.1", "http://127.0.0.1:1?what"])
def test_a_malformed_url_is_explained(user: User, url: str) -> None:
    assert_failed_discreetly(user.build(NAMES, url), "its URL")


def test_https_checks_the_certificate(new_user: NewUser, tmp_path: Path) -> None:
    certificate = Certificate.create(tmp_path)
    host = new_user()
    flags: list[str | Path] = ["--tls-cert", certificate.path, "--tls-key", certificate.key]
    with host.serve(*flags, "--write-credentials", host.write("writers", "ci:p@ss")) as server:
        assert_failed_discreetly(new_user().build(NAMES, server.url), "certificate")
        writer, reader = new_user(), new_user()
        with_password = server.url.replace("//", "//ci:p%40ss@")
        writer.configure(remotes={with_password: {"ca_file": certificate.path}})
        assert writer.build(NAMES, with_password) == Build(4, 0, 0, [])
        reader.configure(remotes={server.url: {"ca_file": certificate.path}})
        build = reader.build([*NAMES, "new:1"], server.url)
    assert build.remote_hits == 4
    build.assert_warned_once("HTTP status 401")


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


def test_a_grpc_write_may_end_early(user: User) -> None:
    with fake_grpc(user, "ends-writes-early") as url:
        assert with_api_key(user, url).build(["streamed:20000000"], url).warnings == []
    assert user.stats()["remote_uploads"] == 1


def test_grpc_without_credentials(user: User) -> None:
    with fake_grpc(user, "normal") as url:
        assert_failed_discreetly(user.build(NAMES, url), "UNAUTHENTICATED")


@pytest.mark.parametrize(
    ("mode", "timeout", "complaint"), [("garbage", 60, "damaged"), ("stall", 0.5, "DEADLINE")]
)
def test_a_broken_grpc_server(user: User, mode: str, timeout: float, complaint: str) -> None:
    with fake_grpc(user, mode) as url:
        with_api_key(user, url, timeout_seconds=timeout)
        assert_failed_discreetly(user.build(NAMES, url), complaint)
