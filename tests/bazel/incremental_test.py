"""What each kind of change rebuilds, and what the kernel cache saves."""

from collections.abc import Callable

import numpy as np
import pytest
from safetensors.numpy import save_file
from workspace import Workspace


@pytest.fixture(scope="module")
def second(consumer: Workspace, new_workspace: Callable[..., Workspace]) -> Workspace:
    """Another workspace of the same user."""
    return new_workspace("second", kernel_cache=consumer.kernel_cache)


def assert_compiles_from_the_cache_alone(workspace: Workspace) -> None:
    before = workspace.kernel_stats()
    build = workspace.bazel("build", "//examples/hello", "//scorer:score")
    after = workspace.kernel_stats()
    runners = [action.runner for action in build.actions if action.mnemonic == "IngotCompile"]
    assert runners == ["worker", "worker"]
    assert after["hits"] > before["hits"]
    assert (after["misses"], after["entries"]) == (before["misses"], before["entries"])


def test_a_second_workspace_compiles_no_kernel(second: Workspace) -> None:
    assert_compiles_from_the_cache_alone(second)


def test_the_cache_survives_clean_expunge(second: Workspace) -> None:
    second.bazel("build", "//examples/hello", "//scorer:score")
    second.expunge()
    assert_compiles_from_the_cache_alone(second)


def test_a_new_comment_only_captures_again(second: Workspace) -> None:
    second.bazel("build", "//scorer:score")
    second.replace("scorer/scorer.py", "class Scorer", "# Moves every line down.\nclass Scorer")
    assert second.bazel("build", "//scorer:score").mnemonics() == {"IngotCapture"}


def test_new_weights_only_pack_and_link(second: Workspace) -> None:
    second.bazel("build", "//scorer:score")
    weights = {"linear.weight": np.float32([[3, 2, 1]]), "linear.bias": np.float32([0])}
    save_file(weights, second.folder / "scorer/weights.safetensors")
    run = second.bazel("run", "//scorer:score")
    assert run.mnemonics() - {"CppArchive"} == {"IngotPack", "CppLink"}
    assert run.stdout == "246\n"


def test_a_changed_library_compiles_new_kernels(second: Workspace) -> None:
    score = float(second.bazel("run", "//scorer:score").stdout)
    entries = second.kernel_stats()["entries"]
    second.replace("layers/src/activations.py", "2 * torch.relu(x)", "-2 * torch.relu(x)")
    assert float(second.bazel("run", "//scorer:score").stdout) == -score
    assert second.kernel_stats()["entries"] > entries
