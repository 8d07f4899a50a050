"""What the loops and branches of one trace share."""

from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NoReturn, Protocol

from ..heap.library_watch import LibraryWatch
from ..heap.snapshots import Snapshot
from .joinable import Line
from .loops.plans import Plans
from .values.marks import Marks


class Repeating(Protocol):
    """A statement that runs more than once in a trace."""

    def unroll(self, reason: str, remedy: str) -> NoReturn: ...


@dataclass
class ControlState:
    libraries: LibraryWatch
    # Python's state before the call, and before each open loop or branch on values.
    snapshots: list[tuple[Snapshot, Repeating | None]]
    plans: Plans
    # Whether every loop of a fixed count is unrolled.
    unrolls_fixed: bool
    # The statements whose sides are traced together.
    joined: frozenset[Line]
    marks: Marks
    # The statements that are being run once for each answer about values, from the outermost.
    forks: list[Any] = field(default_factory=list)
    # In each function, the lines of the branches on values that have jumped on only some sides.
    jumping: dict[CodeType, dict[Line, None]] = field(default_factory=dict)
    # The tuples that `unbind` and `split` returned, by id, in a form that a loop can index.
    parts: dict[int, Any] = field(default_factory=dict)
    # The functions that `map` will call as loops take its items.
    mapped: list[Any] = field(default_factory=list)
