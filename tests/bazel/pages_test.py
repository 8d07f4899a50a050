"""The examples of the pages on set-up, the rules and Arm, in another workspace."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from workspace import QUICK, ROOT, Workspace, example

# The user's own Python toolchain, which has NumPy.
TOOLCHAIN = f"""
load("@rules_python//python:defs.bzl", "py_runtime", "py_runtime_pair")
py_runtime(name = "runtime", interpreter_path = "{sys.executable}", python_version = "PY3")
py_runtime_pair(name = "pair", py3_runtime = ":runtime")
TYPE = "@bazel_tools//tools/python:toolchain_type"
toolchain(name = "python", toolchain = ":pair", toolchain_type = TYPE)
"""


def run_shell(workspace: Workspace, script: str, folder: Path) -> str:
    cache = {"INGOT": str(workspace.rules), "INGOT_CACHE_DIR": str(workspace.kernel_cache)}
    command = ["sh", "-ec", script]
    return subprocess.check_output(command, cwd=folder, env=workspace.env | cache, text=True)


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.split()]


@pytest.fixture(scope="module")
def app(consumer: Workspace) -> Workspace:
    rules = [example("rules.md", rule) for rule in ("torch_parity_test(", "ingot_py_library(")]
    consumer.write("app/BUILD.bazel", "".join(rules))
    consumer.write("app/classifier.py", (ROOT / "examples/hello/classifier.py").read_text())
    hello = (ROOT / "examples/hello/hello.cc").read_text()
    consumer.write("app/serve.cc", hello.replace("examples/hello/", "app/"))
    consumer.write("app/predict.py", example("rules.md", "compiled_classifier.load()"))
    consumer.write("own_python/BUILD.bazel", TOOLCHAIN)
    return consumer


def test_python_and_cpp_binaries_give_the_same_results(app: Workspace, tmp_path: Path) -> None:
    app.bazel("build", "--extra_toolchains=//own_python:python", "//app:predict", "//app:serve")
    expected = numbers(subprocess.check_output([app.output("app/serve")], text=True))
    assert len(expected) == 3
    # A copy, with none of the links that lead back to the workspace.
    shutil.copy(app.output("app/predict"), tmp_path)
    shutil.copytree(app.output("app/predict.runfiles"), tmp_path / "predict.runfiles")
    printed = subprocess.check_output([tmp_path / "predict"], cwd="/", env=app.env, text=True)
    assert numbers(printed) == pytest.approx(expected, abs=2e-6)


def test_the_commands_for_arm(app: Workspace) -> None:
    expected = numbers(app.bazel("run", "//app:serve").stdout)
    build, emulate = example("arm.md", "--platforms").splitlines()
    app.bazel(*build.split()[1:], QUICK)
    assert numbers(run_shell(app, emulate, app.folder)) == pytest.approx(expected, abs=2e-6)
    run_shell(app, example("arm.md", "--target"), app.folder)
    assert "aarch64" in app.ingot("inspect", "classifier.ingot")


def test_the_first_commands_of_set_up(consumer: Workspace, tmp_path: Path) -> None:
    for name in ("examples", "tools"):
        (tmp_path / name).symlink_to(consumer.rules / name)
    script = example("setup.md", "tools/python -c")
    assert script.endswith(f"# Prints {run_shell(consumer, script, tmp_path)}")


def test_the_extension_module_builds_whatever_the_users_toolchain(from_source: Workspace) -> None:
    from_source.bazel("build", "@rules_ingot//runtime/python:libingot.so")
    (library,) = from_source.folder.glob("bazel-bin/external/*/runtime/python/libingot.so")
    assert "PyInit_libingot" in subprocess.check_output(["nm", "-D", library], text=True)
