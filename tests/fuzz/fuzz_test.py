"""Runs each fuzzer briefly, with a fixed seed, from real files."""

import io
import json
import os
import struct
import subprocess
from pathlib import Path

import pytest
import safetensors.torch
import torch


def ir_seeds():
    graph = json.loads(Path("tests/runtime/_ingot/stateful/graph.ir").read_text())
    return [graph["ir"].encode(), Path("tests/fuzz/nested.ir").read_bytes()]


def program_seeds():
    seeds = []
    for path in ("tests/runtime/stateful.ingot", "examples/hello/classifier.ingot"):
        file = Path(path).read_bytes()
        tag, _, offset, size = struct.unpack_from("<4sIQQ", file, 24)
        assert tag == b"META"
        seeds += [file[: offset + size], file[offset : offset + size]]
    return seeds


def weights_seeds():
    base = torch.arange(12.0).reshape(3, 4)
    tensors = {"a": base, "é": torch.ones(2, dtype=torch.int16), "none": torch.ones(0, 2)}
    seeds = [safetensors.torch.save(tensors, {"format": "pt"})]
    views = {"view": base[1:, ::2], "parameter": torch.nn.Parameter(base)}
    for content, protocol in [(tensors, 2), ({"model": views, "epoch": [1, 2.0, None]}, 4)]:
        file = io.BytesIO()
        torch.save(content, file, pickle_protocol=protocol)
        seeds.append(file.getvalue())
    return seeds


@pytest.mark.parametrize(
    ("name", "seeds", "runs"),
    [
        ("ir", ir_seeds, 10_000),
        ("program", program_seeds, 10_000),
        ("weights", weights_seeds, 50_000),
    ],
)
def test_finds_nothing(name, seeds, runs, tmp_path):
    for number, seed in enumerate(seeds()):
        (tmp_path / str(number)).write_bytes(seed)
    seconds = os.environ.get("FUZZ_SECONDS")
    limit = [f"-max_total_time={seconds}"] if seconds else [f"-runs={runs}", "-seed=1"]
    findings = os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR", tmp_path)
    result = subprocess.run(
        [
            f"tests/fuzz/{name}_fuzzer",
            *limit,
            "-timeout=20",
            f"-artifact_prefix={findings}/",
            tmp_path,
        ],
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, result.stderr[-6000:]
    assert "DONE" in result.stderr
