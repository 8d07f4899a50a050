"""How a client gets to a remote cache: credentials, certificates, proxies and sockets."""

import base64
import json
import os
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.cache.fake_http_cache import FakeHttpCache, serve_fake_http_cache
from tests.cache.harness import Build, Certificate, User
from tests.cache.remotes import NAMES, NewUser, assert_failed_discreetly, fake_grpc, with_api_key


@pytest.fixture
def proxy() -> Iterator[FakeHttpCache]:
    with serve_fake_http_cache() as server:
        yield server


@pytest.fixture
def socket_path(tmp_path: Path) -> Iterator[Path]:
    """The folder's own path is too long for an address."""
    folder = os.open(tmp_path, os.O_PATH)
    yield Path(f"/proc/{os.getpid()}/fd/{folder}/cache.sock")
    os.close(folder)


def basic(login: str) -> str:
    return "Basic " + base64.b64encode(login.encode()).decode()


def use_helper(user: User, url: str, script: str) -> Path:
    helper = user.write("helper", f"#!/bin/sh\n{script}\n")
    helper.chmod(0o700)
    user.configure(remotes={url: {"credential_helper": helper}})
    return helper


def test_only_a_clients_own_proxy_is_used(
    user: User, fake: FakeHttpCache, proxy: FakeHttpCache
) -> None:
    url = fake.url.replace("//", "//ada:hunter2@")
    plain = user.environment
    user.environment = plain | {"http_proxy": proxy.url, "all_proxy": proxy.url}
    user.build(["starts_the_daemon:1"])
    for index, (variables, setting, reached) in enumerate(
        [
            ({}, "", fake),
            ({"http_proxy": proxy.url}, "", proxy),
            ({"https_proxy": proxy.url}, "", fake),
            ({"http_proxy": proxy.url, "no_proxy": "localhost, 127.0.0.0/8"}, "", fake),
            ({"http_proxy": proxy.url}, "none", fake),
            ({"no_proxy": "*"}, proxy.url, proxy),
        ]
    ):
        user.environment = plain | variables
        user.configure(remotes={url: {"proxy": setting}})
        assert user.build([f"k{index}:1"], url).warnings == []
        assert reached.authorizations == {basic("ada:hunter2")}
        reached.authorizations.clear()
        assert not fake.authorizations and not proxy.authorizations


def test_only_a_clients_own_proxy_is_used_for_grpc(user: User, proxy: FakeHttpCache) -> None:
    plain = user.environment
    user.environment = plain | {"https_proxy": proxy.url}
    user.build(["starts_the_daemon:1"])
    with fake_grpc(user, "normal") as url:
        user.environment = plain
        assert with_api_key(user, url).build(["k:1"], url).warnings == []
        assert proxy.methods == []
        user.environment = plain | {"https_proxy": proxy.url}
        assert_failed_discreetly(user.build(NAMES, url), "UNAVAILABLE")
        assert set(proxy.methods) == {"CONNECT"}
        user.environment = plain | {"https_proxy": proxy.url.replace("http", "socks5")}
        user.build(["next:1"], url).assert_warned_once("only an http://")


def test_a_helper_gets_its_own_clients_environment(user: User, fake: FakeHttpCache) -> None:
    reply = """{\\"headers\\": {\\"Authorization\\": [\\"$WHO+$EXTRA\\"]}}"""
    helper = use_helper(user, fake.url, f'cat /proc/$$/environ >"$0.seen"; echo "{reply}"')
    plain = user.environment
    user.environment = plain | {"WHO": "starter", "EXTRA": "starter's"}
    user.build(["first:1"], fake.url)
    assert fake.authorizations == {"starter+starter's"}
    fake.authorizations.clear()

    # As under Bazel, which gives neither HOME nor PATH.
    user.environment = {"WHO": "second", "XDG_CONFIG_HOME": str(user.home / ".config")}
    assert user.build(["second:1"], fake.url, directory=user.cache).warnings == []
    assert fake.authorizations == {"second+"}
    seen = helper.with_suffix(".seen").read_text().split("\0")[:-1]
    assert {line.partition("=")[0] for line in seen} == {*user.environment, "HOME", "PATH"}


@pytest.mark.parametrize(("year", "calls"), [(2001, 4), (2999, 1)])
def test_a_helper_is_asked_again_when_its_answer_expires(
    user: User, fake: FakeHttpCache, year: int, calls: int
) -> None:
    reply = json.dumps({"expires": f"{year}-01-31T12:00:00Z"})
    helper = use_helper(user, fake.url, f"echo >>\"$0.log\"; echo '{reply}'")
    for name in NAMES[:2]:
        assert user.build([name], fake.url).warnings == []
    assert helper.with_suffix(".log").read_text() == "\n" * calls


def test_a_revoked_token_is_replaced_at_once(user: User, fake: FakeHttpCache) -> None:
    use_helper(user, fake.url, 'cat "$0.reply"')
    fake.choose_fault = lambda request: "" if request.headers["Authorization"] == token else "401"
    for token in ("old", "new"):
        user.write("helper.reply", json.dumps({"headers": {"Authorization": [token]}}))
        assert user.build([f"{token}:1"], fake.url).warnings == []
    assert len(fake.paths("ac")) == 2


def test_netrc_is_the_last_resort(user: User, fake: FakeHttpCache) -> None:
    (user.home / ".netrc").write_text("machine 127.0.0.1 login ada password hunter2\n")
    other = user.write("netrc", "machine 127.0.0.1 login bob password sesame\n")
    user.build(["home:1"], fake.url)
    assert fake.authorizations == {basic("ada:hunter2")}
    fake.authorizations.clear()
    user.environment["NETRC"] = str(other)
    user.build(["variable:1"], fake.url)
    assert fake.authorizations == {basic("bob:sesame")}
    fake.authorizations.clear()
    with_api_key(user, fake.url).build(["key:1"], fake.url)
    assert fake.authorizations == {None}


def test_client_certificates(new_user: NewUser, tmp_path: Path) -> None:
    certificate = Certificate.create(tmp_path)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate.path)
    tls.load_cert_chain(certificate.path, certificate.key)
    tls.verify_mode = ssl.CERT_REQUIRED
    identity = {"client_certificate_file": certificate.path, "client_key_file": certificate.key}
    with (
        serve_fake_http_cache(tls) as https,
        fake_grpc(new_user(), "checks-clients", certificate) as grpcs,
    ):
        for url in (https.url, grpcs):
            user = with_api_key(new_user(), url, ca_file=certificate.path)
            assert_failed_discreetly(user.build(NAMES, url), "cannot read")
            with_api_key(user, url, **identity)
            user.environment["SSL_CERT_FILE"] = str(certificate.path)
            assert user.build(NAMES, url) == Build(0, 4, 0, [])
            assert user.stats()["remote_uploads"] == 4


def test_grpc_on_a_unix_socket_is_refilled(new_user: NewUser, socket_path: Path) -> None:
    url = f"unix://{socket_path}"
    writer = with_api_key(new_user(), url, instance_name="team/main")
    for uploads in (4, 8):
        with fake_grpc(writer, "normal", address=url):
            for _ in range(2):
                assert writer.build(NAMES, url).warnings == []
            assert writer.stats()["remote_uploads"] == uploads
            reader = with_api_key(new_user(), url, instance_name="team/main")
            assert reader.build(NAMES, url) == Build(0, 0, 4, [])


def test_a_unix_socket_as_the_proxy(user: User, socket_path: Path) -> None:
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{not_listening.getsockname()[1]}"
        http, grpc = f"http://{host}", f"grpc://{host}/team/main"
        proxy = f"unix:{socket_path}"
        with serve_fake_http_cache(unix=socket_path):
            assert with_api_key(user, http, proxy=proxy).build(NAMES, http).warnings == []
        with fake_grpc(user, "normal", address=proxy):
            assert with_api_key(user, grpc, proxy=proxy).build(NAMES, grpc).warnings == []
    assert user.stats()["remote_uploads"] == 8


def test_credentials_go_only_to_their_url_and_are_not_stored(
    user: User, fake: FakeHttpCache
) -> None:
    user.write("login", "ada:hunter2\n")
    user.configure(remotes={fake.url + "/ours": {"basic_auth_file": "login"}})
    user.build(NAMES, fake.url + "/theirs")
    assert fake.authorizations == {None}
    fake.authorizations.clear()
    user.build(NAMES, fake.url + "/ours/")
    assert fake.authorizations == {basic("ada:hunter2")}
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
        ("credential_helper", "#!/bin/sh\necho secret; echo Log in >&2; exit 1", "failed: Log in"),
        ("credential_helper", """#!/bin/sh\necho '{"expires": "secret"}'""", "expires must be"),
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
