"""examples/train, and the Python examples of docs/training.md."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import torch
from safetensors.torch import load_file

from examples.train.smoother import Smoother
from tests.operators import runners

BINARY = Path("examples/train/train")


def test_the_binary_is_static_and_pytorch_reads_what_it_learned(tmp_path):
    assert b"ld-linux" not in BINARY.read_bytes()[:4096]
    subprocess.run([BINARY, tmp_path / "weights.safetensors"], check=True)
    model = Smoother()
    torch.manual_seed(0)
    clean = torch.sin(0.2 * torch.arange(300)[:, None, None] + 3 * torch.randn(64, 1))
    noisy = clean + 0.5 * torch.randn_like(clean)
    model.load_state_dict(load_file(tmp_path / "weights.safetensors"))
    # Passing the input through would give 0.25.
    assert model(noisy, clean) < 0.1


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", Path("docs/training.md").read_text(), re.DOTALL)


def test_the_manual_runs(tmp_path, monkeypatch):
    for name, value in runners.command_environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("INGOT_COMMAND", os.path.abspath(os.environ["INGOT"]))
    monkeypatch.setenv("INGOT_BUILD_CPU", "baseline")
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    loop, compiled = blocks("python")
    exec(loop, {})
    exec(compiled, {})


def test_the_manual_quotes_the_binary():
    (step,) = blocks("cpp")
    assert textwrap.indent(step, "    ") in Path("examples/train/train.cc").read_text()
