"""Runs many architectures beside OpenVINO, ONNX Runtime and eager, and ranks the slow kernels."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from safetensors.torch import save_file

from ..avx2_only import limit_contenders
from ..catalog import CASES, SWEEP_BATCHES
from ..commands import INGOT, ROOT, build_ingot, manage_cache
from ..compare import measure
from ..contenders import Job, ingot_build_command, write_reference
from ..machine import describe_machine, environment
from ..rounds import speedup
from ..tables import print_table
from .architectures import ARCHITECTURES

PEERS = ("eager", "ort", "openvino")
SIMULATED_CORES = (16, 64)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="sweep", description=__doc__)
    parser.add_argument("models", nargs="*", choices=ARCHITECTURES, help="default: all")
    parser.add_argument("--batches", nargs="+", type=int, choices=SWEEP_BATCHES)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="hide AVX-512 from every contender")
    parser.add_argument("--keep", type=Path, help="keep the peers' files here, and reuse them")
    parser.add_argument("--splits", action="store_true", help="simulate more cores, with no peers")
    return parser.parse_args()


def losses(job: Job) -> list[tuple[float, str]]:
    """The share of the call that each kernel spends beyond what the machine's limits require."""
    save_file({"x": CASES[job.name].inputs()[0]}, inputs := job.folder / "inputs.safetensors")
    command = [INGOT, "bench", str(job.program), f"--inputs={inputs}", f"--threads={job.threads}"]
    kernels = json.loads(subprocess.check_output([*command, "--seconds=0.3", "--json"]))["kernels"]
    total = sum(kernel["seconds"] for kernel in kernels)
    least = [max(kernel["arithmetic_seconds"], kernel["memory_seconds"]) for kernel in kernels]
    return [
        (
            (kernel["seconds"] - seconds) / total,
            kernel["name"] + " (no limit known)" * (not seconds),
        )
        for kernel, seconds in zip(kernels, least, strict=True)
    ]


def simulated_speedups(job: Job) -> list[str]:
    (x,) = CASES[job.name].inputs()
    tensor = ["f32" if x.is_floating_point() else "i64", *map(str, x.shape)]
    command = [str(ROOT / "bazel-bin/tests/benchmarks/splits"), str(job.program)]
    texts = [subprocess.check_output([*command, str(cores), *tensor]) for cores in SIMULATED_CORES]
    return [f"{float(text):.1f}" for text in texts]


def print_means(ratios: dict[tuple[str, int], float]) -> None:
    rows = {}
    for title, is_held_out in (("Tuned on", False), ("Held out", True)):
        group = {k: x for k, x in ratios.items() if ARCHITECTURES[k[0]].is_held_out == is_held_out}
        if group:
            name, batch = worst = min(group, key=group.__getitem__)
            mean = statistics.geometric_mean(group.values())
            rows[title] = [f"{mean:.2f}", f"{group[worst]:.2f} (`{name}`, batch {batch})"]
    print_table(["Times the fastest peer", "Geometric mean", "Worst"], rows)


def built_jobs(arguments: argparse.Namespace) -> Iterator[tuple[str, int, Job]]:
    """Yields each model with each batch. One program serves all of a model's batches."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        for model in arguments.models or ARCHITECTURES:
            program = None
            for batch in arguments.batches or SWEEP_BATCHES:
                job = Job(case := f"{model}_b{batch}", folder / case, arguments.threads)
                write_reference(job)
                if program is None:
                    command = ingot_build_command(job, folder / "kernels")
                    subprocess.run([*command, "--no-verify"], check=True)
                    program = job.program
                else:
                    shutil.copy(program, job.program)
                yield model, batch, job
        manage_cache("stop", folder / "kernels")


def simulate_cores(arguments: argparse.Namespace) -> None:
    subprocess.run([ROOT / "tools/bazel", "build", "//tests/benchmarks:splits"], check=True)
    rows = {job.name: simulated_speedups(job) for _, _, job in built_jobs(arguments)}
    print_table(["Times one core, simulated", *(f"{n} cores" for n in SIMULATED_CORES)], rows)


def compare_with_peers(arguments: argparse.Namespace) -> None:
    names, rows, ratios, kernels = ["ingot-built", *arguments.peers], {}, {}, []
    for model, batch, job in built_jobs(arguments):
        results = measure(job, names, arguments.rounds)
        cells = [f"{results[n].latency * 1e3:.3g}" if n in results else "" for n in names]
        ours = results.pop("ingot-built")
        rows[job.name] = [*cells, speedup(ours, list(results.values()))]
        ratios[model, batch] = min(x.latency for x in results.values()) / ours.latency
        print(job.name, *rows[job.name], sep=" | ", file=sys.stderr)
        if not ARCHITECTURES[model].is_held_out:
            kernels += [(share, job.name, name) for share, name in losses(job)]
    print_table(["Run, ms", "Ingot", *arguments.peers, "× fastest peer"], rows)
    print_means(ratios)
    largest = {
        f"{case}: {name}": [f"{share:.0%}"] for share, case, name in sorted(kernels)[:-31:-1]
    }
    print_table(["Kernel", "Share of the call that it loses"], largest)


def main() -> None:
    arguments = parse_arguments()
    os.chdir(ROOT)
    if arguments.avx2:
        limit_contenders()
    os.environ["INGOT_TIMM_ENV"] = str(environment("timm") / "ingot-lock-digest")
    build_ingot()
    print(describe_machine(arguments.threads, arguments.avx2), flush=True)
    (simulate_cores if arguments.splits else compare_with_peers)(arguments)


if __name__ == "__main__":
    main()
