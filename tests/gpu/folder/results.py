"""The outcomes so far, in a file that outlives the command, and what is printed of them."""

import collections
import dataclasses
import json
import statistics
from pathlib import Path

from . import tiles
from .tasks import STAGES, Outcome, Task

# A remote shell may keep only the end of the output, so the summary is of bounded length.
_MOST_LINE = 200
_MOST_DETAIL = 3500
_MOST_LISTED = 8
_PEERS = ("eager", "torch.compile", "aot-inductor")


class Results:
    """`run` names the folder and the device. A file that is of another raises ValueError."""

    def __init__(self, path: Path, run: str) -> None:
        self.path, self.run = path, run
        self.outcomes: dict[str, Outcome] = {}
        if path.exists():
            stored = json.loads(path.read_text())
            if stored["run"] != run:
                raise ValueError("it is of another folder or device")
            self.outcomes = {name: Outcome(**each) for name, each in stored["tasks"].items()}

    def add(self, task: Task, outcome: Outcome) -> None:
        self.outcomes[task.name] = outcome
        tasks = {name: dataclasses.asdict(each) for name, each in self.outcomes.items()}
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps({"run": self.run, "tasks": tasks}, indent=1) + "\n")
        partial.replace(self.path)

    def of_status(self, status: str) -> dict[str, Outcome]:
        return {name: each for name, each in self.outcomes.items() if each.status == status}

    def tile_table(self) -> str | None:
        """Of the tiles that were right, once every tile has been tried."""
        swept = {n: self.outcomes.get(f"tiles/sweep/{n}") for n in tiles.ROUNDS}
        right = {n: each for n, each in swept.items() if each and each.status == "passed"}
        if not right or None in swept.values():
            return None
        card = next(iter(right.values())).card
        return tiles.table_of_winners({n: each.times for n, each in right.items()}, card)


def line_of(name: str, outcome: Outcome) -> str:
    reason = f": {outcome.reason}" if outcome.reason else ""
    return f"{outcome.status.upper():8}{name}{reason}"[:_MOST_LINE]


def _best(outcome: Outcome | None) -> float | None:
    return min(map(statistics.median, outcome.times.values()), default=None) if outcome else None


def _times(results: Results, tasks: list[Task]) -> list[str]:
    found = {(t.benchmark, t.part): results.outcomes.get(t.name) for t in tasks if t.benchmark}
    rows = []
    for benchmark in dict.fromkeys(benchmark for benchmark, _ in found):
        ours = _best(found.get((benchmark, "ingot")))
        cells = [f"{ours:.4f}" if ours else "-"]
        for peer in _PEERS:
            outcome = found.get((benchmark, peer))
            if theirs := _best(outcome):
                ratio = f" ({theirs / ours:.2f}x)" if ours else ""
                cells.append(f"{theirs:.4f}{ratio}{'' if outcome.status == 'passed' else '*'}")
            else:
                cells.append("-")
        if set(cells) != {"-"}:
            rows.append(f"{benchmark:22}" + "".join(f"{cell:>20}" for cell in cells))
    if not rows:
        return []
    return [
        "Median ms in each one's fastest form, and over Ingot's. With *, some form failed.",
        f"{'':22}" + "".join(f"{name:>20}" for name in ("ingot", *_PEERS)),
        *rows,
    ]


def _counts(results: Results, tasks: list[Task]) -> list[str]:
    lines = []
    for stage in STAGES:
        outcomes = [results.outcomes.get(task.name) for task in tasks if task.stage == stage]
        counts = collections.Counter(each.status if each else "not run" for each in outcomes)
        if counts:
            lines.append(f"{stage}: " + ", ".join(f"{n} {word}" for word, n in counts.items()))
    return lines


def summary(results: Results, tasks: list[Task]) -> str:
    machines = dict.fromkeys(each.machine for each in results.outcomes.values() if each.machine)
    skips = collections.Counter(each.reason for each in results.of_status("skipped").values())
    lines = [*machines, *_times(results, tasks), *_counts(results, tasks)]
    lines += [f"{n} skipped: {why}"[:_MOST_LINE] for why, n in skips.most_common(_MOST_LISTED)]
    return "\n".join(lines)


def faults(results: Results) -> str:
    """A line for the first few, and then the first in full: it may be the cause of the others."""
    failed = list(results.of_status("failed").items())
    lines = [line_of(name, outcome) for name, outcome in failed[1:_MOST_LISTED]]
    name, first = failed[0]
    lines += [f"\nThe first fault of {len(failed)}:", first.detail[-_MOST_DETAIL:].rstrip()]
    return "\n".join([*lines, line_of(name, first)])
