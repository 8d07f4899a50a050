"""The compile action of the `encoder` workload, with a cold and a warm cache. Prints the figures.

It fails on different bytes or a warning, never on a speed.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest

WARM_RUNS = 21


def capture_encoder(folder: Path) -> Path:
    model = ["--src=tests/benchmarks/workloads.py", "--import-root=tests/benchmarks"]
    model += ["--model=workloads:Encoder", "--entry=forward(ids: i64[B, L], mask: i64[B, L])"]
    model += ["--dim=B=1..256", "--dim=L=1..512", "--external-weights"]
    outputs = [f"--out-{name}={folder / name}" for name in ("graph", "weights", "source-map")]
    subprocess.run([sys.executable, "compiler/capture/main.py", *model, *outputs], check=True)
    return folder / "graph"


def test_encoder(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    command = [os.environ["INGOT_COMPILE"], "--graph", capture_encoder(tmp_path)]
    command += ["--cache", tmp_path / "kernels", "--remote-cache", "none"]
    results = set()

    def seconds() -> float:
        start = time.perf_counter()
        done = subprocess.run([*command, "--out-code", tmp_path / "code"], capture_output=True)
        elapsed = time.perf_counter() - start
        assert (done.returncode, done.stderr) == (0, b"")
        results.add((tmp_path / "code").read_bytes())
        return elapsed

    cold = seconds()
    warm = statistics.median(seconds() for _ in range(WARM_RUNS))
    assert len(results) == 1
    with capsys.disabled():
        print(f"\nencoder: cold {cold:.2f} s, warm {warm * 1000:.0f} ms")
