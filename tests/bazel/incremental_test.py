"""What each kind of change rebuilds, and what the kernel cache saves."""

import shutil
from collections.abc import Iterator

import numpy as np
import pytest
from conftest import NewWorkspace
from release import Release
from safetensors.numpy import save_file
from workspace import Workspace

PROGRAMS = ["//examples/hello", "//scorer:score"]


@pytest.fixture(scope="module")
def second(
    consumer: Workspace, new_workspace: NewWorkspace, release: Release
) -> Iterator[Workspace]:
    """Another workspace of the same user."""
    consumer.bazel("build", *PROGRAMS)
    workspace = new_workspace("second")
    workspace.depend("MODULE.bazel", release.archive_override())
    workspace.kernel_cache = consumer.kernel_cache
    yield workspace
    workspace.expunge()


def assert_compiles_from_the_cache_alone(workspace: Workspace) -> None:
    before = workspace.kernel_stats()
    build = workspace.bazel("build", *PROGRAMS)
    after = workspace.kernel_stats()
    runners = [action.runner for action in build.actions if action.mnemonic == "IngotCompile"]
    assert runners == ["worker", "worker"]
    assert after["local_hits"] > before["local_hits"]
    assert after["program_hits"] == before["program_hits"] + 2
    assert (after["compiled"], after["entries"]) == (before["compiled"], before["entries"])


def test_a_second_workspace_compiles_no_kernel(second: Workspace) -> None:
    assert_compiles_from_the_cache_alone(second)


def test_the_cache_survives_clean_expunge(second: Workspace) -> None:
    second.bazel("build", *PROGRAMS)
    second.expunge()
    assert_compiles_from_the_cache_alone(second)


def test_a_new_comment_only_captures_and_verifies_again(second: Workspace) -> None:
    second.bazel("build", "//scorer:score")
    second.replace("scorer/scorer.py", "class Scorer", "# Moves every line down.\nclass Scorer")
    mnemonics = second.bazel("build", "//scorer:score").mnemonics()
    assert mnemonics == {"IngotCapture", "IngotLoad", "IngotVerify"}


def test_new_weights_only_pack_and_link(second: Workspace) -> None:
    second.bazel("build", "//scorer:score")
    weights = {"linear.weight": np.float32([[3, 2, 1]]), "linear.bias": np.float32([0])}
    save_file(weights, second.folder / "scorer/weights.safetensors")
    run = second.bazel("run", "//scorer:score")
    assert run.mnemonics() - {"CppArchive"} == {"IngotPack", "CppLink"}
    assert run.stdout == "246\n"


def test_changed_arithmetic_compiles_what_explain_names_and_no_cpp(second: Workspace) -> None:
    report = second.output("scorer/scorer.report.json")
    second.bazel("build", "//scorer:score", "//scorer:scorer.report.json")
    before = shutil.copy(report, second.scratch)
    compiled_before = second.kernel_stats()["compiled"]

    second.replace("layers/src/activations.py", "torch.relu(x)", "torch.tanh(x)")
    run = second.bazel("run", "//scorer:score")
    assert run.stdout == "2\n"
    assert "CppLink" in run.mnemonics() and "CppCompile" not in run.mnemonics()
    second.bazel("build", "//scorer:scorer.report.json")
    compiled = second.kernel_stats()["compiled"] - compiled_before
    explanation = second.ingot("cache", "explain", before, report)
    assert compiled > 0
    assert f"\n{compiled} of " in explanation
    (node,) = [line for line in explanation.splitlines() if "= tanh(" in line]
    assert node.endswith("activations.py:5")


def test_a_load_hook_runs_on_each_new_weights_file(second: Workspace) -> None:
    hook = """
    def _load_from_state_dict(self, state, *rest):
        state["linear.bias"] = state["linear.bias"] * 10
        super()._load_from_state_dict(state, *rest)

    def forward("""
    second.replace("layers/src/activations.py", "return", "return x  #")
    second.replace("scorer/scorer.py", "\n    def forward(", hook)
    second.replace(
        "scorer/BUILD.bazel", "    weights =", '    unused_weights = ["cls.*"],\n    weights ='
    )
    for bias in (1, 2):
        weights = {"linear.weight": np.zeros((1, 3), np.float32), "linear.bias": np.float32([bias])}
        save_file(weights | {"cls.bias": np.ones(1)}, second.folder / "scorer/weights.safetensors")
        run = second.bazel("run", "//scorer:score")
        assert run.stdout == f"{20 * bias}\n"
    assert run.mnemonics().isdisjoint({"IngotCapture", "IngotCompile"})


def test_one_flag_shares_kernels_with_a_teammate(second: Workspace) -> None:
    def build_as(user: str, url: str) -> dict[str, int]:
        second.kernel_cache = second.scratch / user
        second.forget_exports()
        flag = f"--worker_extra_flag=IngotCompile=--remote-cache={url}"
        build = second.bazel("build", flag, "//scorer:scorer.ingot")
        assert url not in build.stderr + repr(build.actions)
        return second.kernel_stats()

    with second.cache_server("served") as url:
        author, teammate = build_as("author", url), build_as("teammate", url)
    assert (teammate["compiled"], teammate["remote_hits"]) == (0, author["compiled"])
    assert author["compiled"] > 0
