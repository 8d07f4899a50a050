"""Reads at positions that a tensor gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..base.errors import Unsupported
from ..ir.nodes import Shape
from ..sizes.arithmetic import Size
from .array import Array, concat
from .late_sizes import coordinates, selected, size_from
from .movement import inverse
from .registry import Call, lowers
from .shapes import equal, joint_shape, wrap_axis

MASK_TYPES = (torch.bool, torch.uint8)


def checked(index: Array, size: Size, wrap: bool = False) -> Array:
    """`i64` positions in `0..size - 1`. With `wrap`, negative ones count from the end."""
    index = index.cast(torch.int64)
    if wrap:
        index = (index < 0).select(index + size, index)
    ((index >= 0) & (index < size)).check("index out of range")
    return index


def at_least_vector(x: Array) -> Array:
    return x if x.rank else x.reshape([1])


def cropped(x: Array, shape: Shape, skip: int | None = None) -> Array:
    """The corner of `x` that has `shape`, on every axis but `skip`."""
    for axis, size in enumerate(shape):
        if axis != skip:
            x.builder.require(size <= x.shape[axis], "the index is larger than the tensor")
            x = x.slice(axis, 0, size)
    return x


@lowers("embedding", infers_types=True)
def _embedding(call: Call, table: Array, ids: Array, *_: Any) -> Array:
    if table.rank != 2 or ids.dtype not in (torch.int64, torch.int32):
        raise RuntimeError("an embedding needs a matrix of weights, and i64 or i32 indices")
    return table.take(0, checked(ids, table.shape[0]))


@lowers("index_select")
def _index_select(call: Call, x: Array, dim: int, index: Array) -> Array:
    x, axis = at_least_vector(x), wrap_axis(dim, x.rank)
    return x.take(axis, checked(index, x.shape[axis])).reshape(call.shape)


@lowers("take")
def _take(call: Call, x: Array, index: Array) -> Array:
    return x.flatten().take(0, checked(index, x.count, wrap=True))


@lowers("gather")
def _gather(call: Call, x: Array, dim: int, index: Array, sparse_grad: bool) -> Array:
    if index.count == 0:
        return x.filled(0, call.shape)
    x, index, axis = at_least_vector(x), at_least_vector(index), wrap_axis(dim, x.rank)
    source = cropped(x, index.shape, axis)
    return source.gather(axis, checked(index, x.shape[axis])).reshape(call.shape)


@dataclass(frozen=True)
class Selection:
    """Advanced indexing, seen as one index into one axis.

    `order` brings the indexed axes together at `axis`, where NumPy's rules put the index's axes.
    """

    order: list[int]
    axis: int
    merged: int
    index: Array

    @staticmethod
    def of(x: Array, indices: Sequence[Array | None]) -> "Selection":
        indices, in_bounds = _without_masks(x, indices)
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        if len(indices) > x.rank or not given:
            raise IndexError(f"{len(given)} indices do not fit a tensor of rank {x.rank}")
        axes = list(given)
        start = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
        others = [axis for axis in range(x.rank) if axis not in given]
        shape = joint_shape(x.builder, [index.shape for index in given.values()])
        places = [
            given[axis] if axis in in_bounds else checked(given[axis], x.shape[axis], wrap=True)
            for axis in axes
        ]
        index = places[0]
        for axis, place in zip(axes[1:], places[1:], strict=True):
            index = index * x.shape[axis] + place
        order = others[:start] + axes + others[start:]
        return Selection(order, start, len(axes), index.broadcast(shape))

    def merge(self, x: Array) -> Array:
        return x.permute(self.order).flatten(self.axis, self.axis + self.merged)

    def unmerge(self, merged: Array, shape: Shape) -> Array:
        return merged.reshape([shape[axis] for axis in self.order]).permute(inverse(self.order))


def _without_masks(
    x: Array, indices: Sequence[Array | None]
) -> tuple[list[Array | None], set[int]]:
    """One index for each axis, and the axes whose indices come from masks."""
    spelled: list[Array | None] = []
    masked: set[int] = set()
    for index in indices:
        if index is None or index.dtype not in MASK_TYPES:
            spelled.append(index)
            continue
        axes = range(len(spelled), len(spelled) + index.rank)
        if not index.rank:
            raise Unsupported("a mask of rank 0 among other indices", "test it with `if`")
        if axes.stop > x.rank:
            raise IndexError(f"a mask of rank {index.rank} does not fit a tensor of rank {x.rank}")
        for size, axis in zip(index.shape, axes, strict=True):
            if not x.builder.holds(equal(size, x.shape[axis])):
                raise IndexError(
                    f"a mask of shape {list(index.shape)} does not fit {list(x.shape)}"
                )
        masked.update(axes)
        spelled += coordinates(selected(index), index)
    return spelled, masked


@lowers("index.Tensor _unsafe_index.Tensor", infers_types=True)
def _index(call: Call, x: Array, indices: list[Array | None]) -> Array:
    if any(index is not None and index.dtype.is_floating_point for index in indices):
        raise IndexError("tensors used as indices must be integers or booleans")
    selection = Selection.of(x, indices)
    return selection.merge(x).take(selection.axis, selection.index)


@lowers("one_hot", infers_types=True)
def _one_hot(call: Call, x: Array, classes: Size) -> Array:
    if classes == -1:
        call.builder.require(x.count > 0, "cannot infer the number of classes of an empty tensor")
        classes = size_from(x.flatten().reduce("amax", [0]).apply("max", 0) + 1)
    places = checked(x, classes).unsqueeze(x.rank)
    return places.eq(Array.iota(call.builder, classes)).cast(torch.int64)


@lowers("repeat_interleave.Tensor", infers_types=True)
def _repeated_positions(call: Call, given: Array, total: Size | None) -> Array:
    if given.rank != 1 or given.dtype not in (torch.int64, torch.int32):
        raise RuntimeError("repeat_interleave needs a vector of i64 or i32 repeats")
    counts = given.cast(torch.int64)
    (counts >= 0).check("repeats can not be negative")
    if total is None:
        total = size_from(counts.reduce("sum", [0]))
    else:
        counts.reduce("sum", [0]).eq(total).check("output_size is not the sum of the repeats")
    return segment_of(counts.emit("scan", [], counts.shape, [0], "add"), total).cast(given.dtype)


def segment_of(ends: Array, total: Size) -> Array:
    """For each of `total` positions, how many of the ascending `ends` are at or before it."""
    marks = ends.filled(0, [total + 1]).scatter(0, ends, ends.filled(1), "add")
    return marks.emit("scan", [], marks.shape, [0], "add").slice(0, 0, total)


@lowers("nonzero_static")
def _first_nonzero(call: Call, x: Array, count: Size, filler: int) -> Array:
    flags = x.cast(torch.bool).cast(torch.int64).flatten()
    places = segment_of(flags.emit("scan", [], flags.shape, [0], "add"), count).unsqueeze(1)
    columns = [places.filled(0, (count, 0)), *coordinates(places, x)]
    return places.apply("lt", x.count).select(concat(columns, 1), filler)
