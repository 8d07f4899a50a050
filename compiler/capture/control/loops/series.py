"""Sequences whose length may be symbolic, and whose items are made when they are asked for."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ...base.context import active
from ...lowering.computed import ComputingBuilder
from ...sizes.arithmetic import Size, ceil_div, choose, plain
from ...sizes.oracle import SizeOracle
from ...sizes.symbols import MOST_LATE
from ...tracer.memory import Memory

# An iterator gives this many items one by one before its length has to be fixed.
MOST_TAKEN = 2


class Series:
    """`item` takes a position in `0..count - 1`."""

    def __init__(self, count: Size, item: Callable[[Size], Any]) -> None:
        self.count = plain(count)
        self.item = item

    def __len__(self) -> int:
        return int(active(SizeOracle).number(self.count))

    def __bool__(self) -> bool:
        return active(ComputingBuilder).holds(self.count > 0)

    def __iter__(self) -> Iterator[Any]:
        return map(self.item, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.sliced(index)
        return self.item(wrapped(index, self.count))

    def reversed(self) -> Series:
        return Series(self.count, lambda i: self.item(plain(self.count - 1 - i)))

    def sliced(self, part: slice) -> Series:
        positions = Range.of(*_slice_ends(part, self.count))
        return Series(
            positions.count, lambda i: self.item(plain(positions.start + i * positions.step))
        )


class Range(Series):
    def __init__(self, start: Size, count: Size, step: Size) -> None:
        super().__init__(count, lambda i: active(SizeOracle).number(start + i * step))
        self.start, self.step = start, step

    @staticmethod
    def of(*ends: Size) -> Range:
        start, stop, step = (0, ends[0], 1) if len(ends) == 1 else (*ends, 1)[:3]
        builder = active(ComputingBuilder)
        sign = 1 if builder.holds(step > 0) else -1
        if not builder.holds(sign * step > 0):
            raise ValueError("range() arg 3 must not be zero")
        return Range(start, builder.max(ceil_div(sign * (stop - start), sign * step), 0), step)

    def __contains__(self, item: Any) -> bool:
        memory = active(Memory)
        offset = item - memory.sizes.number(self.start)
        step, count = map(memory.sizes.number, (self.step, self.count))
        return bool(offset % step == 0 and 0 <= offset // step < count)


class Iterations(Series):
    """A guess at how often a `while` statement's body runs. More runs follow, if it is wrong."""


class Endless(Series):
    """The iterations of a loop that only a jump ends."""

    def __init__(self, item: Callable[[Size], Any] = lambda position: None) -> None:
        super().__init__(MOST_LATE, item)


class Lazy:
    """What `zip`, `enumerate` and `reversed` return. A loop takes it whole."""

    def __init__(self, series: Series) -> None:
        self.series = series
        self.taken: Size = 0

    def __iter__(self) -> Lazy:
        return self

    def __next__(self) -> Any:
        if not active(ComputingBuilder).holds(self.series.count > self.taken):
            raise StopIteration
        self.taken += 1
        if self.taken > MOST_TAKEN:
            len(self.series)
        return self.series.item(self.taken - 1)

    def rest(self) -> Series:
        series, taken = self.series, self.taken
        return (
            series if taken == 0 else Series(series.count - taken, lambda i: series.item(taken + i))
        )

    def __length_hint__(self) -> int:
        return self.taken if isinstance(self.taken, int) else 1 << 62


def as_size(index: Any) -> Size:
    index = index.item() if isinstance(index, torch.Tensor) else index
    if isinstance(index, torch.SymInt):
        return active(SizeOracle).expression(index)
    return operator.index(index)


def wrapped(index: Any, count: Size) -> Size:
    """The position that a Python index names."""
    builder, sizes, position = active(ComputingBuilder), active(SizeOracle), as_size(index)
    message = "list index out of range"
    if sizes.depends_on_values(position) and not builder.proves(position >= 0):
        position = choose(position < 0, position + count, position)
    elif not builder.holds(position >= 0):
        position += count
    for is_inside in (position >= 0, position < count):
        if not (builder.proves(is_inside) or sizes.expect(is_inside, message)):
            raise IndexError(message)
    return plain(position)


def _slice_ends(part: slice, count: Size) -> tuple[Size, Size, Size]:
    builder = active(ComputingBuilder)
    step = 1 if part.step is None else as_size(part.step)
    low, high = (0, count) if builder.holds(step > 0) else (-1, count - 1)

    def clamped(end: Any, default: Size) -> Size:
        if end is None:
            return default
        size = as_size(end)
        return (
            builder.min(size, high) if builder.holds(size >= 0) else builder.max(size + count, low)
        )

    first, last = (low, high) if low == 0 else (high, low)
    return clamped(part.start, first), clamped(part.stop, last), step


def parts(count: Size, take: Callable[[Any], Any]) -> Series:
    """Parts of a tensor, each taken by its position as a Python number."""
    return Series(count, lambda position: take(active(SizeOracle).number(position)))
