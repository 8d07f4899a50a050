"""Runs Ingot beside its peers, and prints ratios. docs/performance.md has the method."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from .avx2_only import limit_contenders
from .cases import CASES, WORKLOAD_CASES
from .commands import ROOT, build_ingot
from .contenders import CONTENDERS, Job, write_reference
from .machine import describe_machine
from .peers import peers_python
from .rounds import Contender, reply_of, speedup
from .tables import print_table

COMPARED = [name for name in CONTENDERS if name != "ingot-built"]


def start(name: str, job: Job, stack: ExitStack) -> Contender | None:
    python = peers_python(avx2=False) if name in ("ort", "openvino") else sys.executable
    command = [str(python), "-m", "tests.benchmarks.worker", name, job.name, str(job.folder)]
    log = job.folder / f"{name}.log"
    with log.open("w") as errors:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [*command, str(job.threads)], stdin=pipe, stdout=pipe, stderr=errors, text=True
        )
    stack.enter_context(process)
    if (build_seconds := reply_of(process)) is not None:
        return Contender(process, build_seconds)
    if name.startswith("ingot"):
        raise SystemExit(f"ingot failed on {job.name}:\n{log.read_text()}")
    errors_named = [line for line in log.read_text().splitlines() if "Error" in line]
    print(f"{name} cannot run {job.name}: {''.join(errors_named[-1:])[:200]}", file=sys.stderr)
    return None


def measure(job: Job, names: list[str], rounds: int) -> dict[str, Contender]:
    with ExitStack() as stack:
        started = {name: ready for name in names if (ready := start(name, job, stack))}
        for _ in range(rounds):
            for name, contender in started.items():
                if not contender.take_turn():
                    raise SystemExit((job.folder / f"{name}.log").read_text())
    return started


def run_row(results: dict[str, Contender]) -> list[str]:
    cells = [f"{results[n].latency * 1e3:.4g}" if n in results else "" for n in COMPARED]
    for prefixes in ("ingot-", "eager", "aoti", ("eager", "aoti", "ort", "openvino")):
        peers = [peer for name, peer in results.items() if name.startswith(prefixes)]
        cells.append(speedup(results["ingot"], peers))
    return cells


def build_row(results: dict[str, Contender]) -> list[str]:
    ours = [results["ingot"].build_seconds[kind] for kind in ("cold", "warm")]
    builds = [peer.build_seconds for name, peer in results.items() if name.startswith("aoti")]
    cells = [f"{seconds:.1f}" for seconds in ours]
    if not builds or not all(builds):
        return [*cells, "", "", ""]
    theirs = min(build["cold"] for build in builds)
    return [*cells, f"{theirs:.1f}", *(f"{theirs / seconds:.1f}" for seconds in ours)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    peers = [name for name in COMPARED if name != "ingot"]
    parser.add_argument("cases", nargs="*", choices=[*CASES, "all"], help="default: the workloads")
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--avx2", action="store_true", help="hide AVX-512 from every contender")
    parser.add_argument("--keep", type=Path, help="keep the peers' builds here, and reuse them")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    names = list(CASES) if "all" in arguments.cases else arguments.cases or list(WORKLOAD_CASES)
    os.chdir(ROOT)
    if arguments.avx2:
        limit_contenders()
    build_ingot()
    print(describe_machine(arguments.threads, arguments.avx2), flush=True)
    runs, builds = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)) / ("avx2" if arguments.avx2 else "native")
        for name in names:
            job = Job(name, folder / name, arguments.threads)
            write_reference(job)
            results = measure(job, ["ingot", *arguments.peers], arguments.rounds)
            runs[name], builds[name] = run_row(results), build_row(results)
            print(name, *runs[name], *builds[name], sep=" | ", file=sys.stderr)
    ratios = ["× 1 thread", "× eager", "× AOTInductor", "× fastest peer"]
    print_table(["Run, ms", *COMPARED, *ratios], runs)
    print_table(["Build, s", "cold", "warm cache", "AOTInductor", "× cold", "× warm"], builds)


if __name__ == "__main__":
    main()
