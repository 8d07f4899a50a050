"""Reads at positions that a tensor gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..base.errors import Unsupported
from ..ir.nodes import Shape
from ..sizes.arithmetic import Size, product
from .array import Array, concat
from .movement import inverse
from .registry import Call, lowers
from .shapes import joint_shape, wrap_axis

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
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        if any(index.dtype in MASK_TYPES for index in given.values()):
            raise Unsupported(
                "indexing by a mask gives a size that depends on the data",
                "use torch.where or masked_fill, which keep the shape",
            )
        if len(indices) > x.rank or not given:
            raise IndexError(f"{len(given)} indices do not fit a tensor of rank {x.rank}")
        axes = list(given)
        start = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
        others = [axis for axis in range(x.rank) if axis not in given]
        shape = joint_shape(x.builder, [index.shape for index in given.values()])
        places = [checked(given[axis], x.shape[axis], wrap=True) for axis in axes]
        index = places[0]
        for axis, place in zip(axes[1:], places[1:], strict=True):
            index = index * x.shape[axis] + place
        order = others[:start] + axes + others[start:]
        return Selection(order, start, len(axes), index.broadcast(shape))

    def merge(self, x: Array) -> Array:
        return x.permute(self.order).flatten(self.axis, self.axis + self.merged)

    def unmerge(self, merged: Array, shape: Shape) -> Array:
        return merged.reshape([shape[axis] for axis in self.order]).permute(inverse(self.order))


@lowers("index.Tensor _unsafe_index.Tensor", infers_types=True)
def _index(call: Call, x: Array, indices: list[Array | None]) -> Array:
    if any(index is not None and index.dtype.is_floating_point for index in indices):
        raise IndexError("tensors used as indices must be integers or booleans")
    selection = Selection.of(x, indices)
    return selection.merge(x).take(selection.axis, selection.index)


@lowers("one_hot", infers_types=True)
def _one_hot(call: Call, x: Array, classes: Size) -> Array:
    if classes == -1:
        raise Unsupported("one_hot's width depends on the data", "pass num_classes")
    places = checked(x, classes).unsqueeze(x.rank)
    return places.eq(Array.iota(call.builder, classes)).cast(torch.int64)


@lowers("repeat_interleave.Tensor")
def _repeated_positions(call: Call, counts: Array, total: Size | None) -> Array:
    if total is None:
        raise Unsupported("repeat_interleave's size depends on the data", "pass output_size")
    counts = counts.cast(torch.int64)
    (counts >= 0).check("repeats can not be negative")
    counts.reduce("sum", [0]).eq(total).check("output_size is not the sum of the repeats")
    return segment_of(counts.emit("scan", [], counts.shape, [0], "add"), total)


def segment_of(ends: Array, total: Size) -> Array:
    """For each of `total` positions, how many of the ascending `ends` are at or before it."""
    marks = ends.filled(0, [total + 1]).scatter(0, ends, ends.filled(1), "add")
    return marks.emit("scan", [], marks.shape, [0], "add").slice(0, 0, total)


@lowers("nonzero_static")
def _first_nonzero(call: Call, x: Array, count: Size, filler: int) -> Array:
    flags = x.cast(torch.bool).cast(torch.int64).flatten()
    places = segment_of(flags.emit("scan", [], flags.shape, [0], "add"), count).unsqueeze(1)
    columns = [places.filled(0, (count, 0))]
    for axis, size in enumerate(x.shape):
        columns.append((places / product(x.shape[axis + 1 :])).apply("fmod", size))
    return places.apply("lt", x.count).select(concat(columns, 1), filler)
