"""Fixtures of the cache's tests."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.cache.harness", "tests.cache.remotes")

from tests.cache.fake_http_cache import FakeHttpCache, serve_fake_http_cache  # noqa: E402
from tests.cache.harness import User  # noqa: E402


@pytest.fixture
def new_user(tmp_path: Path) -> Iterator[Callable[[], User]]:
    users: list[User] = []

    def create() -> User:
        users.append(User(tmp_path / f"user{len(users)}"))
        return users[-1]

    yield create
    for user in users:
        user.stop_daemons()


@pytest.fixture
def user(new_user: Callable[[], User]) -> User:
    return new_user()


@pytest.fixture
def fake() -> Iterator[FakeHttpCache]:
    with serve_fake_http_cache() as server:
        yield server


@pytest.fixture(scope="session")
def with_mount() -> Callable[[str, Path], list[str]]:
    """Gives the prefix that runs a command with a mount that only that command sees."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine does not allow user namespaces")
    return lambda mount, path: [*unshare, "sh", "-c", f'{mount} "$0" && exec "$@"', str(path)]
