"""--platforms, in another workspace."""

import subprocess

from workspace import ROOT, Workspace

ARM = "--platforms=@rules_ingot//rules/platforms:linux_aarch64"
# Optimising the runtime would take most of the time, and //tests/arm does that.
QUICK = "--per_file_copt=runtime/.*@-O0"
PLATFORMS = """
[platform(
    name = cpu,
    constraint_values = ["@platforms//cpu:" + cpu, "@platforms//os:linux"],
) for cpu in ("aarch64", "riscv64")]
"""


def test_a_binary_for_arm_needs_no_second_capture(consumer: Workspace) -> None:
    consumer.bazel("build", "//scorer:score")
    x86 = subprocess.check_output([consumer.output("scorer/score")])
    build = consumer.bazel("build", ARM, QUICK, "//scorer:score")
    assert {action.mnemonic for action in build.exports()} == {"IngotCompile", "IngotPack"}
    binary = consumer.output("scorer/score")
    command = [ROOT / "tools/emulate-arm", binary]
    assert subprocess.check_output(command, env=consumer.env) == x86
    segments = subprocess.check_output(["readelf", "--segments", "--wide", binary], text=True)
    alignments = {line.split()[-1] for line in segments.splitlines() if " LOAD " in line}
    assert alignments == {hex(65536)}


def test_a_platform_of_the_users_takes_the_toolchain_that_they_choose(consumer: Workspace) -> None:
    consumer.write("boards/BUILD.bazel", PLATFORMS)
    query = "--platforms=//boards:aarch64", "mnemonic('CppCompile|IngotCompile', //scorer:all)"
    without = consumer.attempt("build", "--nobuild", query[0], "//scorer")
    assert without.status != 0 and "cpp:toolchain_type" in without.stderr
    chosen = "--extra_toolchains=@rules_ingot//third_party/clang:aarch64_toolchain"
    actions = consumer.bazel("aquery", chosen, "--include_param_files", *query).stdout
    assert "aarch64_driver" in actions and "--target" in actions


def test_an_unsupported_platform_is_told_which_are_supported(consumer: Workspace) -> None:
    consumer.write("boards/BUILD.bazel", PLATFORMS)
    for target in ("//scorer", "//scorer:score"):
        build = consumer.attempt("build", "--nobuild", "--platforms=//boards:riscv64", target)
        assert build.status != 0 and "only for Linux on x86_64 or aarch64" in build.stderr
