"""Times each family of operators alone, beside eager."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from functools import partial

import torch

import ingot

from ..commands import INGOT, ROOT, build_ingot
from ..machine import describe_machine
from ..rounds import time_block
from ..tables import print_table
from ..worker import check
from .families import FAMILIES

# Lets the other's threads stop spinning.
PAUSE_SECONDS = 0.05


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="operators", description=__doc__)
    parser.add_argument("families", nargs="*", choices=FAMILIES, help="default: all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def build(names: list[str], path: str) -> None:
    command = [INGOT, "build", "--src=tests/benchmarks/operators/families.py", "--dim=B=1..8192"]
    command += ["--model=tests.benchmarks.operators.families:Operators", f"--output={path}"]
    entries = [f"--entry={FAMILIES[name].entry(name)}" for name in names]
    subprocess.run([*command, *entries, "--no-verify"], check=True)


def main() -> None:
    arguments = parse_arguments()
    names = arguments.families or list(FAMILIES)
    os.chdir(ROOT)
    build_ingot()
    torch.set_num_threads(arguments.threads)
    print(describe_machine(arguments.threads, avx2=False), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        build(names, path := f"{folder}/program.ingot")
        program = ingot.load(path, threads=arguments.threads)
    rows = {}
    for name in names:
        family = FAMILIES[name]
        calls = [partial(run, *family.inputs()) for run in (getattr(program, name), family.run)]
        if not family.is_random:
            check(calls[0](), {"0": calls[1]()})
        blocks: list[list[float]] = [[], []]
        for _ in range(arguments.rounds):
            for call, seconds in zip(calls, blocks, strict=True):
                time.sleep(PAUSE_SECONDS)
                seconds.append(time_block(call))
        ours, eager = map(statistics.median, blocks)
        rows[name] = [f"{ours * 1e3:.3g}", f"{eager * 1e3:.3g}", f"{eager / ours:.2f}"]
    slowest_first = dict(sorted(rows.items(), key=lambda row: float(row[1][-1])))
    print_table(["Run, ms", "Ingot", "Eager", "× eager"], slowest_first)


if __name__ == "__main__":
    main()
