"""How each loop is to be traced. A trace whose plan fails changes it and starts again."""

from dataclasses import dataclass, field, replace
from typing import Any

from ...base.source_lines import Position
from ...sizes.arithmetic import Size

# A loop of a fixed count up to this is unrolled.
MOST_UNROLLED = 8

# How many first and last iterations run outside the loop, in the order in which they are tried.
_PEELINGS = ((0, 0), (1, 0), (0, 1), (0, 0), (1, 1), (1, 0), (2, 1), (4, 1))
# In these attempts the program computes the Python ints that change. They cannot then be sizes.
_COMPUTING = (3, 5)
# The same for an open-ended loop, which has no last iteration to take out.
_OPEN_PEELINGS = ((0, 0), (1, 0), (2, 0), (4, 0))


@dataclass(frozen=True)
class Site:
    """A loop in the sources, with the variables that are live at its body's start and after it."""

    key: Any
    position: Position | None
    at_start: frozenset[str] = frozenset()
    at_end: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Plan:
    """`stop` is an iteration that leaves the loop. `axes` says how each list is stacked."""

    attempt: int = 0
    stop: Size | None = None
    axes: tuple[tuple[int, int], ...] = ()
    unrolled: bool = False
    # Whether values may end the loop, and decide the sizes of what it carries.
    is_open_ended: bool = False

    @property
    def _peelings(self) -> tuple[tuple[int, int], ...]:
        return _OPEN_PEELINGS if self.is_open_ended else _PEELINGS

    @property
    def peeling(self) -> tuple[int, int]:
        return self._peelings[self.attempt]

    @property
    def computes_ints(self) -> bool:
        return self.is_open_ended or self.attempt in _COMPUTING

    def peeled_more(self) -> "Plan | None":
        has_more = self.attempt + 1 < len(self._peelings)
        return replace(self, attempt=self.attempt + 1) if has_more else None


@dataclass
class Plans:
    by_site: dict[Any, Plan] = field(default_factory=dict)
    # Whether any loop of a fixed count has been kept so far.
    kept_fixed: bool = False

    def copy(self) -> "Plans":
        return replace(self, by_site=dict(self.by_site))


class Mismatch(Exception):
    """What an iteration did cannot be repeated by a loop.

    With `is_of_sizes`, it is only that a size is no formula of the index.
    """

    def __init__(self, reason: str, remedy: str = "", is_of_sizes: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.remedy = remedy
        self.is_of_sizes = is_of_sizes
