"""Python lists of a symbolic length. They are real lists, where a Run stands for many items."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import sympy
import torch

from ...base.callers import is_called_by_model
from ...base.context import active, is_tracing
from ...base.errors import refuse
from ...base.structure import children, flat
from ...base.text_flow import is_only_reported
from ...lowering.computed import ComputingBuilder
from ...sizes.arithmetic import Size, plain
from ...sizes.oracle import SizeOracle, refuse_stale
from ...tracer.memory import Memory
from ..state import ControlState
from .series import Lazy, Range, Series, as_size, parts, wrapped


@dataclass(frozen=True)
class Block:
    """A run's items lie along `axis` of the `columns`, one for each tensor of `template`."""

    template: Any
    columns: list[torch.Tensor]
    axis: int
    # Asks for another axis. It may restart the trace.
    prefer: Callable[[int], None]


@dataclass(frozen=True)
class Pieces:
    """A run's tensors differ in length along `axis`. `joined` has that axis first."""

    joined: torch.Tensor
    lengths: torch.Tensor
    axis: int


class Run:
    def __init__(
        self, series: Series, block: Block | None = None, pieces: Pieces | None = None
    ) -> None:
        self._series, self._memory = series, active(Memory)
        self.block, self.pieces = block, pieces

    @property
    def series(self) -> Series:
        is_current = is_tracing() and active(Memory) is self._memory
        return self._series if is_current else refuse_stale("list")

    def escape(self, *_: Any) -> NoReturn:
        """Code that does not know runs has taken this one for a single item."""
        sizes = active(SizeOracle)
        reason = "this line takes apart a list whose length has a range"
        remedy = "use torch.stack, torch.cat, len, an index or a for loop on it"
        if sizes.loops and not isinstance(self.series.count, int):
            sizes.loops[-1].retry(reason, remedy)
        refuse(reason, remedy)

    def __hash__(self) -> int:
        self.escape()

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        refuse_runs((args, kwargs))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self.escape()

    def __repr__(self) -> str:
        if is_tracing() and is_called_by_model() and not is_only_reported():
            self.escape()
        return "..."


for _name in ["bool", "len", "iter", "getitem", "call", "eq", "lt", "gt", "neg", "index", "float"]:
    setattr(Run, f"__{_name}__", Run.escape)
for _name in ["add", "sub", "mul", "truediv", "matmul", "pow"]:
    setattr(Run, f"__{_name}__", Run.escape)
    setattr(Run, f"__r{_name}__", Run.escape)


class Blank(Run):
    """`[value] * count`, whose first or last item may be replaced."""

    def __init__(self, value: Any, count: Size) -> None:
        super().__init__(Series(count, lambda _: value))
        self.value = value


def has_runs(items: Any) -> bool:
    return isinstance(items, list | tuple) and not _RUNS.isdisjoint(map(type, items))


_RUNS = frozenset({Run, Blank})


def holds_runs(item: Any, depth: int = 3) -> bool:
    parts = (
        item.values() if isinstance(item, dict) else item if isinstance(item, list | tuple) else ()
    )
    return has_runs(item) or (depth > 0 and any(holds_runs(part, depth - 1) for part in parts))


def refuse_runs(items: Any) -> NoReturn:
    Run.escape(next(item for item in flat(items) if isinstance(item, Run)))


def length_of(items: Sequence[Any]) -> Size:
    return plain(sum(item.series.count if isinstance(item, Run) else 1 for item in items))


def items_of(series: Series) -> list[Any]:
    return list(series) if isinstance(series.count, int) else [Run(series)]


class Spliced:
    """A list or tuple, read with its runs spliced in. `whole` is the same, spelled out."""

    def __init__(self, items: Any, whole: Any = None) -> None:
        self.items = items
        self.whole = whole
        self.count = length_of(items)

    def series(self) -> Series:
        frozen = Spliced(list(self.items))
        return Series(self.count, frozen._at)

    def _find(self, position: Size, from_end: bool = False) -> tuple[int, Size]:
        """The item that holds the position, and the position within it."""
        holds, places = active(ComputingBuilder).holds, []
        start: Size = 0
        for item in self.items:
            places.append((start, start := start + length_of([item])))
        for number in sorted(range(len(places)), reverse=from_end)[:-1]:
            first, stop = places[number]
            if holds(position >= first if from_end else position < stop):
                return number, plain(position - first)
        number = 0 if from_end else len(places) - 1
        return number, plain(position - places[number][0])

    def _at(self, position: Size, from_end: bool = False) -> Any:
        number, offset = self._find(position, from_end)
        item = self.items[number]
        return item.series.item(offset) if isinstance(item, Run) else item

    def __getitem__(self, index: Any) -> Any:
        is_plain = not any(isinstance(end, torch.SymInt | torch.Tensor) for end in _ends(index))
        if self.whole is not None and is_plain:
            return self.whole[index]
        if not isinstance(index, slice):
            return self._at(wrapped(index, self.count), isinstance(index, int) and index < 0)
        kind = list if isinstance(self.items, list) else tuple
        if all(end is None for end in _ends(index)):
            return kind(self.items)
        return kind(items_of(self.series().sliced(index)))

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            self._escape()
        number, offset = self._find(
            wrapped(index, self.count), isinstance(index, int) and index < 0
        )
        item, proves = self.items[number], active(ComputingBuilder).proves
        if not isinstance(item, Run):
            self.items[number] = value
            return
        count = item.series.count
        if isinstance(item, Blank) and proves(sympy.Eq(offset, 0)):
            self.items[number : number + 1] = [value, Blank(item.value, count - 1)]
        elif isinstance(item, Blank) and proves(sympy.Eq(offset, count - 1)):
            self.items[number : number + 1] = [Blank(item.value, count - 1), value]
        else:
            item.escape()

    def __delitem__(self, index: Any) -> None:
        self.pop(index)

    def _escape(self, *_: Any, **options: Any) -> NoReturn:
        refuse_runs(self.items)

    def method(self, name: str) -> Callable[..., Any]:
        methods: dict[str, Callable[..., Any]]
        methods = {"pop": self.pop, "insert": self.insert, "reverse": self.reverse}
        return methods.get(name, self._escape)

    def pop(self, index: Any = -1) -> Any:
        if isinstance(index, slice) or as_size(index) not in (0, -1):
            self._escape()
        item = self[index]
        self.items[:] = self[1:] if as_size(index) == 0 else self[:-1]
        return item

    def insert(self, index: Any, value: Any) -> None:
        if as_size(index) != 0:
            self._escape()
        self.items.insert(0, value)

    def reverse(self) -> None:
        self.items[:] = [
            Run(item.series.reversed()) if isinstance(item, Run) else item
            for item in self.items[::-1]
        ]

    def unpacked(self, before: int, after: int | None) -> list[Any]:
        """For an assignment with that many targets before and after its starred one, if any."""
        if after is None:
            return list(self.series())
        if not active(ComputingBuilder).holds(self.count >= before + after):
            raise ValueError("not enough values to unpack")
        first, last = [self[i] for i in range(before)], [self[i] for i in range(-after, 0)]
        return [*first, *self[before : -after or None], *last]

    def transposed(self) -> list[tuple[Any, ...]]:
        """`zip(*items)`."""
        if not active(ComputingBuilder).holds(self.count > 0):
            return []
        runs = [item for item in self.items if isinstance(item, Run)]
        rows = [item for item in self.items if not isinstance(item, Run)]
        rows += [run.block.template if run.block else run.series.item(0) for run in runs]
        if any(children(row) is None for row in rows):
            self._escape()

        def part(item: Any, i: int) -> Any:
            if not isinstance(item, Run):
                return item[i]
            return Run(
                Series(item.series.count, lambda at: item.series.item(at)[i]), _column(item, i)
            )

        return [tuple(part(item, i) for item in self.items) for i in range(min(map(len, rows)))]


def _column(run: Run, number: int) -> Block | None:
    block = run.block
    if block is None or not all(isinstance(item, torch.Tensor) for item in block.template):
        return None
    return Block(block.template[number], [block.columns[number]], block.axis, block.prefer)


def _ends(index: Any) -> tuple[Any, ...]:
    return (index.start, index.stop, index.step) if isinstance(index, slice) else (index,)


def series_of(iterable: Any, consume: bool = False) -> Series | None:
    """The iterable's items, if they can be had by position. `consume` uses up an iterator."""
    control = active(ControlState)
    if isinstance(iterable, Series):
        return iterable
    if isinstance(iterable, range):
        return Range(iterable.start, len(iterable), iterable.step)
    if isinstance(iterable, Lazy):
        is_older = any(id(iterable) in snapshot.iterators for snapshot, _ in control.snapshots)
        if is_older:
            return None
        rest = iterable.rest()
        if consume:
            iterable.taken = iterable.series.count
        return rest
    if isinstance(iterable, torch.Tensor) and iterable.dim():
        return parts(active(Memory).view_of(iterable).shape[0], lambda i: iterable.select(0, i))
    if id(iterable) in control.parts:
        return Spliced(control.parts[id(iterable)].items).series()
    return Spliced(iterable).series() if has_runs(iterable) else None
