"""Operators whose results have as many elements as their arguments' values say."""

from typing import Any

import torch

from ..base.errors import Unsupported
from ..sizes.arithmetic import Size
from .array import Array, concat
from .late_sizes import coordinates, selected, size_from
from .reductions import orderable
from .registry import Call, lowers
from .shapes import joint_shape, match, replaced, wrap_axis

# Rows are sorted once for each of their elements.
_WIDEST_ROW = 256


@lowers("nonzero", infers_types=True)
def _nonzero(call: Call, x: Array) -> Array:
    positions = selected(x).unsqueeze(1)
    return concat([positions.filled(0, (positions.shape[0], 0)), *coordinates(positions, x)], 1)


@lowers("masked_select", infers_types=True)
def _masked_select(call: Call, x: Array, mask: Array) -> Array:
    if mask.dtype != torch.bool:
        raise RuntimeError("masked_select: expected BoolTensor for mask")
    shape = joint_shape(call.builder, [x.shape, mask.shape])
    return x.broadcast(shape).flatten().take(0, selected(mask.broadcast(shape)))


@lowers("bincount", infers_types=True)
def _bincount(call: Call, x: Array, weights: Array | None, least: Size) -> Array:
    if x.rank != 1 or x.dtype.is_floating_point or x.dtype == torch.bool:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs")
    bins = x.cast(torch.int64)
    (bins >= 0).check("bincount only supports non-negative inputs")
    count = size_from((bins.reduce("amax", [0]) + 1).apply("max", least))
    if weights is None:
        return bins.filled(0, [count]).scatter(0, bins, bins.filled(1), "add")
    match(call.builder, weights.count, x.count, "the lengths of the input and the weights")
    # Eager's result is of integers if there is no input.
    call.builder.require(x.count > 0, "bincount with weights needs at least one element")
    weights = weights if weights.dtype == torch.float32 else weights.cast(torch.float64)
    return weights.filled(0, [count]).scatter(0, bins, weights, "add")


@lowers("_unique2", infers_types=True)
def _unique(call: Call, x: Array, is_sorted: bool, *wanted: bool) -> list[Array]:
    return _distinct(x, None, True, *wanted)


@lowers("unique_dim", infers_types=True)
def _unique_slices(call: Call, x: Array, dim: int, *_: Any) -> list[Array]:
    return _distinct(x, dim, True, True, True)


@lowers("unique_consecutive", infers_types=True)
def _unique_runs(call: Call, x: Array, inverse: bool, counts: bool, dim: int | None) -> list[Array]:
    is_flat = dim is None or x.rank == 1
    return _distinct(
        x, None if is_flat else dim, False, *([inverse, counts] if is_flat else [1, 1])
    )


def _distinct(x: Array, dim: int | None, sorts: bool, *wanted: Any) -> list[Array]:
    """The distinct elements or slices, each one's number among them, and how often they occur."""
    axis = 0 if dim is None else wrap_axis(dim, x.rank)
    slices = x.flatten() if dim is None else x.move(axis, 0)
    rows = orderable(slices.flatten(1))
    order = Array.iota(x.builder, rows.shape[0])
    places = order
    if sorts:
        order = _sorted_rows(rows)
        rows = rows.take(0, order)
    differs = rows.ne(rows.take(0, (places - 1).apply("max", 0))).reduce("amax", [1]).flatten()
    is_first = places.eq(0) | differs
    starts = selected(is_first)
    found = slices.take(0, order.take(0, starts))
    ones = is_first.cast(torch.int64)
    numbers = ones.filled(0, ones.shape).scatter(
        0, order, ones.emit("scan", [], ones.shape, [0], "add") - 1
    )
    ends = starts.pad(0, 0, 1, rows.shape[0]).slice(0, 1, starts.count)
    extras = [numbers.reshape(x.shape) if dim is None else numbers, ends - starts]
    kept = (
        each if is_wanted else ones.filled(0, [0])
        for each, is_wanted in zip(extras, wanted, strict=True)
    )
    return [found.move(0, axis), *kept]


def _sorted_rows(rows: Array) -> Array:
    width = rows.shape[1]
    if not isinstance(width, int) or not 0 < width <= _WIDEST_ROW:
        reason = f"unique along a dimension needs slices of 1 to {_WIDEST_ROW} elements, fixed"
        raise Unsupported(reason, "give each slice one key, and take the unique keys")
    order = None
    for column in reversed(range(width)):
        keys = rows.slice(1, column, 1).reshape(replaced(rows.shape, 1))
        keys = keys if order is None else keys.take(0, order)
        step = keys.emit("argsort", [], keys.shape, [0, 0], dtype=torch.int64)
        order = step if order is None else order.take(0, step)
    assert order is not None
    return order
