"""The first example of docs/cuda.md, with the emulator for a GPU."""

import os
import subprocess
import sys
from pathlib import Path

from tests.manual.examples_test import BLOCK, empty_folder, run_console  # noqa: F401

PAGE = Path("docs/cuda.md").read_text()
EMULATOR = os.path.abspath("tests/gpu/emulator")
TOOLKIT = os.path.abspath(os.environ["INGOT_CUDA_ENV"])


def test_a_model_is_built_and_run(empty_folder, monkeypatch):  # noqa: F811
    (name, _, model), (_, _, build), (_, _, call) = BLOCK.findall(PAGE)[:3]
    monkeypatch.setenv("INGOT_CUDA_ENV", TOOLKIT)
    monkeypatch.setenv("INGOT_BUILD_CPU", "baseline")  # No CPU code runs here.
    Path(name).write_text(model)
    run_console(f"$ {build}")
    monkeypatch.setenv("LD_LIBRARY_PATH", EMULATOR)
    monkeypatch.setenv("INGOT_EMULATOR_LOG", "driver.log")
    printed = subprocess.check_output([sys.executable, "-c", call], text=True)
    assert f"# Prints {printed.strip()}." in call
    assert "cuLaunchKernel" in Path("driver.log").read_text()
