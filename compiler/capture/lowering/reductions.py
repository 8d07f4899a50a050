"""Sums, extremes, moments and vector norms."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ..sizes.arithmetic import product
from .arithmetic import power
from .array import Array, Operand
from .gradients import detached, frozen_where, with_gradient
from .moments import mean_and_variance
from .registry import Call, lowers
from .result_types import accumulating, floating, given_or, same, same_float
from .shapes import replaced, wrap_axes

type Axes = int | Sequence[int] | None


def _kept(result: Array, axes: Sequence[int], keep: bool) -> Array:
    return result if keep else result.squeeze(axes)


@lowers("sum prod", given_or(accumulating))
@lowers("mean", given_or(same_float))
def _over_everything(call: Call, x: Array, dtype: Any) -> Array:
    return _accumulate(call, x, None, False, dtype)


@lowers("sum.dim_IntList prod.dim_int", given_or(accumulating))
@lowers("mean.dim", given_or(same_float))
def _accumulate(call: Call, x: Array, dims: Axes, keep: bool, dtype: Any) -> Array:
    axes = wrap_axes(dims, x.rank)
    if call.name == "mean":
        return _kept(call.factor(x).mean(axes), axes, keep)
    op = {"sum": "amax", "prod": "amin"}[call.name] if call.dtype == torch.bool else call.name
    return _kept(call.operand(x).reduce(op, axes), axes, keep)


@lowers("nansum")
def _sum_of_numbers(call: Call, x: Array, dims: Axes, keep: bool, dtype: Any) -> Array:
    axes = wrap_axes(dims, x.rank)
    numbers = call.operand(x.widen().is_nan().select(0, x))
    return _kept(numbers.reduce("amax" if call.dtype == torch.bool else "sum", axes), axes, keep)


def _truth_type(arguments: Sequence[Any]) -> torch.dtype:
    return torch.uint8 if same(arguments) == torch.uint8 else torch.bool


@lowers("any any.dim any.dims all all.dim all.dims", _truth_type)
def _any_or_all(call: Call, x: Array, dims: Axes = None, keep: bool = False) -> Array:
    axes = [] if dims == [] else wrap_axes(dims, x.rank)
    op = "amax" if call.name == "any" else "amin"
    return _kept(x.cast(torch.bool).reduce(op, axes), axes, keep)


def _require_elements(x: Array, axes: Sequence[int]) -> None:
    for axis in axes:
        x.builder.require(x.shape[axis] > 0, "cannot take the extreme of no elements")


def _extreme(op: str, x: Array, dims: Axes, keep: bool) -> Array:
    axes = wrap_axes(dims, x.rank)
    _require_elements(x, axes)
    return _kept(x.widen().reduce(op, axes), axes, keep)


@lowers("amax amin max min", same)
def _extreme_value(call: Call, x: Array, dims: Axes = None, keep: bool = False) -> Array:
    return _extreme("a" + call.name[-3:], x, dims, keep)


@lowers("aminmax")
def _both_extremes(call: Call, x: Array, dim: int | None, keep: bool) -> list[Array]:
    return [_extreme(op, x, dim, keep) for op in ("amin", "amax")]


def orderable(x: Array) -> Array:
    """In a type that `argmax` and `argsort` take."""
    return x.cast(torch.uint8) if x.dtype == torch.bool else x.widen()


def extreme_position(op: str, x: Array, axis: int) -> Array:
    return orderable(x).emit(op, [], replaced(x.shape, axis, 1), [axis], dtype=torch.int64)


@lowers("argmax argmin", infers_types=True)
def _extreme_index(call: Call, x: Array, dim: int | None, keep: bool) -> Array:
    axes = wrap_axes(dim, x.rank)
    _require_elements(x, axes)
    source, axis = (x, axes[0]) if len(axes) == 1 else (x.flatten(), 0)
    position = extreme_position("arg" + call.name[-3:], source, axis)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return _kept(position.reshape(shape), axes, keep)


@lowers("max.dim min.dim", infers_types=True)
def _extreme_with_index(call: Call, x: Array, dim: int, keep: bool) -> list[Array]:
    return [_extreme_value(call, x, dim, keep).cast(x.dtype), _extreme_index(call, x, dim, keep)]


def _flat_at_zero(x: Array) -> Array:
    """Eager's norms have a gradient of 0 where that of a root would be infinite."""
    return frozen_where(lambda: x.eq(0), x)


def _moments(call: Call, x: Array, dims: Axes, correction: Operand, keep: bool) -> list[Array]:
    axes = wrap_axes(dims, x.rank)
    # Eager's are in f64, so a variance may overflow f32 and still give its deviation.
    wide = x.cast(torch.float64) if x.dtype == torch.float32 else x.widen()
    x = x.widen()
    mean, variance = mean_and_variance(wide, axes, x.dtype != torch.float64)
    count = wide.filled(product(x.shape[axis] for axis in axes))
    correction = call.array(1 if correction is None else correction, wide.dtype)
    freedom = (count - correction).apply("max", 0)
    # As in eager, the gradient is in the input's type.
    spread = with_gradient(
        variance * count / freedom,
        [x],
        lambda g: [(2 * g / freedom).cast(x.dtype) * (x - mean.cast(x.dtype))],
    )
    if call.name.startswith("std"):
        spread = _flat_at_zero(spread).apply("sqrt")
    return [_kept(spread, axes, keep), _kept(mean, axes, keep)]


@lowers("var_mean.correction std_mean.correction var_mean.dim std_mean.dim", infers_types=True)
def _spread_and_mean(call: Call, x: Array, *arguments: Any) -> list[Array]:
    return [moment.cast(same_float([x])) for moment in _moments(call, x, *arguments)]


@lowers("var.correction std.correction var.dim std.dim", same_float)
def _spread(call: Call, x: Array, dims: Axes, correction: Operand, keep: bool) -> Array:
    return _moments(call, x, dims, correction, keep)[0]


def vector_norm(x: Array, order: float, axes: Sequence[int]) -> Array:
    """The axes stay, with size 1."""
    if order == 0:
        return x.ne(0).cast(x.dtype).reduce("sum", axes)
    if all(x.shape[axis] == 1 for axis in axes):
        return abs(x)
    if math.isinf(order):
        return abs(x).reduce("amax" if order > 0 else "amin", axes).apply("max", 0)
    powers = power(x if order == 2 else _flat_at_zero(abs(x)), order)
    return power(_flat_at_zero(powers.reduce("sum", axes)), 1 / order)


@lowers(
    "linalg_vector_norm norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype norm.Scalar",
    given_or(same_float),
)
def _norm(
    call: Call, x: Array, order: float | None, dims: Axes = None, keep: bool = False, *_: Any
) -> Array:
    axes = wrap_axes(dims, x.rank)
    return _kept(vector_norm(call.operand(x), 2 if order is None else order, axes), axes, keep)


@lowers("logsumexp", floating(1))
def _log_sum_exp(call: Call, x: Array, dims: Axes, keep: bool) -> Array:
    axes = wrap_axes(dims, x.rank)
    x = call.operand(x)
    peak = detached(x.reduce("amax", axes))
    peak = abs(peak).eq(math.inf).select(0, peak)
    return _kept((x - peak).apply("exp").reduce("sum", axes).apply("log") + peak, axes, keep)


@lowers("_cdist_forward")
def _distances(call: Call, a: Array, b: Array, order: float, mode: Any) -> Array:
    differences = a.widen().unsqueeze(a.rank - 1) - b.widen().unsqueeze(b.rank - 2)
    return vector_norm(differences, order, [-1]).reshape(call.shape)


@lowers("_pdist_forward")
def _distances_between_rows(call: Call, x: Array, order: float) -> Array:
    table = vector_norm(x.widen().unsqueeze(1) - x.widen(), order, [-1]).squeeze([2])
    row, column, pairs = table.positions(0), table.positions(1), call.shape[0]
    # Pairs above the diagonal go to their place in the result, and the rest to one spare slot.
    place = row * x.shape[0] - row * (row + 1) / 2 + column - row - 1
    place = (row < column).select(place, pairs).broadcast(table.shape)
    return (
        table.filled(0, [pairs + 1]).scatter(0, place.flatten(), table.flatten()).slice(0, 0, pairs)
    )
