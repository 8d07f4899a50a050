"""Losses whose PyTorch decompositions differ from eager, or add guards."""

from typing import Any

import torch

from ..sizes.arithmetic import Size
from .array import Array, Operand
from .dtypes import promoted
from .indexing import checked
from .normalization import log_softmax
from .registry import Call, lowers
from .shapes import match

_NO_REDUCTION, _MEAN = 0, 1


@lowers("nll_loss_forward nll_loss2d_forward", infers_types=True)
def _negative_log_likelihood(
    call: Call, x: Array, target: Array, weight: Array | None, reduction: int, ignored: Size
) -> list[Array]:
    axis = min(1, x.rank - 1)
    if x.rank == 1:
        target = target.reshape(())
    if target.rank != x.rank - 1 or target.dtype not in (torch.int64, torch.uint8):
        raise RuntimeError("the target must hold one class index for each prediction")
    for size, expected in zip(target.shape, x.shape[:axis] + x.shape[axis + 1 :], strict=True):
        match(call.builder, size, expected, "the sizes of the input and the target")
    counted = target.cast(torch.int64).ne(ignored)
    classes = checked(counted.select(target, 0), x.shape[axis])
    losses = -x.gather(axis, classes.unsqueeze(axis)).squeeze([axis]).widen()
    shares = losses.filled(1)
    if weight is not None:
        match(call.builder, weight.count, x.shape[axis], "the classes and their weights")
        shares = weight.flatten().widen().take(0, classes)
    losses = counted.select(losses * shares, 0)
    if reduction == _NO_REDUCTION and x.rank > 1:
        return [losses.cast(x.dtype), x.filled(0)]
    everything = range(losses.rank)
    loss, total = (
        y.reduce("sum", everything).reshape(()) for y in (losses, counted.select(shares, 0))
    )
    return [(loss / total if reduction == _MEAN else loss).cast(x.dtype), total.cast(x.dtype)]


@lowers("cross_entropy_loss", infers_types=True)
def _cross_entropy(
    call: Call, x: Array, target: Array, weight: Array | None, *arguments: Any
) -> Array:
    reduction, ignored, smoothing = arguments
    if not x.dtype.is_floating_point or not x.rank or not 0 <= smoothing <= 1:
        raise RuntimeError("cross_entropy needs floating-point scores, and smoothing in 0..1")
    axis = min(1, x.rank - 1)
    logarithms = log_softmax(x.widen(), [axis]).cast(x.dtype).widen()
    shares = logarithms.filled(1) if weight is None else weight.widen().along(axis, x.rank)
    if target.dtype.is_floating_point:
        if target.rank != x.rank:
            raise RuntimeError("probabilities must have the shape of the scores")
        blend = target.cast(logarithms.dtype) * (1 - smoothing)
        blend = blend + blend.filled(smoothing) / x.shape[axis] if smoothing else blend
        losses = -(logarithms * blend * shares).reduce("sum", [axis]).squeeze([axis])
        return _reduced(losses, reduction, losses.count).cast(promoted(x.dtype, target.dtype))
    loss, total = _negative_log_likelihood(call, logarithms, target, weight, reduction, ignored)
    if smoothing:
        spread = -(logarithms * shares).reduce("sum", [axis]).squeeze([axis])
        spread = target.cast(torch.int64).reshape(spread.shape).ne(ignored).select(spread, 0)
        share = spread.filled(smoothing) / x.shape[axis]
        loss = loss * (1 - smoothing) + _reduced(spread, reduction, total) * share
    return loss.cast(x.dtype)


def _reduced(losses: Array, reduction: int, count: Operand) -> Array:
    if reduction == _NO_REDUCTION:
        return losses
    total = losses.reduce("sum", range(losses.rank)).reshape(())
    return total / count if reduction == _MEAN else total
