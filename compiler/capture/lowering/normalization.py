"""Softmax, and layer, RMS, group and batch normalisation."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ..base.errors import Unsupported
from ..sizes.arithmetic import Size, floor_div, product
from .array import Array
from .gradients import detached
from .moments import mean_and_variance, moments_of_groups
from .registry import Call, lowers
from .result_types import given_or, same_float
from .shapes import match, wrap_axes


def softmax(x: Array, axes: Sequence[int]) -> Array:
    weights = (x - detached(x.reduce("amax", axes))).apply("exp")
    return weights * (1 / weights.reduce("sum", axes))


def safe_softmax(x: Array, axes: Sequence[int]) -> Array:
    """A row that is all -inf gives zeros."""
    return x.reduce("amax", axes).eq(-math.inf).select(0, softmax(x, axes))


@lowers("_softmax _safe_softmax softmax.int", given_or(same_float))
def _softmax(call: Call, x: Array, dim: int, _: Any) -> Array:
    compute = safe_softmax if call.name == "_safe_softmax" else softmax
    return compute(call.operand(x), wrap_axes(dim, x.rank))


@lowers("_log_softmax log_softmax.int", given_or(same_float))
def _log_softmax(call: Call, x: Array, dim: int, _: Any) -> Array:
    return log_softmax(call.operand(x), wrap_axes(dim, x.rank))


def log_softmax(x: Array, axes: Sequence[int]) -> Array:
    shifted = x - detached(x.reduce("amax", axes))
    return shifted - shifted.apply("exp").reduce("sum", axes).apply("log")


def _standardize(x: Array, axes: Sequence[int], epsilon: float) -> tuple[Array, Array, Array]:
    """The standardised values, their mean and the reciprocal of their deviation."""
    wide = x.widen()
    mean, variance = mean_and_variance(wide, axes, wide.dtype != x.dtype)
    scale = 1 / (variance + epsilon).apply("sqrt")
    return (wide - mean) * scale, mean, scale


def _affine(x: Array, weight: Array | None, bias: Array | None) -> Array:
    if weight is not None:
        x = x * weight.cast(x.dtype)
    return x if bias is None else x + bias.cast(x.dtype)


def _per_channel(x: Array, *vectors: Array | None) -> list[Array | None]:
    for vector in filter(None, vectors):
        match(x.builder, vector.count, x.shape[1], "the channels of a norm and of its input")
    return [vector and vector.along(1, x.rank) for vector in vectors]


def _trailing_axes(x: Array, shape: Sequence[Size], *parameters: Array | None) -> range:
    if not x.dtype.is_floating_point:
        raise RuntimeError(f"cannot normalise a tensor of {x.dtype}")
    for actual in (x.shape[-len(shape) :], *(p.shape for p in parameters if p is not None)):
        if not shape or len(actual) != len(shape):
            raise RuntimeError(f"cannot normalise {list(x.shape)} over {list(shape)}")
        for size, expected in zip(actual, shape, strict=True):
            match(x.builder, size, expected, "a normalised size and the layer's")
    return range(x.rank - len(shape), x.rank)


@lowers("native_layer_norm")
def _layer_norm_with_statistics(
    call: Call, x: Array, shape: list[Size], weight: Array | None, bias: Array | None, eps: float
) -> list[Array]:
    axes = _trailing_axes(x, shape, weight, bias)
    result, mean, scale = _standardize(x, axes, eps)
    return [
        _affine(result, weight, bias),
        mean.filled(0, mean.shape) if 0 in shape else mean,
        scale,
    ]


@lowers("layer_norm", infers_types=True)
def _layer_norm(call: Call, x: Array, *arguments: Any) -> Array:
    return _layer_norm_with_statistics(call, x, *arguments[:4])[0].cast(x.dtype)


@lowers("rms_norm", infers_types=True)
def _rms_norm(
    call: Call, x: Array, shape: list[Size], weight: Array | None, epsilon: float | None
) -> Array:
    wide = x.widen()
    square = (wide * wide).mean(_trailing_axes(x, shape, weight))
    square += torch.finfo(wide.dtype).eps if epsilon is None else epsilon
    return _affine(wide * (1 / square.apply("sqrt")), weight, None).cast(x.dtype)


def _normalize_groups(
    x: Array, groups: Size, weight: Array | None, bias: Array | None, epsilon: float
) -> list[Array]:
    if x.rank < 2:
        raise RuntimeError("group norm needs at least 2 dimensions")
    members = floor_div(x.shape[1], groups)
    match(x.builder, members * groups, x.shape[1], "the channels and a multiple of the groups")
    wide, positions = x.widen(), range(2, x.rank)

    # Reducing each channel first leaves `x` in whatever layout it has.
    def group_sum(y: Array) -> Array:
        sums = y.reduce("sum", positions).reshape((x.shape[0], groups, members))
        return sums.reduce("sum", [2])

    def by_channel(y: Array) -> Array:
        repeated = y.broadcast((x.shape[0], groups, members))
        return repeated.reshape((*x.shape[:2], *(1 for _ in positions)))

    count = members * product(x.shape[2:])
    mean, variance = moments_of_groups(wide, group_sum, by_channel, count, wide.dtype != x.dtype)
    centred = wide - by_channel(mean)
    scale = 1 / (variance + epsilon).apply("sqrt")
    result = _affine(centred * by_channel(scale), *_per_channel(x, weight, bias))
    return [result.cast(x.dtype), mean.squeeze([2]), scale.squeeze([2])]


@lowers("native_group_norm")
def _group_norm_with_statistics(
    call: Call, x: Array, weight: Array | None, bias: Array | None, *arguments: Any
) -> list[Array]:
    *_, groups, epsilon = arguments
    return _normalize_groups(x, groups, weight, bias, epsilon)


@lowers("group_norm", infers_types=True)
def _group_norm(call: Call, x: Array, *arguments: Any) -> Array:
    return _normalize_groups(x, *arguments[:4])[0]


def _normalize_channels(
    x: Array, vectors: Sequence[Array | None], own_axes: Sequence[int] | None, epsilon: float
) -> tuple[Array, Array, Array]:
    """Uses the statistics over `own_axes`, or else the running ones among `vectors`."""
    weight, bias, mean, variance = _per_channel(x, *vectors)
    if own_axes is not None:
        if mean is not None or variance is not None:
            raise Unsupported(
                "a norm in training mode updates its running statistics",
                "call .eval() on the model",
            )
        result, mean, scale = _standardize(x, own_axes, epsilon)
        return _affine(result, weight, bias), mean, scale
    if mean is None or variance is None:
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    x = x.widen()
    scale = _affine(1 / (variance.cast(x.dtype) + epsilon).apply("sqrt"), weight, None)
    return x * scale + _affine(-mean.cast(x.dtype), scale, bias), mean, scale


def _batch_axes(x: Array, training: bool) -> list[int] | None:
    return [0, *range(2, x.rank)] if training else None


@lowers("batch_norm", infers_types=True)
def _batch_norm(call: Call, x: Array, *arguments: Any) -> Array:
    *vectors, training, _, epsilon, _ = arguments
    if x.count == 0:
        return x
    return _normalize_channels(x, vectors, _batch_axes(x, training), epsilon)[0].cast(x.dtype)


@lowers("instance_norm", infers_types=True)
def _instance_norm(call: Call, x: Array, *arguments: Any) -> Array:
    *vectors, own_statistics, _, epsilon, _ = arguments
    axes = range(2, x.rank) if own_statistics else None
    return _normalize_channels(x, vectors, axes, epsilon)[0].cast(x.dtype)


@lowers("native_batch_norm _native_batch_norm_legit")
def _batch_norm_with_statistics(call: Call, x: Array, *arguments: Any) -> list[Array]:
    *vectors, training, _, epsilon = arguments
    result, mean, scale = _normalize_channels(x, vectors, _batch_axes(x, training), epsilon)
    if training:
        return [result, mean.flatten(), scale.flatten()]
    return [result, *(result.filled(0, saved.shape) for saved in call.out[1:])]


@lowers("_native_batch_norm_legit.no_stats")
def _batch_norm_without_history(call: Call, x: Array, *arguments: Any) -> list[Array]:
    return _batch_norm_with_statistics(call, x, *arguments[:2], None, None, *arguments[2:])


@lowers("_native_batch_norm_legit_no_training _batch_norm_no_update")
def _batch_norm_in_evaluation(call: Call, x: Array, *arguments: Any) -> list[Array]:
    return _batch_norm_with_statistics(call, x, *arguments[:4], False, *arguments[4:])
