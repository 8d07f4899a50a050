"""Times cold builds with and without the comparison with eager."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from .cases import CASES
from .commands import ROOT, manage_cache
from .contenders import Job, ingot_build_command, write_reference
from .tables import print_table

DEFAULT_CASES = [
    "stacked_rnn",
    "inplace_rnn",
    "gated_rnn",
    "encoder",
    "convnet",
    "mlp",
    "minilm_128",
    "distilgpt2",
]


def time_cold_build(job: Job, *flags: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        cache, start = Path(scratch) / "kernels", time.perf_counter()
        subprocess.run([*ingot_build_command(job, cache), *flags], check=True, cwd=ROOT)
        seconds = time.perf_counter() - start
        manage_cache("stop", cache)
    return seconds


def measure(job: Job, rounds: int) -> list[str]:
    write_reference(job)
    pairs = [(time_cold_build(job, "--no-verify"), time_cold_build(job)) for _ in range(rounds)]
    plain, verified = map(statistics.median, zip(*pairs, strict=True))
    return [f"{plain:.1f}", f"{verified:.1f}", f"{verified / plain - 1:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="verification", description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES, help=f"default: {DEFAULT_CASES}")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = {
            name: measure(Job(name, Path(scratch) / name, threads=2), arguments.rounds)
            for name in arguments.cases or DEFAULT_CASES
        }
    print_table(["Cold build", "`--no-verify`, s", "Verified, s", "Added"], rows)


if __name__ == "__main__":
    main()
