"""Activation functions."""

import math

from .array import Array, Operand
from .gradients import with_gradient
from .registry import Call, lowers
from .result_types import same, same_float


def relu(x: Array) -> Array:
    y = x.apply("max", 0)
    return with_gradient(y, [x], lambda gradient: [(y <= 0).select(0, gradient)])


@lowers("relu", same)
def _relu(call: Call, x: Array) -> Array:
    return relu(x.widen())


@lowers("gelu", same_float)
def _gelu(call: Call, x: Array, approximate: str) -> Array:
    x = x.widen()
    if approximate == "tanh":
        inner = (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)
        return x * 0.5 * (1 + inner.apply("tanh"))
    return x * 0.5 * (1 + (x * math.sqrt(0.5)).apply("erf"))


@lowers("silu", same_float)
def _silu(call: Call, x: Array) -> Array:
    return x.widen() * x.widen().apply("sigmoid")


@lowers("mish", same_float)
def _mish(call: Call, x: Array) -> Array:
    return x.widen() * x.widen().apply("exp").apply("log1p").apply("tanh")


@lowers("leaky_relu _prelu_kernel", same_float)
def _leaky_relu(call: Call, x: Array, slope: Operand) -> Array:
    x = x.widen()
    return (x > 0).select(x, x * call.factor(slope))


@lowers("elu", same_float)
def _elu(call: Call, x: Array, alpha: Operand, scale: Operand, input_scale: Operand) -> Array:
    x = x.widen()
    negative = (x * call.factor(input_scale)).apply("expm1") * call.factor(alpha * scale)
    return (x > 0).select(x * call.factor(scale), negative)


@lowers("celu", same_float)
def _celu(call: Call, x: Array, alpha: Operand) -> Array:
    return _elu(call, x, alpha, 1, 1 / alpha)


@lowers("softplus", same_float)
def _softplus(call: Call, x: Array, beta: Operand, threshold: Operand) -> Array:
    scaled = x.widen() * call.factor(beta)
    smooth = scaled.apply("exp").apply("log1p") / call.factor(beta)
    return (scaled > call.factor(threshold)).select(x.widen(), smooth)


@lowers("hardsigmoid", same_float)
def _hard_sigmoid(call: Call, x: Array) -> Array:
    return (x.widen() + 3).clamp(0, 6) / 6


@lowers("hardswish", same_float)
def _hard_swish(call: Call, x: Array) -> Array:
    return x.widen() * (x.widen() + 3).clamp(0, 6) / 6


@lowers("threshold", same)
def _threshold(call: Call, x: Array, threshold: Operand, value: Operand) -> Array:
    return (x.widen() <= call.factor(threshold)).select(call.array(value), x)


@lowers("hardshrink", same_float)
def _hard_shrink(call: Call, x: Array, limit: Operand) -> Array:
    return (abs(x.widen()) <= call.operand(limit)).select(0, x)


@lowers("softshrink", same_float)
def _soft_shrink(call: Call, x: Array, limit: Operand) -> Array:
    x, bound = x.widen(), call.factor(limit)
    return (abs(x) <= bound).select(0, x - bound.apply("copysign", x))


@lowers("log_sigmoid", same_float)
def _log_sigmoid(call: Call, x: Array) -> Array:
    x = x.widen()
    return x.apply("min", 0) - (-abs(x)).apply("exp").apply("log1p")


@lowers("glu")
def _gated_linear_unit(call: Call, x: Array, axis: int) -> Array:
    axis %= x.rank
    half = call.shape[axis]
    return x.slice(axis, 0, half).widen() * x.slice(axis, half, half).widen().apply("sigmoid")
