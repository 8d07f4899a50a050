"""Runs tasks in other processes, so that a fault or a hang costs only the task that met it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .tasks import STAGES, Outcome, Task

_POLL_SECONDS = 0.05
_SANITIZER_FOUND_ERRORS = 86  # Any status that Python does not give.
# What it says when it has checked nothing.
_SANITIZER_REFUSALS = ("Device not supported", "before first instrumented API call")


class OutOfTime(Exception):
    """The command's time is up. The task that was running is left for the next command."""


def _has_exited(process: subprocess.Popen[bytes]) -> bool:
    """Unlike `poll`, it leaves the process's id taken, so its group can safely be ended."""
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _end(process: subprocess.Popen[bytes]) -> int:
    """With the compilers that it has started. Returns its status."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


@dataclass(frozen=True)
class Supervisor:
    folder: Path
    device: str
    log: Path  # Receives all that the workers print.
    deadline: float  # By time.monotonic.

    def run(self, tasks: list[Task]) -> Iterator[tuple[Task, Outcome]]:
        """Raises OutOfTime."""
        left = list(tasks)
        while left:
            stage = left[0].stage
            is_alone = stage == "sanitizer"  # It judges a whole process.
            batch = left[:1] if is_alone else [task for task in left if task.stage == stage]
            with contextlib.closing(self._run_batch(batch)) as outcomes:
                for outcome in outcomes:
                    task = left.pop(0)
                    if task.is_of_peer and outcome.status == "failed":
                        outcome.status = "skipped"
                        outcome.reason = f"the peer failed: {outcome.reason}"
                    yield task, outcome

    def _run_batch(self, tasks: list[Task]) -> Iterator[Outcome]:
        """Gives the outcomes of at least the first task."""
        is_sanitized = tasks[0].stage == "sanitizer"
        if is_sanitized and self.device == "cpu":
            yield Outcome("skipped", "the device is the CPU")
            return
        if is_sanitized and not shutil.which("compute-sanitizer"):
            yield Outcome("skipped", "compute-sanitizer is not on PATH")
            return
        with tempfile.TemporaryDirectory() as scratch, self.log.open("ab") as log:
            outcomes, report = Path(scratch, "outcomes"), Path(scratch, "report")
            outcomes.touch()
            report.touch()
            command = [sys.executable, "-u", "-X", "faulthandler", "-m", "tests.gpu.folder.worker"]
            command += [f"--device={self.device}", f"--outcomes={outcomes}"]
            command += [task.name for task in tasks]
            if is_sanitized:
                # PyTorch's allocator would hide overruns, and its kernels only cost time.
                command = [*_sanitizer(tasks[0].part, report), *command, "--host-tensors"]
            process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, process_group=0
            )
            try:
                for number, task in enumerate(tasks):
                    start, logged = time.monotonic(), self.log.stat().st_size
                    outcome = self._await(process, outcomes, number, task)
                    if is_sanitized:
                        _heed_sanitizer(outcome, _end(process), report.read_text(errors="replace"))
                        log.write(report.read_bytes())
                    if outcome.status == "failed":
                        printed = self.log.read_bytes()[logged:].decode(errors="replace")
                        outcome.detail = outcome.detail + printed[-1500:]
                    outcome.seconds = round(time.monotonic() - start, 1)
                    yield outcome
                    if outcome.ends_worker:
                        return
            finally:
                _end(process)

    def _await(
        self, process: subprocess.Popen[bytes], outcomes: Path, number: int, task: Task
    ) -> Outcome:
        limit = time.monotonic() + STAGES[task.stage]
        while True:
            has_exited = _has_exited(process)
            lines = outcomes.read_text().split("\n")[:-1]
            # The sanitizer's verdict comes with its exit.
            if number < len(lines) and (has_exited or task.stage != "sanitizer"):
                return Outcome(**json.loads(lines[number]))
            if has_exited:
                status = _end(process)
                how = f"signal {-status}" if status < 0 else f"status {status}"
                return Outcome("failed", f"its process ended with {how}", ends_worker=True)
            if time.monotonic() > limit:
                return Outcome("failed", f"no result in {STAGES[task.stage]} s", ends_worker=True)
            if time.monotonic() > self.deadline:
                raise OutOfTime
            time.sleep(_POLL_SECONDS)


def _sanitizer(tool: str, report: Path) -> list[str]:
    command = ["compute-sanitizer", f"--tool={tool}", f"--log-file={report}", "--print-limit=3"]
    # The runtime reports failed calls itself, and expects some, as when it probes an address.
    command += ["--report-api-errors=no", "--show-backtrace=device"]
    return [*command, f"--error-exitcode={_SANITIZER_FOUND_ERRORS}"]


def _heed_sanitizer(outcome: Outcome, status: int, report: str) -> None:
    if refusal := next((words for words in _SANITIZER_REFUSALS if words in report), None):
        outcome.status, outcome.reason = "skipped", f"compute-sanitizer says: {refusal}"
    elif status == _SANITIZER_FOUND_ERRORS:
        outcome.status, outcome.reason = "failed", "compute-sanitizer found errors"
        outcome.detail = report[:2000]
    elif status != 0 and outcome.status == "passed":
        outcome.status, outcome.reason = "failed", f"compute-sanitizer ended with status {status}"
