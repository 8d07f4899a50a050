"""Runs OpInfo's samples, prints the wrong ones, and can rewrite the table in docs/operators.md.

Usage: tools/bazel run //tests/operators:all_samples -- [--help]
"""

import argparse
import collections
import gc
import multiprocessing
import multiprocessing.connection
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

import torch

from compiler.capture.ir.nodes import DTYPE_NAMES

from . import runners
from .journal import Journal
from .samples import dtypes_of, operators, samples_of
from .sweep import Verdict, mistakes_in, sweep
from .table import write_table

DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=".*", help="a pattern for operators' names")
    parser.add_argument("--types", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--most", type=int, help="samples for each operator and type")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dynamic", action="store_true", help="make one size a dimension")
    parser.add_argument("--interpret", action="store_true", help="leave the compiler out")
    parser.add_argument("--cpu", help="the CPU variant; by default the best")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=os.process_cpu_count())
    parser.add_argument("--journal", help="keeps results; a rerun skips what it holds as right")
    parser.add_argument("--write", action="store_true", help="rewrite the table")
    return parser.parse_args()


def judge_operator(name, types, options, journal):
    samples = [s for t in types for s in samples_of(name, DTYPES[t], options.most, options.seed)]
    targets = {"cpu": options.cpu, "device": options.device}
    outcomes = list(sweep(samples, options.dynamic, not options.interpret, **targets))
    for dtype in types:
        own = [outcome for outcome in outcomes if outcome.sample.dtype == DTYPES[dtype]]
        journal.add(name, dtype, collections.Counter(o.verdict for o in own), mistakes_in(own))


def judge_all(pairs, options, journal):
    """Each operator gets a process of its own, so that a crash is one more wrong result."""
    done = journal.settled()
    waiting, running = {}, {}
    for name, dtype in pairs:
        if (name, dtype) not in done:
            waiting.setdefault(name, []).append(dtype)
    # What the first capture imports, the processes then share.
    list(sweep(samples_of("nn.functional.layer_norm", torch.float32, most=1), compile=False))
    gc.freeze()
    while waiting or running:
        while waiting and len(running) < options.jobs:
            name = next(iter(waiting))
            types = waiting.pop(name)
            process = multiprocessing.get_context("fork").Process(
                target=judge_operator, args=(name, types, options, journal)
            )
            process.start()
            running[process.sentinel] = process, name, types
        for sentinel in multiprocessing.connection.wait(running):
            process, name, types = running.pop(sentinel)
            process.join()
            for dtype in types if process.exitcode else ():
                crash = f"{name} {dtype}: the process ended with {process.exitcode}"
                journal.add(name, dtype, {Verdict.WRONG: 1}, [crash])


def method_of(options, limited):
    """`limited` names the operators of which some type had only `--most` samples."""
    names = ", ".join(f"`{name}`" for name in limited) if len(limited) < 10 else "each operator"
    which = f"all but those past {options.most} in some types of {names}" if limited else "all"
    how = "the reference interpreter of the IR" if options.interpret else "the compiler"
    return f"{which}, in {' '.join(options.types)}, through {how}"


def main():
    options = parse_arguments()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    names = [name for name in sorted(operators()) if re.fullmatch(options.only, name)]
    pairs = [(n, t) for n in names for t in options.types if DTYPES[t] in dtypes_of(n)]
    if not pairs:
        sys.exit(f"no operator matches {options.only!r} in these types")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("TEST_TMPDIR", scratch)
        start = Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
        mode = [options.device, options.cpu, options.seed, options.dynamic, options.interpret]
        journal = Journal(start / (options.journal or Path(scratch, "journal")), options.most, mode)
        judge_all(pairs, options, journal)
        runners.run_tool("INGOT", "cache", "stop", "--cache", runners.kernel_cache())
        lines, counts = journal.lines(), journal.counts(pairs)
    for pair in pairs:
        for mistake in lines[pair]["mistakes"]:
            print(mistake)
    total = sum(counts.values(), collections.Counter())
    print(", ".join(f"{total[verdict]} {verdict.value}" for verdict in Verdict))
    if options.write:
        page = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", ".")) / "docs/operators.md"
        limited = sorted({pair[0] for pair in pairs if lines[pair]["most"]})
        write_table(page, counts, method_of(options, limited))
    return int(total[Verdict.WRONG] > 0)


if __name__ == "__main__":
    sys.exit(main())
