"""--platforms, in another workspace."""

import subprocess

import pytest
from workspace import QUICK, ROOT, Workspace

ARM = "--platforms=@rules_ingot//rules/platforms:linux_aarch64"
PINNED_CLANG = "--extra_toolchains=@rules_ingot//third_party/clang:toolchain"
PLATFORMS = """
[platform(
    name = cpu,
    constraint_values = ["@@platforms//cpu:" + cpu, "@@platforms//os:linux"],
) for cpu in ("aarch64", "riscv64")]
"""
SCORE = 2 * (1 * 1 + 10 * 2 + 100 * 3 + 0.5)


def emulate(workspace: Workspace, binary: str) -> bytes:
    command = [ROOT / "tools/emulate-arm", workspace.output(binary)]
    return subprocess.check_output(command, env=workspace.env)


@pytest.mark.rebuilds
def test_a_binary_for_arm_needs_no_second_capture(consumer: Workspace) -> None:
    consumer.bazel("build", "//scorer:score")
    build = consumer.bazel("build", ARM, QUICK, "--show_result=9", "//scorer:all")
    assert "//scorer:scorer_test was skipped" in build.stderr
    assert {action.mnemonic for action in build.exports()} == {"IngotCompile", "IngotPack"}
    assert float(emulate(consumer, "scorer/score")) == SCORE
    binary = consumer.output("scorer/score")
    segments = subprocess.check_output(["readelf", "--segments", "--wide", binary], text=True)
    alignments = {line.split()[-1] for line in segments.splitlines() if " LOAD " in line}
    assert alignments == {hex(65536)}


@pytest.mark.rebuilds
def test_a_platform_of_the_users_takes_the_toolchain_that_they_choose(consumer: Workspace) -> None:
    consumer.write("boards/BUILD.bazel", PLATFORMS)
    board = "--platforms=//boards:aarch64"
    without = consumer.attempt("build", "--nobuild", board, "//scorer")
    assert without.status != 0 and "CC toolchain" in without.stderr
    consumer.bazel("build", board, PINNED_CLANG, QUICK, "//scorer:score")
    assert float(emulate(consumer, "scorer/score")) == SCORE


def test_an_unsupported_platform_is_told_which_are_supported(consumer: Workspace) -> None:
    consumer.write("boards/BUILD.bazel", PLATFORMS)
    # With no C++ toolchain for the platform, Bazel would refuse a cc_binary first.
    for arguments in (["//scorer"], [PINNED_CLANG, "//scorer:score"]):
        build = consumer.attempt("build", "--nobuild", "--platforms=//boards:riscv64", *arguments)
        assert build.status != 0 and "only for Linux on x86_64 or aarch64" in build.stderr


def test_a_fallback_is_refused(consumer: Workspace) -> None:
    consumer.declare("falls_back", "", fallback="libtorch")
    build = consumer.attempt("build", "--nobuild", ARM, "//falls_back:model")
    assert build.status != 0 and "which Ingot has only for x86_64" in build.stderr
