"""Times a training step beside eager PyTorch's. docs/training.md has the method."""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import torch

from .cases import CASES
from .commands import ROOT, manage_cache
from .contenders import Job, as_tensors, ingot_build_command, write_reference
from .rounds import Contender, reply_of, speedup
from .tables import print_table
from .worker import time_block

DEFAULT_CASES = ["stacked_rnn", "gated_rnn", "encoder"]
CHECKED_STEPS = 3


def serve(contender: str, job: Job) -> None:
    """Replies with its first losses, and then times a block of steps for each line of input."""
    import ingot

    torch.set_num_threads(job.threads)
    model = job.model() if contender == "eager" else ingot.load(job.program, threads=job.threads)
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=1e-2)
    inputs = CASES[job.name].inputs()
    # Restarts the count of peak memory, which loading eager's weights has doubled.
    Path("/proc/self/clear_refs").write_text("5")

    def step() -> float:
        optimizer.zero_grad()
        loss = (as_tensors(model(*inputs))[0] - 0.5).square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    print(json.dumps([step() for _ in range(CHECKED_STEPS)]), flush=True)
    for _ in sys.stdin:
        print(json.dumps(time_block(step)), flush=True)


def peak_megabytes(process: "subprocess.Popen[str]") -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def measure(job: Job, rounds: int, cache: Path) -> list[str]:
    write_reference(job)
    subprocess.run([*ingot_build_command(job, cache), "--backward=forward"], check=True)
    with ExitStack() as stack:
        contenders, losses = [], []
        for name in ("ingot", "eager"):
            command = [sys.executable, "-m", __spec__.name, job.name, f"--threads={job.threads}"]
            command += ["--serve", name, str(job.folder)]
            pipe = subprocess.PIPE
            process = stack.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            )
            losses.append(reply_of(process))
            contenders.append(Contender(process, {}))
        if not all(math.isclose(a, b, rel_tol=1e-4) for a, b in zip(*losses, strict=True)):
            raise SystemExit(f"on {job.name}, the losses differ: {losses}")
        for contender in contenders * rounds:
            if not contender.take_turn():
                raise SystemExit(f"a contender failed on {job.name}")
        peaks = [f"{peak_megabytes(contender.process):.0f}" for contender in contenders]
    times = [f"{contender.latency * 1e3:.4g}" for contender in contenders]
    return [*times, speedup(contenders[0], contenders[1:]), *peaks]


def main() -> None:
    parser = argparse.ArgumentParser(prog="training", description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES, help=f"default: {DEFAULT_CASES}")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="keep the builds here, and reuse their kernels")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    os.chdir(ROOT)
    if arguments.serve:
        contender, folder = arguments.serve
        serve(contender, Job(arguments.cases[0], Path(folder), arguments.threads))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = arguments.keep or Path(scratch), {}
        for name in arguments.cases or DEFAULT_CASES:
            job = Job(name, folder / name, arguments.threads)
            rows[name] = measure(job, arguments.rounds, folder / "kernels")
        manage_cache("stop", folder / "kernels")
    headings = ["Step", "ingot, ms", "eager, ms", "× eager", "ingot, MB", "eager, MB"]
    print_table(headings, rows)


if __name__ == "__main__":
    main()
