"""Sliding windows over a tensor's last axes, and their transpose."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.builder import Builder
from ..sizes.arithmetic import Size, ceil_div, floor_div
from .array import Array, Operand
from .movement import pad_or_crop
from .shapes import per_axis, replaced

_MOST_SHIFTED_TERMS = 4


@dataclass(frozen=True)
class Sliding:
    """How a window moves along one axis."""

    size: Size
    stride: Size
    before: Size
    after: Size
    dilation: Size
    round_up: bool = False

    @property
    def span(self) -> Size:
        return (self.size - 1) * self.dilation + 1

    def count(self, builder: Builder, length: Size) -> Size:
        room = length + self.before + self.after - self.span
        if self.round_up:
            # The last window must start before the padding at the end.
            starts = ceil_div(length + self.before, self.stride)
            count = builder.min(ceil_div(room, self.stride) + 1, starts)
        else:
            count = floor_div(room, self.stride) + 1
        if not builder.holds(count > 0):
            raise RuntimeError(f"a window of {self.span} does not fit an input of size {length}")
        return count


def slidings(
    rank: int,
    size: Sequence[Size],
    stride: Sequence[Size],
    padding: Sequence[Size],
    dilation: Sequence[Size] = (1,),
    round_up: bool = False,
) -> list[Sliding]:
    """From ATen's arguments, in which no stride means the window's size."""
    columns = (
        per_axis(given, rank)
        for given in (size, size if stride in (None, [], ()) else stride, padding, dilation)
    )
    rows = list(zip(*columns, strict=True))
    if any(
        (value < least) is True
        for row in rows
        for value, least in zip(row, (1, 1, 0, 1), strict=True)
    ):
        raise RuntimeError(
            "sizes, strides and dilations must be positive, and padding not negative"
        )
    return [Sliding(k, s, p, p, d, round_up) for k, s, p, d in rows]


def windows(x: Array, axes: Sequence[Sliding], padding: Operand = 0) -> Array:
    """`[…, *lengths]` becomes `[…, *counts, *window sizes]`."""
    builder, first = x.builder, x.rank - len(axes)
    counts = [s.count(builder, length) for s, length in zip(axes, x.shape[first:], strict=True)]
    for axis, (sliding, count) in enumerate(zip(axes, counts, strict=True), first):
        overhang = (count - 1) * sliding.stride + sliding.span - sliding.before - x.shape[axis]
        most = sliding.after + (sliding.stride - 1 if sliding.round_up else 0)
        after = max(overhang, 0) if isinstance(overhang, int) else most
        x = x.pad(axis, sliding.before, after, padding)
    for i, (sliding, count) in enumerate(zip(axes, counts, strict=True)):
        x = x.window(first + 2 * i, count, sliding.size, sliding.stride, sliding.dilation)
    return sizes_last(x, len(axes))


def sizes_last(x: Array, rank: int) -> Array:
    """`[…, count, size, count, size]` becomes `[…, count, count, size, size]`."""
    first = x.rank - 2 * rank
    return x.permute([*range(first), *range(first, x.rank, 2), *range(first + 1, x.rank, 2)])


def _overlaps_little(sliding: Sliding) -> bool:
    is_fixed = isinstance(sliding.size, int) and isinstance(sliding.stride, int)
    return (
        is_fixed
        and sliding.dilation == 1
        and bool(sliding.stride < sliding.size <= _MOST_SHIFTED_TERMS * sliding.stride)
    )


def _shifted_sum(x: Array, axis: int, sliding: Sliding) -> Array:
    """Each result reads its few terms, which fuses where a scatter would not."""
    terms = int(ceil_div(sliding.size, sliding.stride))

    def term(number: int) -> Array:
        start = number * sliding.stride
        width = min(sliding.stride, sliding.size - start)
        part = x.slice(axis + 1, start, width).pad(axis + 1, 0, sliding.stride - width)
        return part.pad(axis, number, terms - 1 - number)

    # From the last tap, which is the order of a scatter.
    total = functools.reduce(operator.add, map(term, reversed(range(terms))))
    return total.flatten(axis, axis + 2)


def overlap_add(x: Array, axes: Sequence[Sliding], lengths: Sequence[Size]) -> Array:
    """Sums `[…, *counts, *window sizes]` into `[…, *lengths]`: the transpose of `windows`."""
    rank, first = len(axes), x.rank - 2 * len(axes)
    x = x.permute([*range(first), *(first + i + j for i in range(rank) for j in (0, rank))])
    for axis, (sliding, length) in enumerate(zip(axes, lengths, strict=True), first):
        count = x.shape[axis]
        covered = (count - 1) * sliding.stride + sliding.span
        parts = x.flatten(axis, axis + 2)
        if _overlaps_little(sliding):
            parts = _shifted_sum(x, axis, sliding).slice(axis, 0, covered)
        elif sliding.size != sliding.stride or sliding.dilation != 1:
            starts = Array.iota(x.builder, count).unsqueeze(1) * sliding.stride
            places = starts + Array.iota(x.builder, sliding.size) * sliding.dilation
            zeros = x.filled(0, replaced(parts.shape, axis, covered))
            parts = zeros.scatter(axis, places.along(axis, parts.rank), parts, "add")
        x = pad_or_crop(parts, axis, -sliding.before, length + sliding.before - covered)
    return x
