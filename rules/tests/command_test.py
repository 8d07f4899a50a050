"""The `ingot` command as Bazel runs it: with nothing but its runfiles."""

import json
import subprocess
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file


def run(launcher, *arguments, folder):
    variables = {"BUILD_WORKING_DIRECTORY": str(folder), "PATH": "/usr/bin:/bin"}
    return subprocess.check_output([launcher, *arguments], env=variables, text=True)


def test_run_finds_libtorch_and_the_users_files(tmp_path):
    x = torch.tensor([[2.0, 1.0], [1.0, 3.0]])
    save_file({"x": x}, tmp_path / "in put")
    program = Path("rules/tests/inverse.ingot").absolute()
    run("rules/ingot", "run", program, "--inputs", "in put", "--outputs", "out", folder=tmp_path)
    torch.testing.assert_close(load_file(tmp_path / "out")["output_0"], torch.linalg.inv(x))


def test_cache_commands_find_their_program(tmp_path):
    assert "stats" in run("rules/ingot", "cache", "--help", folder=tmp_path)


def test_bench_runs_a_program_that_falls_back(tmp_path):
    save_file({"x": torch.eye(2)}, tmp_path / "x")
    flags = ["--inputs", "x", "--seconds", "0", "--json"]
    assert (
        json.loads(run("rules/tests/inverse.bench", *flags, folder=tmp_path))["entry"] == "forward"
    )
