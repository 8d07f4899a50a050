"""Eager's strides. They decide only which tensors share memory; the IR has none."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from ..ir.builder import Builder
from ..ir.nodes import Shape
from ..sizes.arithmetic import Condition, Size, equation, plain

type Judge = Callable[[Condition], bool]


@dataclass(frozen=True)
class Layout:
    """Unless it is `certain`, eager may have chosen other strides."""

    strides: Shape
    certain: bool = True


def dense_strides(shape: Shape, order: Sequence[int] | None = None) -> Shape:
    """`order` lists the axes from the outermost in memory."""
    return _dense_strides(tuple(shape), tuple(order or range(len(shape))))


@functools.lru_cache(maxsize=4096)
def _dense_strides(shape: Shape, order: tuple[int, ...]) -> Shape:
    strides: list[Size] = [1] * len(shape)
    step: Size = 1
    for axis in reversed(order):
        strides[axis] = step
        step = plain(step * (shape[axis] or 1))
    return tuple(strides)


def format_order(memory_format: torch.memory_format, rank: int) -> list[int]:
    if memory_format in (torch.channels_last, torch.channels_last_3d):
        if rank != (4 if memory_format == torch.channels_last else 5):
            raise RuntimeError(f"a tensor of rank {rank} cannot have the format {memory_format}")
        return [0, *range(2, rank), 1]
    return list(range(rank))


def equal(a: Size, b: Size, judge: Judge) -> bool:
    if a == b or (isinstance(a, int) and isinstance(b, int)):
        return bool(a == b)
    return judge(equation(a, b))


def is_dense(shape: Shape, strides: Shape, order: Sequence[int], judge: Judge) -> bool:
    wanted = dense_strides(shape, order)
    axes = zip(shape, strides, wanted, strict=True)
    if all(equal(a, b, judge) or equal(size, 1, judge) for size, a, b in axes):
        return True
    return any(equal(size, 0, judge) for size in shape)


def view_strides(shape: Shape, strides: Shape, wanted: Shape, judge: Judge) -> Shape | None:
    """The strides with which the same memory has the wanted shape, if there are any."""
    runs: list[tuple[Size, Size]] = []
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size == 1:
            continue
        if runs and equal(stride, runs[-1][0] * runs[-1][1], judge):
            runs[-1] = runs[-1][0] * size, runs[-1][1]
        elif not equal(size, 1, judge):
            runs.append((size, stride))
    if len(runs) <= 1 or any(equal(size, 0, judge) for size in shape):
        return tuple(plain(s * (runs[0][1] if runs else 1)) for s in dense_strides(wanted))
    found: list[Size] = []
    taken: Size = 1
    for size in reversed(wanted):
        if len(runs) > 1 and equal(taken, runs[0][0], judge):
            runs, taken = runs[1:], 1
        found.append(plain(taken * runs[0][1]))
        taken *= size
    return tuple(reversed(found)) if len(runs) == 1 else None


def only_splits(shape: Shape, wanted: Shape, judge: Judge) -> bool:
    """Whether the wanted shape merges no axes, which makes it a view whatever the strides are."""
    if sum(size != 1 for size in shape) <= 1:
        return True
    return view_strides(shape, (-1,) * len(shape), wanted, judge) is not None


def memory_order(builder: Builder, shape: Shape, strides: Shape) -> list[int]:
    """The axes that have extent in memory, from the outermost."""
    axes = [axis for axis, size in enumerate(shape) if size != 1 and strides[axis] != 0]
    return sorted(axes, key=lambda axis: -builder.ranges.bounds(strides[axis])[1])


def elementwise_layout(
    builder: Builder, shape: Shape, operands: Sequence[tuple[Shape, Layout]]
) -> Layout:
    """An elementwise result keeps the order of axes on which its operands agree."""
    orders = [
        [axis + len(shape) - len(sizes) for axis in memory_order(builder, sizes, layout.strides)]
        for sizes, layout in operands
    ]
    certain = all(layout.certain for _, layout in operands)
    if all(order == sorted(order) for order in orders):
        return Layout(dense_strides(shape), certain)
    longest = max(orders, key=len)
    units = [axis for axis, size in enumerate(shape) if size == 1]
    agreed = all(order == [axis for axis in longest if axis in order] for order in orders)
    if not agreed or len(longest) + len(units) != len(shape):
        return Layout(dense_strides(shape), certain=False)
    return Layout(dense_strides(shape, units + longest), certain)
