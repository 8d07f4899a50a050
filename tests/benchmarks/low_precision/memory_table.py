"""The peak memory of `ingot run`, which has no Python, against what its program needs."""

import os
import tempfile
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from ..commands import INGOT
from ..tables import print_table
from .bench import Bench
from .closeness import check_divergence, divergence
from .jobs import CONTEXT, DECODER, DECODER_FORMS, INGOT_FORMS, LENGTH, Job
from .programs import inspect_program


def _peak_bytes(job: Job, threads: int, inputs: Path, outputs: Path) -> int:
    """A child starts with its parent's peak, so this process must stay small: no torch."""
    command = [INGOT, "run", str(job.built), "--entry=generator_step", f"--threads={threads}"]
    command += [f"--inputs={inputs}", f"--outputs={outputs}"]
    _, status, usage = os.wait4(os.posix_spawn(INGOT, command, os.environ), 0)
    if status != 0:
        raise SystemExit(f"{job.label} did not run")
    return usage.ru_maxrss * 1024


def _peaks(job: Job, threads: int) -> list[int]:
    reference = safe_open(job.reference, "numpy")
    ids = reference.get_tensor("ids")
    with tempfile.TemporaryDirectory() as scratch:
        inputs, outputs = Path(scratch) / "inputs", Path(scratch) / "outputs"
        save_file({"ids": ids[:1, :LENGTH], "position": np.array(0)}, inputs)
        reading = _peak_bytes(job, threads, inputs, outputs)
        expected = reference.get_slice("logits")[0, LENGTH - 1]
        check_divergence(job.form, divergence(expected, load_file(outputs)["output_0"]))
        # A new process has an empty cache, so these scores mean nothing.
        save_file({"ids": ids[:1, :1], "position": np.array(LENGTH)}, inputs)
        return [reading, _peak_bytes(job, threads, inputs, outputs)]


def print_memory(bench: Bench) -> None:
    rows = {}
    for job in bench.jobs(DECODER, [form for form in DECODER_FORMS if form in INGOT_FORMS]):
        program = inspect_program(job, f"--dim=tokens={LENGTH}", f"--dim=cached={LENGTH}")
        variants = [variant for entry in program["entries"] for variant in entry["variants"]]
        scratch = max(variant["cpu"]["most_scratch"]["bytes"] for variant in variants)
        filled = program["state_bytes"] * LENGTH // CONTEXT
        needs = [program["weight_bytes"], filled, scratch]
        peaks = _peaks(job, bench.threads)
        sizes = [*needs, program["derived_bytes"], *peaks]
        rows[job.label] = [*(f"{n / 1e6:.1f}" for n in sizes), f"{max(peaks) / sum(needs):.2f}"]
    headings = ["SmolLM2-135M, MB", "Weights", "Filled cache", "Scratch", "Derived"]
    print_table([*headings, "Peak, prompt", "Peak, decoding", "× weights, cache and scratch"], rows)
