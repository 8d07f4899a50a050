"""Workspaces for the tests that start Bazel themselves."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from workspace import ROOT, Workspace

EXPORTS = ["//examples/hello:all", "//scorer:all"]


@pytest.fixture(scope="session")
def new_workspace(request: pytest.FixtureRequest) -> Iterator[Callable[..., Workspace]]:
    # Deleting this also ends the daemons of the kernel caches inside it.
    scratch = Path(tempfile.mkdtemp(prefix="ingot-"))
    disk_cache = request.config.getoption("--disk-cache") or scratch / "disk_cache"
    workspaces: list[Workspace] = []

    def create(name: str, kernel_cache: Path | None = None, rules: Path = ROOT) -> Workspace:
        folder = scratch / name
        workspaces.append(Workspace(folder, disk_cache, kernel_cache or folder / "kernels", rules))
        return workspaces[-1]

    yield create
    for workspace in workspaces:
        workspace.expunge()
    shutil.rmtree(scratch)


@pytest.fixture(scope="session")
def consumer(new_workspace: Callable[..., Workspace]) -> Workspace:
    """A built MODULE.bazel workspace. Tests may add packages to it but not change these."""
    workspace = new_workspace("consumer")
    workspace.first_build = workspace.bazel("build", *EXPORTS)
    return workspace


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--disk-cache", help="keeps Ingot's built tools in this folder between runs")
