"""The names under which profilers and compute-sanitizer show kernels."""

import json
import os
import re
import subprocess
from pathlib import Path

import torch

import ingot
from tests.operators.runners import capture_call

from .building import build, sources


def symbols(program):
    return [name.decode() for name in re.findall(rb"\.entry (\w+)\(", program.read_bytes())]


def test_each_kernel_has_a_symbol_of_its_own(tmp_path):
    # Small maps would share a kernel.
    def model(x, y):
        return x.exp(), y.exp(), x[:8, :8] @ x[:8, :8]

    program = build(capture_call(model, torch.zeros(1024, 512), torch.zeros(3)), tmp_path)
    found, dumped = symbols(program), sources(tmp_path)
    names = [symbol.rpartition("_")[0] for symbol in found]
    assert sorted(names) == ["exp", "exp", "matmul_tiny_copy"]
    assert len(set(found)) == len(dumped) == 3
    for symbol, (file, source) in zip(found, dumped.items(), strict=True):
        assert symbol.startswith(file.partition("_")[2])
        assert f" {symbol}(" in source


def test_equal_source_is_one_kernel_and_one_cache_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_TEST_CACHE", str(tmp_path / "cache"))

    def built(model, *inputs):
        program = build(capture_call(model, *inputs), tmp_path)
        command = [os.environ["INGOT"], "cache", "stats", "--json", "--cache", tmp_path / "cache"]
        return symbols(program), json.loads(subprocess.check_output(command))["compiled"]

    x, y, z = torch.zeros(3, 2**19)
    both, compiled = built(lambda x, y: (x.tanh(), y.exp()), x, y)
    # Another program, in which `exp` has another place and runs twice.
    again, compiled_after = built(lambda x, y, z: (x.exp(), y.exp(), z.tanh()), x, y, z)
    assert len(both) == 2
    assert again == both[::-1]
    assert compiled_after == compiled


def test_a_file_from_before_kernels_had_symbols_runs():
    """Commit cefbee4 wrote it from this model, for compute_80 and with B from 1 to 16."""
    torch.manual_seed(0)
    eager = torch.nn.Sequential(torch.nn.Linear(5, 3), torch.nn.Softmax(1))
    path = Path(__file__).parent / "testdata/version_1.ingot"
    assert symbols(path) == ["ingot_kernel"] * 2
    for device in ("cuda", "cpu"):
        program = ingot.load(path, device=device)
        for batch in (1, 16, 16):
            x = torch.randn(batch, 5)
            torch.testing.assert_close(program(x), eager(x).detach())
