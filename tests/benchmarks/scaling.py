"""Prints how the cost of a build grows. docs/performance.md has the method."""

import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import save_file

from .commands import INGOT, ROOT, build_ingot, manage_cache
from .tables import print_table
from .workloads import WORKLOADS

RNN = "forward(x: f32[B, T, 64])"
TOKENS = "forward(ids: i64[B, T], mask: i64[B, T])"


@dataclass(frozen=True)
class Build:
    seconds: float
    peak_megabytes: float  # Of its largest process.
    megabytes: float
    kernels: int
    compiled: int


def build(
    folder: Path, model: str, entry: str, steps: int = 128, cold: bool = True, weights: str = ""
) -> Build:
    cache, program, report = (folder / name for name in ("cache", "program.ingot", "report.json"))
    if cold:
        manage_cache("clear", cache)
    command = [INGOT, "build", f"--model=tests.benchmarks.scaling_models:{model}"]
    command += [f"--src=tests/benchmarks/{name}.py" for name in ("scaling_models", "workloads")]
    command += [f"--entry={entry}", "--dim=B=1..256", "--no-verify"]
    command += [f"--dim=T=1..{steps}"] if "T" in entry else []
    command += [f"--cache={cache}", f"--output={program}", f"--report={report}"]
    command += [f"--weights={weights}"] if weights else []
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{model} did not build")
    counts = json.loads(report.read_text())["kernels"]
    size = program.stat().st_size / 1e6
    return Build(seconds, usage.ru_maxrss / 1e3, size, counts["total"], counts["compiled"])


def save_mlp(width: int, path: str) -> None:
    save_file(WORKLOADS["mlp"][0](width=width).state_dict(), path)


def build_on_meta(folder: Path, width: int) -> Build:
    weights = str(folder / "weights")
    # In another process, since a child starts with its parent's peak memory.
    saving = multiprocessing.get_context("fork").Process(target=save_mlp, args=(width, weights))
    saving.start()
    saving.join()
    return build(folder, f"meta_mlp_{width}", f"forward(input: f32[B, {width}])", weights=weights)


def seconds_to_relink() -> float:
    """From a new weights file for `encoder` to a linked binary, with a warm Bazel server."""
    weights = Path("tests/benchmarks/relink/weights.safetensors")
    times = []
    for _ in range(4):
        # Weights that no cache has seen.
        save_file(WORKLOADS["encoder"][0](seed=time.time_ns()).state_dict(), weights)
        start = time.perf_counter()
        command = ["tools/bazel", "build", "//tests/benchmarks/relink", "--disk_cache="]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    weights.unlink()
    # The first build also compiles.
    return statistics.median(times[1:])


def main() -> None:
    os.chdir(ROOT)
    build_ingot()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        builds = {
            "stacked_rnn, 1 layer": build(folder, "stacked_rnn_1", RNN),
            "then 32 layers, same cache": build(folder, "stacked_rnn_32", RNN, cold=False),
            "stacked_rnn, T up to 128": build(folder, "stacked_rnn_4", RNN),
            "stacked_rnn, T up to 4096": build(folder, "stacked_rnn_4", RNN, 4096),
            **{f"encoder, {n} layers": build(folder, f"encoder_{n}", TOKENS) for n in (6, 60)},
            **{
                f"mlp, width {n}": build(folder, f"wide_mlp_{n}", f"forward(input: f32[B, {n}])")
                for n in (2560, 8192)
            },
            "mlp, width 11200, on the meta device": build_on_meta(folder, 11200),
            **{
                f"a chain of {n:,} nodes": build(folder, f"chain_{n}", "forward(x: f32[B, 32])")
                for n in (10_000, 100_000)
            },
            **{
                f"{n} branches on values": build(folder, f"branches_{n}", "forward(x: f32[B, 32])")
                for n in (1, 20, 200)
            },
        }
        manage_cache("stop", folder / "cache")
    rows = {
        name: [
            f"{b.seconds:.1f}",
            f"{b.megabytes:.0f}",
            f"{b.peak_megabytes:.0f}",
            f"{b.compiled} of {b.kernels}",
        ]
        for name, b in builds.items()
    }
    print_table(["Build", "Seconds", "Program, MB", "Peak memory, MB", "Kernels compiled"], rows)
    print(flush=True)
    print(f"New weights to a relinked encoder: {seconds_to_relink():.2f} s")


if __name__ == "__main__":
    main()
