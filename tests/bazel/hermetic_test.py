"""Two users, with nothing in common but the sources, get the same keys and bytes."""

import subprocess
from collections.abc import Iterator

import pytest
from conftest import NewWorkspace
from workspace import EXPORT_MNEMONICS, Invocation, Workspace

OUTPUTS = [
    "examples/hello/classifier.h",
    "examples/hello/classifier.ingot",
    "examples/hello/hello",
    "scorer/score",
    "scorer/scorer.ingot",
]
TARGETS = ["//" + ":".join(output.rsplit("/", 1)) for output in OUTPUTS]


@pytest.fixture(scope="module")
def stranger(from_source: Workspace, new_source_workspace: NewWorkspace) -> Iterator[Workspace]:
    """Has its own clone of Ingot, home, install prefix, locale and default kernel cache."""
    workspace = new_source_workspace("deeper/down/stranger")
    workspace.kernel_cache = None
    home = workspace.scratch / "home"
    home.mkdir()
    # Installed before HOME changes, to reuse the installer's settings and downloads.
    workspace.env["INGOT_HOME"] = str(home / "another-prefix")
    install = [workspace.rules / "tools/setup/install", "bazel", "libs", "clang", "cuda", "xxhash"]
    subprocess.run(install, env=workspace.env, check=True)
    workspace.env |= {"HOME": str(home), "LANG": "C", "TZ": "Asia/Tokyo", "USER": "stranger"}
    workspace.first_build = workspace.bazel("build", *TARGETS, "//scorer:scorer_test")
    yield workspace
    workspace.expunge()


@pytest.fixture(scope="module")
def expected(from_source: Workspace) -> dict[str, bytes]:
    from_source.bazel("build", *TARGETS)
    return read_outputs(from_source)


def read_outputs(workspace: Workspace) -> dict[str, bytes]:
    return {name: workspace.output(name).read_bytes() for name in OUTPUTS}


def test_same_bytes(stranger: Workspace, expected: dict[str, bytes]) -> None:
    actions = stranger.first_build.actions
    assert {action.mnemonic for action in actions if not action.cache_hit} >= EXPORT_MNEMONICS
    assert read_outputs(stranger) == expected


def test_our_tools_have_the_same_action_keys(stranger: Workspace) -> None:
    ours = [action for action in stranger.first_build.actions if "driver" in action.arguments[0]]
    assert ours
    assert [action.label for action in ours if not action.cache_hit] == []


def test_the_kernel_cache_is_on_by_default(stranger: Workspace) -> None:
    stats = stranger.kernel_stats()
    assert stats["directory"].startswith(stranger.env["HOME"])
    assert stats["entries"] > stats["compiled"] > 0  # The others are programs.


def test_prebuilt_tools_give_the_same_program(
    consumer: Workspace, expected: dict[str, bytes]
) -> None:
    consumer.bazel("build", "//scorer:scorer.ingot")
    assert consumer.output("scorer/scorer.ingot").read_bytes() == expected["scorer/scorer.ingot"]


def test_bazels_remote_cache_serves_every_export(
    from_source: Workspace,
    stranger: Workspace,
    expected: dict[str, bytes],
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    """The two also name different kernel caches, which must stay out of the keys."""

    def build(workspace: Workspace, url: str) -> Invocation:
        monkeypatch.setattr(workspace, "caching", [f"--remote_cache={url}"])
        workspace.forget_exports()
        return workspace.bazel("build", *TARGETS)

    with from_source.cache_server("served") as url:
        ours = build(from_source, url).exports()
        theirs = build(stranger, url).exports()
    # Capture, verify, compile and two packs for each model, and a load for the one with weights.
    assert len({action.key for action in ours}) == 11
    assert {action.key for action in theirs} == {action.key for action in ours}
    assert {action.runner for action in theirs} == {"remote cache hit"}
    assert read_outputs(stranger) == expected


@pytest.mark.parametrize("strategy", ["sandboxed", "local"])
def test_other_strategies_share_the_kernel_cache(
    stranger: Workspace, expected: dict[str, bytes], strategy: str
) -> None:
    before = stranger.kernel_stats()  # Leaves the daemon running, as a sandbox cannot start it.
    stranger.output("examples/hello/classifier.h").unlink()
    build = stranger.bazel("build", f"--strategy=IngotCompile={strategy}", *TARGETS)
    (runner,) = {action.runner for action in build.actions if action.mnemonic == "IngotCompile"}
    assert strategy.removesuffix("ed") in runner
    assert read_outputs(stranger) == expected
    after = stranger.kernel_stats()
    assert after["compiled"] == before["compiled"]
    assert after["local_hits"] > before["local_hits"]
