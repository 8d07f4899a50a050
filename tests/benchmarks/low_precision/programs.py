"""Ingot's programs, built and inspected with the `ingot` command."""

import json
import subprocess
from collections.abc import Sequence
from typing import Any

from ..commands import INGOT, manage_cache
from .jobs import CONTEXT, DECODER, QUANTIZED_FORMS, Job

SOURCES = ("pretrained", "low_precision/models")
DECODER_FLAGS = ("--generator", f"--context={CONTEXT}")
ENCODER_FLAGS = (
    "--entry=forward(ids: i64[B, L] in 0..30521, mask: i64[B, L] in 0..1)",
    "--dim=B=1..256",
    "--dim=L=1..512",
)


def build_program(job: Job, unquantized: Sequence[str]) -> None:
    factory = f"{job.model}_bf16" if job.form == "bf16" else job.model
    cache = job.root / "kernels"
    command = [INGOT, "build", f"--model={__package__}.models:{factory}"]
    command += [f"--src=tests/benchmarks/{name}.py" for name in SOURCES]
    command += DECODER_FLAGS if job.model == DECODER else ENCODER_FLAGS
    if job.form in QUANTIZED_FORMS:
        command += [f"--quantize={job.form}", *(f"--quantize-except={p}" for p in unquantized)]
    command += [f"--weights={job.weights}", f"--cache={cache}", f"--output={job.built}"]
    command += [f"--source-map={job.built.with_suffix('.map')}"]
    status = subprocess.run(command).returncode
    manage_cache("stop", cache)
    if status != 0:
        raise SystemExit(f"{job.label} of {job.model} did not build")


def inspect_program(job: Job, *flags: str) -> Any:
    return json.loads(subprocess.check_output([INGOT, "inspect", str(job.built), "--json", *flags]))
