"""The tests of the `ingot` package, again in each older Python."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NAMES = ["stopping", "submodules", "arrays", "calls", "docs", "numpy_program", "state", "weights"]
TESTS = [f"tests/runtime/{name}_test.py" for name in NAMES]


@pytest.mark.parametrize("python", ["python310", "python312"])
def test_the_package_works(python, request, tmp_path):
    build = [ROOT / "tools/bazel", "build", "//tests/runtime:python_test"]
    subprocess.run(build, check=True, cwd=ROOT)
    runfiles = ROOT / "bazel-bin/tests/runtime/python_test.sh.runfiles/_main"
    command = [request.getfixturevalue(python), "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command += ["--rootdir=.", "--import-mode=importlib", f"--basetemp={tmp_path}", *TESTS]
    variables = os.environ | {"PYTHONPATH": f"{runfiles}:{runfiles}/runtime/python"}
    subprocess.run(command, check=True, cwd=runfiles, env=variables)
