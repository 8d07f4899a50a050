"""One run of the benchmark: makes each contender's files, and starts and times its process."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..peers import peers_python
from ..rounds import Contender, reply_of
from .jobs import Job
from .programs import build_program, inspect_program


@dataclass
class Worker:
    job: Job
    process: "subprocess.Popen[str]"
    log: Path
    timings: dict[str, Contender] = field(default_factory=dict)

    def failure(self) -> SystemExit:
        ending = "\n".join(self.log.read_text().splitlines()[-20:])
        return SystemExit(f"{self.job.label} failed on {self.job.model}:\n{ending}")

    def reply(self) -> Any:
        if (reply := reply_of(self.process)) is None:
            raise self.failure()
        return reply

    def ask(self, request: str) -> Any:
        print(request, file=self.process.stdin, flush=True)
        return self.reply()

    def take_turn(self, request: str) -> None:
        timing = self.timings.setdefault(request, Contender(self.process, {}, request=request))
        if not timing.take_turn():
            raise self.failure()


@dataclass
class Bench:
    root: Path
    forms: Sequence[str]
    threads: int
    rounds: int
    avx2: bool
    reuse: bool  # Whether Ingot's programs from an earlier run will do.
    unquantized: Sequence[str]
    _built: set[Job] = field(default_factory=set)

    @cached_property
    def _peers_python(self) -> str:
        return str(peers_python(self.avx2))

    def _command(self, job: Job, module: str, *first: str) -> list[str]:
        python = sys.executable if job.is_ingot else self._peers_python
        return [python, "-m", f"{__package__}.{module}", *first, job.model, job.form, str(job.root)]

    def _prepare(self, job: Job, what: str) -> None:
        print(f"Writing the {what} of {job.model} for {job.label}", file=sys.stderr)
        command, pipe = self._command(job, "prepare", what), subprocess.PIPE
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.STDOUT)
        if result.returncode != 0:
            raise SystemExit(os.fsdecode(result.stdout))

    def _make(self, job: Job) -> None:
        job.folder.mkdir(parents=True, exist_ok=True)
        if not job.reference.exists():
            self._prepare(job, "reference")
        if not job.is_ingot:
            if not job.built.exists():
                self._prepare(job, "peer")
        elif job not in self._built and not (self.reuse and job.built.exists()):
            print(f"Building {job.model} as {job.label}", file=sys.stderr)
            build_program(job, self.unquantized)
            self._built.add(job)

    def jobs(self, model: str, forms: Iterable[str]) -> list[Job]:
        """Those of `forms` that were asked for, with their files made."""
        jobs = [Job(model, form, self.root) for form in forms if form in self.forms]
        for job in jobs:
            self._make(job)
        return jobs

    def start(self, job: Job, stack: ExitStack, *settings: str) -> Worker:
        command = [*self._command(job, "worker"), str(self.threads), *settings]
        log, pipe = job.folder / f"{'-'.join([job.form, *settings])}.log", subprocess.PIPE
        with log.open("w") as errors:
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True)
        worker = Worker(job, stack.enter_context(process), log)
        worker.reply()
        return worker

    def time(self, workers: Sequence[Worker], request: str) -> None:
        for _ in range(self.rounds):
            for worker in workers:
                worker.take_turn(request)


def stored_bytes(job: Job) -> int:
    """Of the weights. A peer's files hold little else."""
    if job.is_ingot:
        return int(inspect_program(job)["weight_bytes"])
    return (job.built.with_suffix(".bin") if job.form == "openvino" else job.built).stat().st_size
