"""Workspaces for the tests that start Bazel themselves.

They depend on a release archive of this checkout, whose tools are already built.
`from_source` builds the smallest of them again, or with --build-all-tools every one.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from release import Release
from workspace import ROOT, Workspace

NewWorkspace = Callable[[str], Workspace]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "rebuilds: compiles the runtime again, so is in a slow stage"
    )


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--archive", help="a release archive to test, in place of a new one")
    parser.addoption("--wheel", help="likewise, a wheel")
    parser.addoption("--build-all-tools", action="store_true", help="adds several minutes")
    parser.addoption("--disk-cache", help="keeps compiled C++ in this folder between runs")
    parser.addoption("--bazel", help="one to call in place of tools/bazel; it uses its registry")
    parser.addoption("--bazelrc", help="more settings for that Bazel")


@pytest.fixture(scope="session")
def scratch() -> Iterator[Path]:
    # Bazel's sandbox has a /tmp of its own, and so could not reach a kernel cache there.
    folder = Path(tempfile.mkdtemp(prefix="ingot-", dir="/var/tmp"))
    yield folder
    # This also ends the daemons of the kernel caches inside it, which may write until they notice.
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def release(request: pytest.FixtureRequest, scratch: Path) -> Release:
    archive = request.config.getoption("--archive")
    if not archive:
        subprocess.run([ROOT / "tools/release", "archive", "--output", scratch], check=True)
        (archive,) = scratch.glob("*.tar.gz")
    return Release(Path(archive).absolute(), scratch)


@pytest.fixture(scope="session")
def new_workspace(
    request: pytest.FixtureRequest, scratch: Path, release: Release
) -> Iterator[NewWorkspace]:
    """Its MODULE.bazel and WORKSPACE still need `depend`."""
    option = request.config.getoption
    (scratch / "downloader.cfg").write_text("block *\n")
    workspaces: list[Workspace] = []

    def create(name: str) -> Workspace:
        workspace = Workspace(
            scratch / name, release.tree, option("--disk-cache") or scratch / "cc"
        )
        if option("--bazel"):
            workspace.bazel_program = Path(option("--bazel")).absolute()
        else:
            workspace.env["INGOT_STAND_INS"] = "1"
            workspace.flags.append(f"--experimental_downloader_config={scratch}/downloader.cfg")
        if option("--bazelrc"):
            workspace.startup.append(f"--bazelrc={option('--bazelrc')}")
        workspaces.append(workspace)
        return workspace

    yield create
    for workspace in workspaces:
        if (workspace.scratch / "output").exists():
            workspace.expunge()


@pytest.fixture(scope="session")
def consumer(new_workspace: NewWorkspace, release: Release) -> Workspace:
    """Tests may add packages to it, but not change those that it has."""
    workspace = new_workspace("consumer")
    workspace.depend("MODULE.bazel", release.archive_override())
    return workspace


@pytest.fixture(scope="session")
def new_source_workspace(
    request: pytest.FixtureRequest, new_workspace: NewWorkspace, release: Release
) -> NewWorkspace:
    builds_all = request.config.getoption("--build-all-tools")
    unbuilt = "*" if builds_all else "libingot.so"

    def create(name: str) -> Workspace:
        workspace = new_workspace(name)
        workspace.depend("MODULE.bazel", release.git_override(workspace.scratch, unbuilt))
        # Without these, the runtime comes from the disk cache that `consumer` fills.
        if builds_all:
            workspace.flags += ["--compilation_mode=opt", "--copt=-Wextra", "--copt=-Werror"]
        return workspace

    return create


@pytest.fixture(scope="session")
def from_source(new_source_workspace: NewWorkspace) -> Workspace:
    workspace = new_source_workspace("from_source")
    workspace.first_build = workspace.bazel("build", "//examples/hello", "//scorer:all")
    return workspace
