"""Capture's test models, again in the oldest and the newest Python that capture is for."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("python", ["python312", "python314_with_pytorch"])
def test_the_models_are_captured(python, request, tmp_path):
    command = [request.getfixturevalue(python), "-B", "-m", "tests.operators.launched", "pytest"]
    command += ["-q", "-p", "no:cacheprovider", "-p", "tools.pytest_seed", "--tb=short"]
    command += ["--import-mode=importlib", f"--basetemp={tmp_path}", "tests/capture/models_test.py"]
    variables = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT}/runtime/python"}
    subprocess.run(command, check=True, cwd=ROOT, env=variables)
