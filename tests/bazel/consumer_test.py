"""The rules as a user meets them: in another workspace, with the system's compiler."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from workspace import Workspace

# 2 * relu([1, 10, 100] . [1, 2, 3] + 0.5)
SCORE = "643\n"


def assert_programs_work(workspace: Workspace) -> None:
    probabilities = [
        float(line) for line in workspace.bazel("run", "//examples/hello").stdout.split()
    ]
    assert len(probabilities) == 3
    assert sum(probabilities) == pytest.approx(1, abs=1e-5)
    assert workspace.bazel("run", "//scorer:score").stdout == SCORE
    assert "2 tests pass" in workspace.bazel("test", "//examples/hello:all", "//scorer:all").stdout


def test_module_bazel(consumer: Workspace) -> None:
    assert_programs_work(consumer)


def test_workspace_file(new_workspace: Callable[..., Workspace]) -> None:
    workspace = new_workspace("legacy")
    for name in ("MODULE.bazel", "WORKSPACE.bzlmod"):
        (workspace.folder / name).unlink()
    workspace.flags.append("--noenable_bzlmod")
    assert_programs_work(workspace)


def test_our_clang_builds_only_our_tools(consumer: Workspace) -> None:
    def compilers(package: str) -> set[str]:
        return {
            Path(action.program).name
            for action in consumer.first_build.actions
            if action.mnemonic == "CppCompile" and package in action.label
        }

    assert compilers("//tools/cli:") == {"driver"}
    assert len(compilers("//examples/hello:")) == 1
    assert "driver" not in compilers("//examples/hello:")
    assert compilers("//examples/hello:") <= compilers("//runtime:")


def test_our_tools_hold_no_absolute_path(consumer: Workspace) -> None:
    tools = [
        path
        for pattern in ("tools/cli/ingot", "tools/cli/ingot_compile", "cache/ingot_cache")
        for path in consumer.folder.glob(f"bazel-out/*-ST-*/bin/external/*/{pattern}")
    ]
    assert len(tools) == 3
    for tool in tools:
        assert "PATH" not in subprocess.check_output(["readelf", "--dynamic", tool], text=True)
        assert b"/envs/" not in tool.read_bytes()
        assert bytes(consumer.folder.parent) not in tool.read_bytes()


def test_cuda_is_needed_only_with_cuda_archs(consumer: Workspace) -> None:
    def needs_cuda(target: str) -> bool:
        return "ingot_cuda" in consumer.bazel("cquery", f"deps({target})").stdout

    assert needs_cuda("//examples/hello")
    assert not needs_cuda("//scorer:scorer_test")


def test_models_of_one_name_do_not_collide(consumer: Workspace) -> None:
    for package, factor in (("twice", 2), ("thrice", 3)):
        consumer.write(f"{package}/model.py", f"def build():\n    return lambda x: {factor} * x\n")
        consumer.write(
            f"{package}/call.cc",
            f'#include "{package}/model.h"\n'
            f"float {package}(float x) {{\n"
            "  return ingot::models::Model::Load()->forward({&x, {1}}).value()[0];\n"
            "}\n",
        )
        consumer.write(
            f"{package}/BUILD.bazel",
            'load("@rules_ingot//rules:defs.bzl", "torch_export")\n'
            'torch_export(name = "model", srcs = ["model.py"], model = "model:build",\n'
            '             entries = ["forward(x: f32[1])"])\n'
            f'cc_library(name = "{package}", srcs = ["call.cc"], deps = [":model"],\n'
            '           visibility = ["//both:__pkg__"])\n',
        )
    consumer.write(
        "both/both.cc",
        "#include <cstdio>\n"
        "float twice(float), thrice(float);\n"
        'int main() { std::printf("%g %g", twice(5), thrice(5)); }\n',
    )
    consumer.write(
        "both/BUILD.bazel",
        'cc_binary(name = "both", srcs = ["both.cc"], deps = ["//thrice", "//twice"])\n',
    )
    assert consumer.bazel("run", "//both").stdout == "10 15"
