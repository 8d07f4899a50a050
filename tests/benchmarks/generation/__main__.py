"""Times a token in a small and a large cache, and a chat program's first token."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

import ingot

from ..commands import INGOT, ROOT, build_ingot
from ..machine import describe_machine
from ..tables import print_table

THREADS, ROUNDS, POSITION, TOKENS = 2, 41, 100, 16
CHATS = {"f32": "examples/chat:chat", "int4": "tests/benchmarks/generation:chat"}


def build_decoder(name: str, folder: Path) -> Any:
    command = [INGOT, "build", f"--src={Path(__file__).with_name('static_cache.py')}"]
    command += [f"--model=static_cache:{name}", "--entry=forward(ids: i64[1, T] in 0..999)"]
    subprocess.run([*command, "--dim=T=1..128", f"--output={folder / name}"], check=True)
    return ingot.load(folder / name, threads=THREADS)


def time_token(program: Any) -> float:
    """The median of the tokens around the position."""
    program.reset_state()
    program(torch.arange(POSITION - TOKENS // 2)[None])
    token, times = torch.tensor([[7]]), []
    for _ in range(TOKENS):
        start = time.perf_counter()
        program(token)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_cache_table() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        programs = [build_decoder(name, Path(scratch)) for name in ("small", "large")]
    rounds = [[time_token(program) for program in programs] for _ in range(ROUNDS)]
    cells = [f"{statistics.median(times) * 1e6:.0f}" for times in zip(*rounds, strict=True)]
    ratio = statistics.median(large / small for small, large in rounds)
    headings = ["StaticCache, µs", "Room for 256", "Room for 8,192", "Ratio"]
    print_table(headings, {f"Token {POSITION}": [*cells, f"{ratio:.2f}"]})


def time_first_token(binary: str) -> float:
    start = time.perf_counter()
    with subprocess.Popen([binary, "What is 2 + 2?"], stdout=subprocess.PIPE) as process:
        if not process.stdout or not process.stdout.read(1):
            raise SystemExit(f"{binary} gave no answer")
        seconds = time.perf_counter() - start
        process.kill()
    return seconds


def print_start_table() -> None:
    subprocess.run(["tools/bazel", "build", *(f"//{each}" for each in CHATS.values())], check=True)
    rows = {}
    for form, target in CHATS.items():
        binary = f"bazel-bin/{target.replace(':', '/')}"
        seconds = statistics.median(time_first_token(binary) for _ in range(ROUNDS))
        rows[form] = [f"{os.path.getsize(binary) / 1e6:.0f}", f"{seconds:.3f}"]
    print_table(["SmolLM2-135M-Instruct", "Binary, MB", "From start to first token, s"], rows)


def main() -> None:
    os.chdir(ROOT)
    build_ingot()
    print(describe_machine(THREADS, False), flush=True)
    print_cache_table()
    print_start_table()


if __name__ == "__main__":
    main()
