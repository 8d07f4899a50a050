"""The cache against programs that we did not write: nginx, BuildGrid and Bazel."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import pytest

from tests.cache import peers
from tests.cache.harness import FAKE_COMPILER, LIBS, TOOL, Build, User, kernels

FOLDER_RULE = """
def _folder(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        outputs = [folder],
        command = "cd $1; mkdir -p sub; echo one >a; echo two >sub/b; touch empty",
        arguments = [folder.path],
    )
    return [DefaultInfo(files = depset([folder]))]

folder = rule(_folder)
"""

OUTPUTS = """
load(":folder.bzl", "folder")

folder(name = "tree")
genrule(name = "small", outs = ["small.txt"], cmd = "echo said; echo small >$@")
genrule(name = "large", outs = ["large.bin"], cmd = "head -c 30000000 /dev/urandom >$@")
"""


@pytest.mark.parametrize("peer", [peers.nginx, peers.buildgrid])
def test_kernels_pass_through_a_foreign_cache(
    new_user: Callable[[], User],
    tmp_path: Path,
    peer: Callable[[Path], AbstractContextManager[str]],
) -> None:
    names = [*kernels(300, size=20000), "streamed:9000000", "empty:0"]
    author, rival, teammate = new_user(), new_user(), new_user()
    with peer(tmp_path) as url:
        rival.build(names)
        assert author.build(names, url) == Build(302, 0, 0, [])
        assert rival.build(names, url) == Build(0, 302, 0, []), "the server has them all"
        assert rival.stats()["remote_uploads"] == 0
        assert teammate.build([*names, "new:1"], url) == Build(1, 0, 302, [])


@pytest.fixture(scope="module")
def bazel(tmp_path_factory: pytest.TempPathFactory) -> Iterator[peers.Bazel]:
    workspace = tmp_path_factory.mktemp("workspace")
    (workspace / "MODULE.bazel").touch()
    (workspace / "folder.bzl").write_text(FOLDER_RULE)
    with peers.bazel(workspace) as started:
        yield started


def test_bazel_and_kernels_share_our_server(
    new_user: Callable[[], User], bazel: peers.Bazel
) -> None:
    (bazel.workspace / "BUILD").write_text(OUTPUTS)
    large = bazel.workspace / "bazel-bin/large.bin"
    host = new_user()
    with host.serve("--write-credentials", host.write("writers", "ci:secret")) as server:
        as_writer = server.url.replace("//", "//ci:secret@")
        assert "WARNING: Remote" not in bazel.run("build", "...", f"--remote_cache={as_writer}")
        assert new_user().build(kernels(3), as_writer) == Build(3, 0, 0, [])
        random_bytes = large.read_bytes()

        bazel.run("clean")
        assert "3 remote cache hit" in bazel.run("build", "...", f"--remote_cache={server.url}")
        assert large.read_bytes() == random_bytes
        assert (bazel.workspace / "bazel-bin/tree/sub/b").read_text() == "two\n"
        assert new_user().build(kernels(3), server.url) == Build(0, 0, 3, [])


@pytest.fixture
def user_outside_tmp() -> Iterator[User]:
    """Bazel's sandbox has a /tmp of its own."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        user = User(Path(folder) / "home")
        yield user
        user.stop_daemons()


@pytest.mark.parametrize("strategy", ["linux-sandbox", "processwrapper-sandbox", "local"])
def test_actions_share_the_store(bazel: peers.Bazel, user_outside_tmp: User, strategy: str) -> None:
    user = user_outside_tmp
    names = " ".join(kernels(20))
    command = (
        f"INGOT_CACHE_TOOL={TOOL} INGOT_LIBS_ENV={LIBS} "
        f"{FAKE_COMPILER} {user.cache} none 2 {names} >$@"
    )
    rules = [f'genrule(name = "g{i}", outs = ["{i}.log"], cmd = "{command}")' for i in range(8)]
    (bazel.workspace / "BUILD").write_text("\n".join(rules))

    def count_compiled() -> int:
        bazel.run("clean")
        flags = [f"--spawn_strategy={strategy}", "--nosandbox_default_allow_network"]
        bazel.run("build", "...", *flags)
        logs = [(bazel.workspace / f"bazel-bin/{i}.log").read_text() for i in range(8)]
        return sum(json.loads(log.splitlines()[-1])["compiled"] for log in logs)

    # Only the Linux sandbox keeps an action from starting a daemon. In the others, a kernel can
    # be made again when Bazel ends the daemon along with the action that started it.
    without_daemon = count_compiled()
    assert (without_daemon == 160) == (strategy == "linux-sandbox")
    user.build(["starts_the_daemon:1"])
    user.succeed("clear")
    assert count_compiled() == 20
