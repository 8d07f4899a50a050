"""Running totals, sorting and searching."""

import math
from typing import Any

import torch

from ..sizes.arithmetic import Size
from .array import Array, Operand
from .indexing import at_least_vector, checked
from .reductions import extreme_position, orderable
from .registry import Call, lowers
from .result_types import accumulating, given_or, same_float
from .scalars import common_dtype
from .shapes import replaced, wrap_axis


def _scan(x: Array, axis: int, how: str) -> Array:
    return x.emit("scan", [], x.shape, [axis], how)


@lowers("cumsum cumprod", given_or(accumulating))
def _running_total(call: Call, x: Array, dim: int, dtype: Any) -> Array:
    # Eager accumulates float32 in double.
    exact = torch.float64 if call.dtype == torch.float32 else call.operand(0).dtype
    steps = at_least_vector(call.array(x)).cast(torch.int64 if exact == torch.bool else exact)
    how = "add" if call.name == "cumsum" else "mul"
    return _scan(steps, wrap_axis(dim, x.rank), how).reshape(x.shape)


@lowers("cummax cummin")
def _running_extreme(call: Call, x: Array, dim: int) -> list[Array]:
    x, axis = at_least_vector(orderable(x)), wrap_axis(dim, x.rank)
    extremes = _scan(x, axis, call.name[3:])
    records = (x.eq(extremes) | x.is_nan()).select(x.positions(axis), 0)
    return [extremes.reshape(call.shape), _scan(records, axis, "max").reshape(call.shape)]


def sorted_positions(x: Array, axis: int, descending: bool, count: Size | None = None) -> Array:
    """Only the first `count` of them, which is faster than sorting all."""
    shape = x.shape if count is None else replaced(x.shape, axis, count)
    return orderable(x).emit("argsort", [], shape, [axis, int(descending)], dtype=torch.int64)


def _with_values(call: Call, x: Array, axis: int, positions: Array) -> list[Array]:
    return [x.gather(axis, positions).reshape(call.shape), positions.reshape(call.shape)]


@lowers("sort")
def _sort(call: Call, x: Array, dim: int, descending: bool) -> list[Array]:
    x, axis = at_least_vector(x), wrap_axis(dim, x.rank)
    return _with_values(call, x, axis, sorted_positions(x, axis, descending))


@lowers("sort.stable")
def _stable_sort(call: Call, x: Array, stable: Any, dim: int, descending: bool) -> list[Array]:
    return _sort(call, x, dim, descending)


@lowers("topk")
def _top(call: Call, x: Array, count: Size, dim: int, largest: bool, _: bool) -> list[Array]:
    if not x.rank:
        return _sort(call, x, dim, largest)
    axis = wrap_axis(dim, x.rank)
    call.builder.require(count <= x.shape[axis], "k is larger than the dimension")
    if count == 1 and largest:
        return _with_values(call, x, axis, extreme_position("argmax", x, axis))
    return _with_values(call, x, axis, sorted_positions(x, axis, largest, count))


@lowers("kthvalue")
def _kth_smallest(call: Call, x: Array, k: Size, dim: int, keep: bool) -> list[Array]:
    x, axis = at_least_vector(x), wrap_axis(dim, x.rank)
    call.builder.require(k <= x.shape[axis], "k is larger than the dimension")
    return _with_values(call, x, axis, sorted_positions(x, axis, False, k).slice(axis, k - 1, 1))


@lowers("median.dim nanmedian.dim")
def _median_with_index(call: Call, x: Array, dim: int, keep: bool) -> list[Array]:
    x, axis = at_least_vector(x), wrap_axis(dim, x.rank)
    call.builder.require(x.shape[axis] > 0, "cannot take the median of no elements")
    numbers = (~x.widen().is_nan()).cast(torch.int64).reduce("sum", [axis])
    rank = (numbers - 1) / 2
    if call.name == "median":
        # NaNs sort last, and the first of them is the answer.
        rank = (numbers < x.shape[axis]).select(numbers, rank)
    return _with_values(call, x, axis, sorted_positions(x, axis, False).gather(axis, rank))


@lowers("median nanmedian")
def _median(call: Call, x: Array) -> Array:
    if x.count == 0 and x.dtype.is_floating_point:
        return x.filled(math.nan)
    return _median_with_index(call, x.flatten(), 0, False)[0]


@lowers("searchsorted.Tensor searchsorted.Scalar")
def _search(
    call: Call,
    boundaries: Array,
    values: Operand,
    narrow: bool,
    right: bool,
    side: str | None,
    sorter: Array | None,
) -> Array:
    dtype, axis, size = common_dtype(boundaries, values), boundaries.rank - 1, boundaries.shape[-1]
    if sorter is not None:
        boundaries = boundaries.gather(axis, checked(sorter, size))
    boundaries, wanted = boundaries.cast(dtype).widen(), call.array(values, dtype).widen()
    wanted = wanted if axis else wanted.flatten()
    return bisected(boundaries, wanted, right or side == "right").reshape(call.shape)


def bisected(boundaries: Array, wanted: Array, right: bool) -> Array:
    """Where each would go along the last axis, which is sorted."""
    builder, axis, size = wanted.builder, boundaries.rank - 1, boundaries.shape[-1]
    low = Array.full(builder, 0, torch.int64, wanted.shape)
    high = low.filled(size, wanted.shape)
    most = builder.ranges.bounds(size)[1]
    # Eager's own bisection, so that NaNs and unsorted boundaries give its answers too.
    boundaries = boundaries if builder.proves(size > 0) else boundaries.pad(axis, 0, 1)
    for _ in range(int(min(most, 2**62)).bit_length()):
        middle = (low + high) / 2
        probe = boundaries.gather(axis, middle)
        stays = (probe > wanted if right else probe >= wanted) | low.eq(high)
        low, high = stays.select(low, middle + 1), stays.select(middle, high)
    return low


@lowers("bucketize.Tensor bucketize.Scalar")
def _bucketize(call: Call, values: Operand, boundaries: Array, narrow: bool, right: bool) -> Array:
    return _search(call, boundaries, values, narrow, right, None, None)


@lowers("isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor")
def _is_among(call: Call, x: Operand, members: Operand, unique: bool, invert: bool) -> Array:
    dtype = common_dtype(x, members)
    column = call.array(x, dtype).widen().flatten().unsqueeze(1)
    found = column.eq(call.array(members, dtype).widen().flatten()).reduce("amax", [1])
    return (~found if invert else found).reshape(call.shape)


@lowers("logcumsumexp", same_float)
def _running_log_sum_exp(call: Call, x: Array, dim: int) -> Array:
    totals, axis = at_least_vector(x).cast(torch.float64), wrap_axis(dim, x.rank)
    size, reach = totals.shape[axis], 1
    # Each round doubles the number of elements that a total covers.
    while reach < min(call.builder.ranges.bounds(size)[1], 2**40):
        earlier = totals.pad(axis, reach, 0, -math.inf).slice(axis, 0, size)
        low, high = totals.apply("min", earlier), totals.apply("max", earlier)
        is_plain = low.eq(-math.inf) | high.eq(math.inf)
        totals = is_plain.select(high, high + (low - high).apply("exp").apply("log1p"))
        reach *= 2
    return totals.reshape(x.shape)


@lowers("histc")
def _histogram(call: Call, x: Array, bins: int, low: float, high: float) -> Array:
    x = x.widen().flatten()
    first, last = x.filled(low), x.filled(high)
    if low == high and x.count != 0:
        first, last = x.reduce("amin", [0]), x.reduce("amax", [0])
    first, last = first.eq(last).select(first - 1, first), first.eq(last).select(last + 1, last)
    (abs(last - first) < math.inf).check("the range of a histogram must be finite")
    place = ((x - first) * bins / (last - first)).cast(torch.int64).apply("min", bins - 1)
    place = ((x >= first) & (x <= last)).select(place, bins)
    return place.filled(0, [bins + 1]).scatter(0, place, place.filled(1), "add").slice(0, 0, bins)
