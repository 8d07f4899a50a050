"""Eager's gradients at ties and corners, where those of an operator's primitives would differ.

Each rule takes the call, the operator's ordinary result and its arguments, and gives that result.
"""

from collections.abc import Callable
from typing import Any

import torch

from .array import Array, Operand
from .gradients import detached, frozen_where, with_gradient
from .registry import LOWERINGS, Call
from .shapes import wrap_axis

RULES: dict[str, Callable[..., Any]] = {}


def _rule[F: Callable[..., Any]](names: str) -> Callable[[F], F]:
    def register(rule: F) -> F:
        RULES.update({f"aten::{name}": rule for name in names.split()})
        return rule

    return register


@_rule("clamp clamp_min hardtanh")
def _clamp(call: Call, y: Array, x: Array, low: Operand, high: Operand = None) -> Array:
    def inside(g: Array) -> list[Array]:
        ends = [] if low is None else [y > call.operand(low)]
        ends += [] if high is None else [y < call.operand(high)]
        return [(ends[0] & ends[-1]).select(g, 0)]

    return with_gradient(y, [call.operand(x)], inside)


@_rule("clamp_max")
def _clamp_above(call: Call, y: Array, x: Array, high: Operand) -> Array:
    return _clamp(call, y, x, None, high)


@_rule("clamp.Tensor")
def _clamp_by_tensors(call: Call, y: Array, x: Array, low: Operand, high: Operand) -> Array:
    """Only equal bounds are not as `maximum` and `minimum` have them."""
    if low is None or high is None:
        return y
    x = call.operand(x)
    lower, upper = call.operand(low), call.operand(high)
    return lower.eq(upper).select((x < lower).select(lower, (x > upper).select(upper, x)), y)


@_rule("hardsigmoid")
def _hard_sigmoid(call: Call, y: Array, x: Array) -> Array:
    x = x.widen()
    return with_gradient(y, [x], lambda g: [((x > -3) & (x < 3)).select(g / 6, 0)])


@_rule("hardswish")
def _hard_swish(call: Call, y: Array, x: Array) -> Array:
    x = x.widen()
    return with_gradient(
        y, [x], lambda g: [(x <= -3).select(0, (x < 3).select(x / 3 + 0.5, 1) * g)]
    )


@_rule("max.dim min.dim")
def _extreme_with_index(call: Call, both: list[Array], x: Array, dim: int, _: bool) -> list[Array]:
    if not x.rank:
        return both
    axis = wrap_axis(dim, x.rank)
    shape = [1 if each == axis else size for each, size in enumerate(x.shape)]
    wins = x.positions(axis).eq(both[1].reshape(shape))
    return [with_gradient(both[0], [x], lambda g: [wins.select(g.reshape(shape), 0)]), both[1]]


@_rule("median nanmedian")
def _median(call: Call, y: Array, x: Array) -> Array:
    def shared(g: Array) -> list[Array]:
        wide = x.widen()
        wins = wide.eq(y.widen()) | (wide.is_nan() & y.widen().is_nan())
        share = g.widen() / wins.cast(wide.dtype).reduce("sum", range(x.rank))
        return [wins.select(share, 0).cast(x.dtype)]

    return with_gradient(y, [x], shared)


@_rule("max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices")
@_rule("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d")
def _pooled_with_index(call: Call, both: list[Array], x: Array, *_: Any) -> list[Array]:
    axis = x.rank - int(call.name.partition("pool")[2][0])

    def spread(g: Array) -> list[Array]:
        parts = g.widen().flatten(axis)
        zeros = parts.filled(0, x.shape).flatten(axis)
        total = zeros.scatter(axis, both[1].flatten(axis), parts, "add")
        return [total.reshape(x.shape).cast(x.dtype)]

    return [with_gradient(both[0], [x], spread), both[1]]


@_rule("max_pool1d max_pool2d max_pool3d")
def _pooled(call: Call, y: Array, x: Array, *arguments: Any) -> Array:
    call = Call(call.builder, f"{call.name}_with_indices", None)
    _, index = LOWERINGS[f"aten::{call.name}"].lowering(call, x, *arguments)
    return _pooled_with_index(call, [y, index], x)[0]


@_rule("embedding")
def _embedding(
    call: Call, y: Array, table: Array, ids: Array, padding: int, by_frequency: bool, _: bool
) -> Array:
    ids = ids.cast(torch.int64)
    if by_frequency:
        ones = y.widen().filled(1, (ids.count,))
        counts = ones.filled(0, table.shape[:1]).scatter(0, ids.flatten(), ones, "add")
        share = counts.take(0, ids).unsqueeze(ids.rank)
        y = with_gradient(y, [y], lambda g: [(g.widen() / share).cast(g.dtype)])
    return y if padding == -1 else frozen_where(lambda: ids.eq(padding).unsqueeze(ids.rank), y)


@_rule("native_layer_norm native_group_norm native_batch_norm _native_batch_norm_legit")
@_rule("_native_batch_norm_legit.no_stats nll_loss_forward nll_loss2d_forward")
def _first_result_only(call: Call, results: list[Array], *_: Any) -> list[Array]:
    return [results[0], *map(detached, results[1:])]
