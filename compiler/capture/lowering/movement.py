"""Copies that rearrange elements: joining, repeating, flipping, padding and triangles."""

from collections.abc import Sequence
from typing import Any

from ..sizes.arithmetic import Size, modulo
from .array import Array, Operand, concat
from .registry import Call, lowers
from .result_types import joined, same
from .shapes import equal, match, replaced, wrap_axes, wrap_axis


def _concat_alike(parts: list[Array], axis: int) -> Array:
    for part in parts[1:]:
        if part.rank != parts[0].rank:
            raise RuntimeError("tensors to be joined must have the same number of dimensions")
        for other, (a, b) in enumerate(zip(parts[0].shape, part.shape, strict=True)):
            if other != axis:
                match(part.builder, a, b, f"the sizes of joined tensors in dimension {other}")
    return concat(parts, axis)


@lowers("cat", joined)
def _join(call: Call, arrays: list[Array], dim: int) -> Array:
    # An empty vector may stand beside tensors of any rank.
    rank = max(x.rank for x in arrays)
    if any(x.rank == 0 for x in arrays):
        raise RuntimeError("a zero-dimensional tensor cannot be concatenated")
    kept = [x for x in arrays if not (x.rank == 1 < rank and x.builder.holds(equal(x.count, 0)))]
    if all(x.shape == (0,) for x in kept):
        return kept[0]
    return _concat_alike([call.array(x) for x in kept], wrap_axis(dim, rank))


@lowers("stack", joined)
def _stack(call: Call, arrays: list[Array], dim: int) -> Array:
    axis = wrap_axis(dim, arrays[0].rank + 1)
    return _concat_alike([call.array(x).unsqueeze(axis) for x in arrays], axis)


@lowers("_unsafe_view")
def _reshape(call: Call, x: Array, shape: Any) -> Array:
    return x.reshape(call.shape)


@lowers("flip", same)
def _flip(call: Call, x: Array, dims: list[int]) -> Array:
    for axis in wrap_axes(dims, x.rank) if dims else ():
        x = x.flip(axis)
    return x


@lowers("roll")
def _roll(call: Call, x: Array, shifts: list[Size], dims: list[int]) -> Array:
    rolled = x if dims and x.rank else x.flatten()
    for shift, dim in zip(shifts, dims or [0], strict=True):
        axis = dim % rolled.rank
        size = rolled.shape[axis]
        moved = modulo(shift, call.builder.max(size, 1))
        parts = [rolled.slice(axis, size - moved, moved), rolled.slice(axis, 0, size - moved)]
        rolled = concat(parts, axis)
    return rolled.reshape(x.shape)


def repeat_axis(x: Array, axis: int, outer: Size, inner: Size) -> Array:
    """Repeats each element `inner` times, and the whole axis `outer` times."""
    size = x.shape[axis]
    if size == 1 or outer * inner == 1:
        return x.broadcast(replaced(x.shape, axis, outer * size * inner))
    spread = x.reshape(replaced(x.shape, axis, 1, size, 1))
    return spread.broadcast(replaced(x.shape, axis, outer, size, inner)).flatten(axis, axis + 3)


@lowers("repeat", same)
def _repeat(call: Call, x: Array, counts: list[Size]) -> Array:
    if len(counts) < x.rank or not all(call.builder.holds(count >= 0) for count in counts):
        raise RuntimeError(f"cannot repeat a tensor of rank {x.rank} by {counts}")
    x = x.reshape((1,) * (len(counts) - x.rank) + x.shape)
    for axis, count in enumerate(counts):
        x = repeat_axis(x, axis, count, 1)
    return x


@lowers("tril triu", same)
def _triangle(call: Call, x: Array, offset: Size) -> Array:
    if x.rank < 2:
        raise RuntimeError(f"{call.name} needs at least 2 dimensions")
    edge, column = x.positions(x.rank - 2).apply("add", offset), x.positions(x.rank - 1)
    return (column <= edge if call.name == "tril" else column >= edge).select(x, 0)


def diagonal_layout(
    x: Array, offset: Size, first: int, second: int
) -> tuple[list[int], Size, Size, Size]:
    """The axis order that puts the matrix last; and the diagonal's start, count and step in it."""
    builder, rows, columns = x.builder, x.shape[first], x.shape[second]
    order = [*(axis for axis in range(x.rank) if axis not in (first, second)), first, second]
    down, right = builder.max(-offset, 0), builder.max(offset, 0)
    count = builder.max(builder.min(rows - down, columns - right), 0)
    return order, down * columns + right, count, columns + 1


def diagonal(x: Array, offset: Size, first: int, second: int) -> Array:
    order, start, count, step = diagonal_layout(x, offset, first, second)
    return x.permute(order).flatten(-2).slice(x.rank - 2, start, count, step)


def with_diagonal(x: Array, values: Array, offset: Size, first: int, second: int) -> Array:
    order, start, _, step = diagonal_layout(x, offset, first, second)
    matrices = x.permute(order)
    written = matrices.flatten(-2).update(x.rank - 2, start, values, step)
    return written.reshape(matrices.shape).permute(inverse(order))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@lowers("diag_embed")
def _diagonal_matrices(call: Call, x: Array, offset: Size, dim1: int, dim2: int) -> Array:
    rank = len(call.shape)
    first, second = dim1 % rank, dim2 % rank
    if offset != 0:
        return with_diagonal(x.filled(0, call.shape), x, offset, first, second)
    order = [*(axis for axis in range(rank) if axis not in (first, second)), first, second]
    grid = x.filled(0, call.shape)
    spread = x.unsqueeze(x.rank - 1).permute(inverse(order))
    return grid.positions(first).eq(grid.positions(second)).select(spread, 0)


def _padded_axes(x: Array, amounts: Sequence[Size]) -> list[tuple[int, Size, Size]]:
    if len(amounts) % 2 or len(amounts) > 2 * x.rank:
        raise RuntimeError(f"cannot pad a tensor of rank {x.rank} by {list(amounts)}")
    return [(x.rank - 1 - i // 2, amounts[i], amounts[i + 1]) for i in range(0, len(amounts), 2)]


def pad_or_crop(x: Array, axis: int, before: Size, after: Size, number: Operand = 0) -> Array:
    builder = x.builder
    size = x.shape[axis] + before + after
    if not builder.holds(size >= 0):
        raise RuntimeError(f"padding by {before} and {after} gives a negative size")
    x = x.pad(axis, builder.max(before, 0), builder.max(after, 0), number)
    return x.slice(axis, builder.max(-before, 0), size)


@lowers("constant_pad_nd", same)
def _pad_with_constant(call: Call, x: Array, amounts: list[Size], number: Operand) -> Array:
    for axis, before, after in _padded_axes(x, amounts):
        x = pad_or_crop(x, axis, before, after, call.array(number))
    return x


def _with_edges(x: Array, axis: int, left: Size, right: Size, reflects: bool) -> list[Array]:
    last = x.shape[axis] - 1
    if reflects:
        return [x.slice(axis, left, left, -1), x, x.slice(axis, last - 1, right, -1)]
    first_edge, last_edge = x.slice(axis, 0, 1), x.slice(axis, last, 1)
    return [repeat_axis(first_edge, axis, left, 1), x, repeat_axis(last_edge, axis, right, 1)]


@lowers(
    "reflection_pad1d reflection_pad2d reflection_pad3d "
    "replication_pad1d replication_pad2d replication_pad3d"
)
def _pad_with_edges(call: Call, x: Array, amounts: list[Size]) -> Array:
    builder, reflects = call.builder, call.name.startswith("reflection")
    # Only the last axis, which comes first, is joined. The others are read by a list of places.
    parts, crops = [x], []
    for axis, before, after in _padded_axes(x, amounts):
        size, left, right = x.shape[axis], builder.max(before, 0), builder.max(after, 0)
        if reflects:
            builder.require(builder.max(left, right) < size, "padding must be less than the size")
        else:
            builder.require(size > 0, "cannot replicate the edge of an empty dimension")
        if axis == x.rank - 1:
            parts = _with_edges(x, axis, left, right, reflects)
        else:
            places = concat(_with_edges(Array.iota(builder, size), 0, left, right, reflects), 0)
            parts = [part.take(axis, places) for part in parts]
        crops.append((axis, left - before, size + before + after))
    x = concat(parts, x.rank - 1)
    for crop in crops:
        x = x.slice(*crop)
    return x
