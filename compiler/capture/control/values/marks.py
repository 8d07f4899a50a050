"""The lines at which Python has needed a value in order to branch, and what each was given.

A line's *level* says how much of its function is run once for each answer. A trace that needs more
stops with the marks that it wants, and the next one has them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ...base.errors import Kind, Refusal
from ...sizes.oracle import UnknownValue
from ..joinable import Line

# The function's `if` and `while` statements can test values, and its jumps are flags.
FLAGGED = 0
# The line's statement is run again for each answer.
REPLAYED = 1
# So is the rest of its block. Each further level starts one statement further out. Past the
# function's own block, it is the caller's statement that is run again.
WIDENED = 2
# Python lets no statement lie deeper than this.
_WIDEST = WIDENED + 21
# Stands for the call of the entry, which is the last resort.
ENTRY: Line = ("", 0)


@dataclass
class Marks:
    levels: dict[Line, int] = field(default_factory=dict)
    # The tests that keep a `while` going although they ask only about sizes.
    size_loops: frozenset[Line] = frozenset()
    # The `while` statements that stay loops although their tests have answers. None if none may.
    long_loops: frozenset[Line] | None = None
    # Why each widened line's sides could not be joined at first.
    mismatches: dict[Line, Refusal] = field(default_factory=dict)

    def copy(self) -> "Marks":
        return replace(self, levels=dict(self.levels), mismatches=dict(self.mismatches))


class NeedsBranch(UnknownValue):
    def __init__(self, line: Line, level: int) -> None:
        super().__init__("Python branches on a tensor's value here", "use torch.where")
        self.line, self.level = line, level


class Unjoined(Refusal):
    """The sides of a branch cannot be joined where they end. They may be further on."""

    def __init__(self, reason: str, remedy: str, lines: Iterable[Line]) -> None:
        super().__init__(reason, remedy, kind=Kind.DYNAMIC)
        self.lines = list(lines)


def widened(marks: Marks, error: Unjoined) -> bool:
    """Gives the error's lines the next level. False if none can have one."""
    levels = [marks.levels.get(line, FLAGGED) for line in error.lines]
    if not levels or ENTRY in error.lines or max(levels) >= _WIDEST:
        return False
    first = first_mismatch(marks, error)
    for line in error.lines:
        marks.levels[line] = max(marks.levels.get(line, FLAGGED), REPLAYED) + 1
        marks.mismatches[line] = first
    return True


def first_mismatch(marks: Marks, error: Unjoined) -> Refusal:
    """The one to report, as it is nearest to the branch."""
    return next((marks.mismatches[x] for x in error.lines if x in marks.mismatches), error)
