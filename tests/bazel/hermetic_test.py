"""Two users, with nothing in common but the sources, get the same keys and bytes."""

import shutil
import subprocess
from collections.abc import Callable, Iterator

import pytest
from workspace import ROOT, Workspace

OUTPUTS = [
    "examples/hello/classifier.h",
    "examples/hello/classifier.ingot",
    "examples/hello/hello",
    "scorer/score",
    "scorer/scorer.ingot",
]
TARGETS = ["//" + ":".join(output.rsplit("/", 1)) for output in OUTPUTS]


@pytest.fixture(scope="module")
def stranger(
    consumer: Workspace,
    new_workspace: Callable[..., Workspace],
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Workspace]:
    """Has its own copy of Ingot, home, install prefix, locale and kernel cache."""
    home = tmp_path_factory.mktemp("stranger")
    leftovers = shutil.ignore_patterns(".git", ".*_cache", "bazel-*")
    shutil.copytree(ROOT, home / "rules", symlinks=True, ignore=leftovers)
    workspace = new_workspace("deeper/down/stranger", rules=home / "rules")

    # Installed before HOME changes, to reuse the installer's settings and downloads.
    workspace.env["INGOT_HOME"] = str(home / "another-prefix")
    install = [ROOT / "tools/setup/install", "bazel", "libs", "clang", "cuda"]
    subprocess.run(install, env=workspace.env, check=True)
    workspace.env |= {"HOME": str(home), "LANG": "C", "TZ": "Asia/Tokyo", "USER": "stranger"}
    yield workspace
    workspace.expunge()
    workspace.env = consumer.env
    shutil.rmtree(home / "another-prefix")


def read_outputs(workspace: Workspace) -> dict[str, bytes]:
    return {name: workspace.output(name).read_bytes() for name in OUTPUTS}


def test_same_bytes(consumer: Workspace, stranger: Workspace) -> None:
    consumer.bazel("build", *TARGETS)
    build = stranger.bazel("build", *TARGETS)
    executed = {action.mnemonic for action in build.actions if not action.cache_hit}
    assert executed >= {"IngotCapture", "IngotCompile", "IngotPack"}
    assert stranger.kernel_stats()["misses"] > 0
    assert read_outputs(stranger) == read_outputs(consumer)

    # The tools' own keys are the same too, or they would have been compiled again.
    assert "CppCompile" in build.mnemonics() - executed


def test_same_action_keys(
    consumer: Workspace, stranger: Workspace, monkeypatch: pytest.MonkeyPatch
) -> None:
    def keys(workspace: Workspace) -> list[tuple[str, str, str]]:
        monkeypatch.setattr(workspace, "share_exports", True)
        actions = workspace.bazel("build", *TARGETS).actions
        return sorted((a.label, a.mnemonic, a.key) for a in actions if "Ingot" in a.mnemonic)

    ours = keys(consumer)
    assert len({key for _, _, key in ours}) == 8  # Capture, compile and two packs, twice.
    assert keys(stranger) == ours


def test_same_bytes_without_the_worker(consumer: Workspace, stranger: Workspace) -> None:
    """A sandboxed action sees only its declared inputs, and cannot reach this kernel cache."""
    consumer.bazel("build", *TARGETS)
    stranger.bazel("build", *TARGETS)
    stranger.output("examples/hello/classifier.h").unlink()
    build = stranger.bazel("build", "--strategy=IngotCompile=sandboxed", *TARGETS)
    (runner,) = [action.runner for action in build.actions if action.mnemonic == "IngotCompile"]
    assert "sandbox" in runner
    assert read_outputs(stranger) == read_outputs(consumer)
