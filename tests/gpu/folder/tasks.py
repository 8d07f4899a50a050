"""The pieces of work that a folder holds, and the options that choose among them."""

import argparse
import dataclasses
import fnmatch
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# In their order, each with the seconds that one of its tasks may take.
STAGES = {"correctness": 120, "sanitizer": 150, "timings": 90, "tiles": 120, "compilers": 400}
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Task:
    stage: str
    program: str
    part: str  # A case, a tool of the sanitizer, a contender, or what else tells tasks apart.
    suite: str = ""
    benchmark: str = ""

    @property
    def name(self) -> str:
        return "/".join(filter(None, [self.stage, self.suite or self.benchmark, self.part]))

    @property
    def is_of_peer(self) -> bool:
        return self.stage in ("timings", "compilers") and self.part != "ingot"


@dataclass
class Outcome:
    status: str  # "passed", "failed" or "skipped".
    reason: str = ""
    detail: str = ""
    # For each way of calling, or each shape, the milliseconds of each run.
    times: dict[str, list[float]] = field(default_factory=dict)
    machine: str = ""
    card: str = "any"  # As the table of tiles names it.
    seconds: float = 0
    # The next task needs a new process, as when the GPU's context may be unusable.
    ends_worker: bool = False


@dataclass(frozen=True)
class Manifest:
    is_small: bool
    tasks: list[Task]

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")

    @staticmethod
    def read(folder: Path) -> "Manifest":
        fields: dict[str, Any] = json.loads((folder / MANIFEST).read_text())
        return Manifest(fields["is_small"], [Task(**task) for task in fields["tasks"]])


def add_filters(parser: argparse.ArgumentParser) -> None:
    for flag, metavar, text in [
        ("--suites", "NAME", "suites, such as kernels, cublas, training or sweep"),
        ("--models", "NAME", "benchmarks, such as encoder or decode_1"),
        ("--peers", "NAME", "of eager, torch.compile and aot-inductor"),
        ("--only", "PATTERN", "tasks, such as 'correctness/kernels/*attention'"),
    ]:
        parser.add_argument(flag, nargs="*", metavar=metavar, help=f"only these {text}")


def chosen(
    tasks: list[Task], parser: argparse.ArgumentParser, options: argparse.Namespace
) -> list[Task]:
    """Those that pass the filters. A word that matches nothing is an error."""
    filters = [
        (options.suites, lambda task: task.suite),
        (options.models, lambda task: task.benchmark),
        (options.peers, lambda task: task.part if task.is_of_peer else ""),
        (options.only, lambda task: task.name),
    ]
    kept = tasks
    for patterns, key in filters:
        if patterns is None:
            continue
        values, wanted = {key(task) for task in tasks} - {""}, {""}
        for pattern in patterns:
            if not (matches := fnmatch.filter(values, pattern)):
                parser.error(f"{pattern} matches none of: {' '.join(sorted(values))}")
            wanted.update(matches)
        kept = [task for task in kept if key(task) in wanted]
    return kept
