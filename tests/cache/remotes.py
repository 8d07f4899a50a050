"""What the tests of the remote tier share."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.cache.harness import Build, Certificate, User, kernels, read_line, running

NewUser = Callable[[], User]
NAMES = kernels(4)


@contextlib.contextmanager
def fake_grpc(
    user: User, mode: str, certificate: Certificate | None = None, address: str = "127.0.0.1:0"
) -> Iterator[str]:
    tls = [certificate.path, certificate.key] if certificate else []
    command: list[str | Path] = [os.environ["FAKE_GRPC_CACHE"], mode, address, *tls]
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
