"""Max and average pooling, plain and adaptive."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..sizes.arithmetic import Size, ceil_div, floor_div, product
from .array import Array, Operand
from .dtypes import lowest
from .registry import Call, lowers
from .shapes import per_axis
from .windows import Sliding, overlap_add, sizes_last, slidings, windows

# Gives `[…, *counts, *window sizes]`, with the number in the places outside the input.
type Windowing = Callable[[Array, Operand], Array]


def _pooled_rank(call: Call, x: Array) -> int:
    rank = int(re.findall(r"\d", call.name)[0])
    if x.rank not in (rank + 1, rank + 2):
        raise RuntimeError(f"{call.name} needs a tensor of rank {rank + 1} or {rank + 2}")
    return rank


def _pool_axes(rank: int, *arguments: Any) -> list[Sliding]:
    axes = slidings(rank, *arguments)
    if any((2 * sliding.before > sliding.span) is True for sliding in axes):
        raise RuntimeError("padding must be at most half of the window")
    return axes


def _pool(op: str, windowed: Array, rank: int) -> Array:
    taps = range(windowed.rank - rank, windowed.rank)
    return windowed.reduce(op, taps).squeeze(taps)


def _maxima(x: Array, rank: int, windowing: Windowing, with_indices: bool) -> Array | list[Array]:
    values = windowing(x.widen(), lowest(x.dtype))
    maxima = _pool("amax", values, rank)
    if not with_indices:
        return maxima.cast(x.dtype)
    plane = x.shape[-rank:]
    places = windowing(Array.iota(x.builder, product(plane)).reshape(plane), -1)
    # Eager reports the first maximum, or else the last NaN.
    is_maximum = values.eq(maxima.reshape(maxima.shape + (1,) * rank)) & (places >= 0)
    first = _pool("amin", is_maximum.select(places, product(plane)), rank)
    last_nan = _pool("amax", values.is_nan().select(places, -1), rank)
    return [maxima.cast(x.dtype), (last_nan < 0).select(first, last_nan)]


@lowers(
    "max_pool1d max_pool2d max_pool3d "
    "max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices",
    infers_types=True,
)
def _max_pool(call: Call, x: Array, *arguments: Any) -> Array | list[Array]:
    rank = _pooled_rank(call, x)
    axes = _pool_axes(rank, *arguments)
    return _maxima(x, rank, lambda y, pad: windows(y, axes, pad), call.name.endswith("indices"))


def _outer_product(factors: Sequence[Array]) -> Array:
    rank = len(factors)
    laid = (f.along(axis, rank) if f.rank else f for axis, f in enumerate(factors))
    return functools.reduce(operator.mul, laid)


def _divisor(
    x: Array, axes: Sequence[Sliding], with_padding: bool, override: int | None
) -> Operand:
    if override is not None:
        return override
    if all(not s.round_up and (with_padding or s.before == 0) for s in axes):
        return product(sliding.size for sliding in axes)
    sizes = []
    for sliding, length in zip(axes, x.shape[-len(axes) :], strict=True):
        margin = sliding.before if with_padding else 0
        starts = Array.iota(x.builder, sliding.count(x.builder, length)) * sliding.stride
        starts -= sliding.before
        ends = (starts + sliding.size).apply("min", length + margin)
        sizes.append(ends - starts.apply("max", -margin))
    return _outer_product(sizes).cast(x.dtype)


@lowers("avg_pool1d avg_pool2d avg_pool3d", infers_types=True)
def _average_pool(call: Call, x: Array, *arguments: Any) -> Array:
    size, stride, padding, round_up, with_padding, override = (*arguments, None)[:6]
    rank, wide = _pooled_rank(call, x), x.widen()
    axes = _pool_axes(rank, size, stride, padding, [1], round_up)
    totals = _pool("sum", windows(wide, axes), rank)
    return totals.apply("div", _divisor(wide, axes, with_padding, override)).cast(x.dtype)


@lowers("avg_pool2d_backward avg_pool3d_backward")
def _average_pool_gradient(call: Call, grad: Array, x: Array, *arguments: Any) -> Array:
    size, stride, padding, round_up, with_padding, override = arguments
    rank = _pooled_rank(call, x)
    axes = _pool_axes(rank, size, stride, padding, [1], round_up)
    shares = grad.widen() / _divisor(x.widen(), axes, with_padding, override)
    parts = shares.reshape(grad.shape + (1,) * rank)
    parts = parts.broadcast((*grad.shape, *(sliding.size for sliding in axes)))
    return overlap_add(parts, axes, x.shape[-rank:])


@lowers(
    "max_pool2d_with_indices_backward max_pool3d_with_indices_backward "
    "adaptive_max_pool2d_backward adaptive_max_pool3d_backward"
)
def _max_pool_gradient(call: Call, grad: Array, x: Array, *arguments: Any) -> Array:
    axis, places = x.rank - _pooled_rank(call, x), arguments[-1]
    zeros = grad.widen().filled(0, x.shape).flatten(axis)
    return zeros.scatter(axis, places.flatten(axis), grad.widen().flatten(axis), "add").reshape(
        x.shape
    )


def _adaptive_limits(x: Array, length: Size, count: Size) -> tuple[Array, Array]:
    """Where each adaptive window starts and ends."""
    index = Array.iota(x.builder, count)
    return index * length / count, ((index + 1) * length + (count - 1)) / count


def _even_size(length: Size, count: Size) -> Size | None:
    """The windows' size, if they are known to tile the axis."""
    if count == 0:
        return 1
    size = floor_div(length, count)
    return size if size * count == length else None


def _adaptive_places(x: Array, length: Size, count: Size) -> tuple[Array, Array]:
    """The positions in each window, padded to one size, and which of them are real."""
    starts, ends = (limit.unsqueeze(1) for limit in _adaptive_limits(x, length, count))
    places = starts + Array.iota(x.builder, ceil_div(length, x.builder.max(count, 1)) + 1)
    return places, places < ends


def _adaptive_windows(x: Array, counts: Sequence[Size], padding: Operand) -> Array:
    first = x.rank - len(counts)
    for i, count in enumerate(counts):
        axis = first + 2 * i
        length = x.shape[axis]
        x.builder.require(length > 0, "adaptive pooling needs a non-empty input")
        if (size := _even_size(length, count)) is not None:
            x = x.slice(axis, 0, count * size)
            x = x.reshape((*x.shape[:axis], count, size, *x.shape[axis + 1 :]))
            continue
        places, real = _adaptive_places(x, length, count)
        real = real.reshape(real.shape + (1,) * (x.rank - axis - 1))
        x = real.select(x.take(axis, places), padding)
    return sizes_last(x, len(counts))


def _adaptive_divisor(x: Array, counts: Sequence[Size]) -> Array:
    sizes = []
    for length, count in zip(x.shape[-len(counts) :], counts, strict=True):
        if (size := _even_size(length, count)) is not None:
            sizes.append(Array.full(x.builder, size, torch.int64))
        else:
            starts, ends = _adaptive_limits(x, length, count)
            sizes.append(ends - starts)
    return _outer_product(sizes).cast(x.dtype)


@lowers(
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d "
    "_adaptive_avg_pool2d _adaptive_avg_pool3d",
    infers_types=True,
)
def _adaptive_average_pool(call: Call, x: Array, sizes: list[Size]) -> Array:
    rank, wide = int(call.name[-2]), x.widen()
    counts = per_axis(sizes, rank)
    if x.rank < rank or not x.dtype.is_floating_point:
        raise RuntimeError(
            f"{call.name} needs floating-point numbers in at least {rank} dimensions"
        )
    if counts == [1] * rank:
        return wide.mean(range(x.rank - rank, x.rank)).cast(x.dtype)
    totals = _pool("sum", _adaptive_windows(wide, counts, 0), rank)
    return (totals / _adaptive_divisor(wide, counts)).cast(x.dtype)


@lowers("_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward")
def _adaptive_average_pool_gradient(call: Call, grad: Array, x: Array) -> Array:
    rank = _pooled_rank(call, x)
    shares = grad.widen() / _adaptive_divisor(x.widen(), grad.shape[-rank:])
    for axis in range(x.rank - rank, x.rank):
        places, real = _adaptive_places(x, x.shape[axis], grad.shape[axis])
        real = real.reshape(real.shape + (1,) * (x.rank - axis - 1))
        parts = real.select(shares.unsqueeze(axis + 1), 0).flatten(axis, axis + 2)
        zeros = parts.filled(0, (*x.shape[: axis + 1], *grad.shape[axis + 1 :]))
        shares = zeros.scatter(axis, places.along(axis, x.rank), parts, "add")
    return shares


@lowers("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", infers_types=True)
def _adaptive_max_pool(call: Call, x: Array, sizes: list[Size]) -> Array | list[Array]:
    rank = _pooled_rank(call, x)
    counts = per_axis(sizes, rank)
    return _maxima(x, rank, lambda y, pad: _adaptive_windows(y, counts, pad), True)
