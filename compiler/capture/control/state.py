"""What the loops and branches of one trace share."""

from dataclasses import dataclass, field
from typing import Any

from ..heap.library_watch import LibraryWatch
from ..heap.snapshots import Snapshot
from ..sizes.oracle import OpenLoop
from .joinable import Line
from .loops.plans import Plans


@dataclass
class ControlState:
    libraries: LibraryWatch
    # Python's state before the call, and before each open loop.
    snapshots: list[tuple[Snapshot, OpenLoop | None]]
    plans: Plans
    # Whether every loop of a fixed count is unrolled.
    unrolls_fixed: bool
    # The statements whose sides are traced together.
    joined: frozenset[Line]
    # The tuples that `unbind` and `split` returned, by id, in a form that a loop can index.
    parts: dict[int, Any] = field(default_factory=dict)
    # The functions that `map` will call as loops take its items.
    mapped: list[Any] = field(default_factory=list)
