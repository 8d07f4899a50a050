"""Elementwise arithmetic, comparisons and logic."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .array import Array, Operand
from .registry import Call, lowers
from .result_types import boolean, floating, promoting, same, same_float
from .scalars import common_dtype, scalar_dtype
from .shapes import joint_shape


def _both(names: str) -> str:
    return " ".join(f"{name}.Tensor {name}.Scalar" for name in names.split())


def add(a: Array, b: Array) -> Array:
    return a | b if a.dtype == torch.bool else a + b


def multiply(a: Array, b: Array) -> Array:
    return a & b if a.dtype == torch.bool else a * b


def _second_factor(call: Call, other: Operand) -> Array:
    """Eager multiplies and divides a half tensor by a scalar without rounding the scalar."""
    single = not isinstance(other, Array) or other.count == 1
    return call.factor(other) if single else call.operand(other)


def _scaled(call: Call, x: Operand, alpha: Operand) -> Array:
    if scalar_dtype(alpha).is_floating_point and not call.dtype.is_floating_point:
        raise RuntimeError("for integer tensors, alpha must not be a floating-point number")
    return call.operand(x) if alpha == 1 else multiply(call.operand(x), call.operand(alpha))


@lowers(_both("add"), promoting(2))
def _add(call: Call, a: Operand, b: Operand, alpha: Operand) -> Array:
    return add(call.operand(a), _scaled(call, b, alpha))


@lowers(_both("sub"), promoting(2))
def _subtract(call: Call, a: Operand, b: Operand, alpha: Operand) -> Array:
    return call.operand(a) - _scaled(call, b, alpha)


@lowers(_both("rsub"), promoting(2))
def _subtract_from(call: Call, a: Operand, b: Operand, alpha: Operand) -> Array:
    return _subtract(call, b, a, alpha)


@lowers(_both("mul"), promoting(2))
def _multiply(call: Call, a: Operand, b: Operand) -> Array:
    return multiply(call.operand(a), _second_factor(call, b))


def _quotient_type(arguments: Sequence[Any]) -> torch.dtype:
    return (promoting if any(arguments[2:]) else floating)(2)(arguments)


@lowers(_both("div") + " div.Tensor_mode div.Scalar_mode", _quotient_type)
def _divide(call: Call, a: Operand, b: Operand, mode: str | None = None) -> Array:
    top, bottom = call.operand(a), _second_factor(call, b)
    if not call.dtype.is_floating_point:
        _check_divisor(top, bottom)
        if mode == "floor":
            return top / bottom - _wraps(top.apply("fmod", bottom), bottom).cast(call.dtype)
        return top / bottom
    if mode == "floor":
        return _floor_quotient(top, bottom)
    if mode == "trunc":
        quotient = top / bottom
        return (quotient if bottom.count == 1 else call.operand(quotient)).apply("trunc")
    return top / bottom


@lowers("floor_divide floor_divide.Scalar", promoting(2))
def _floor_divide(call: Call, a: Operand, b: Operand) -> Array:
    return _divide(call, a, b, "floor")


def _check_divisor(dividend: Array, divisor: Array) -> None:
    if not divisor.number:
        shape = joint_shape(divisor.builder, [dividend.shape, divisor.shape])
        divisor.ne(0).broadcast(shape).check("integer division by zero")


def _wraps(remainder: Array, divisor: Array) -> Array:
    """Where C's remainder has the opposite sign to Python's."""
    return remainder.ne(0) & (remainder < 0).ne(divisor < 0)


def _floor_quotient(a: Array, b: Array) -> Array:
    """Python's `a // b`, which `floor(a / b)` misses where the division rounds up."""
    remainder = a.apply("fmod", b)
    quotient = (a - remainder) / b - _wraps(remainder, b).cast(a.dtype)
    floor = quotient.apply("floor")
    floor = (quotient - floor > 0.5).select(floor + 1, floor)
    signed = quotient.eq(0).select(a.filled(0).apply("copysign", a / b), floor)
    return b.eq(0).select(a / b, signed)


@lowers(_both("fmod"), promoting(2))
def _fmod(call: Call, a: Operand, b: Operand) -> Array:
    divisor = call.operand(b)
    if not call.dtype.is_floating_point:
        _check_divisor(call.operand(a), divisor)
    return call.operand(a).apply("fmod", divisor)


@lowers(_both("remainder") + " remainder.Scalar_Tensor", promoting(2))
def _remainder(call: Call, a: Operand, b: Operand) -> Array:
    remainder, divisor = _fmod(call, a, b), call.operand(b)
    return _wraps(remainder, divisor).select(remainder + divisor, remainder)


@lowers("pow.Tensor_Tensor pow.Scalar", promoting(2))
def _power(call: Call, base: Operand, exponent: Operand) -> Array:
    return call.operand(base).apply("pow", call.operand(exponent))


@lowers("pow.Tensor_Scalar", promoting(2))
def _power_of_number(call: Call, base: Array, exponent: Operand) -> Array:
    x = call.operand(base)
    if call.dtype == torch.bool:
        return x | ~call.operand(exponent)
    if not call.dtype.is_floating_point and isinstance(exponent, int) and exponent < 0:
        raise RuntimeError("integers to negative integer powers are not allowed")
    # Eager's float16 kernel has no square-root case, which shows at -0 and -inf.
    if exponent in (0.5, -0.5) and call.dtype == torch.float16:
        return x.apply("pow", exponent)
    return power(x, exponent) if isinstance(exponent, int | float) else _power(call, x, exponent)


def power(x: Array, exponent: float) -> Array:
    """With eager's special cases."""
    if exponent in (-0.5, -1, -2):
        return 1 / power(x, -exponent)
    if exponent == 0.5:
        return x.apply("sqrt")
    if exponent in (2, 3):
        return power(x, exponent - 1) * x
    return x if exponent == 1 else x.apply("pow", exponent)


@lowers(
    "sqrt exp expm1 log log1p tanh sigmoid erf erfc lgamma sin cos tan asin acos atan "
    "sinh cosh asinh acosh atanh",
    floating(1),
)
def _primitive(call: Call, x: Array) -> Array:
    return call.operand(x).apply(call.name)


lowers("neg", same)(_primitive)


@lowers("floor ceil trunc round", same)
def _to_whole_number(call: Call, x: Array) -> Array:
    return x.widen().apply(call.name) if x.dtype.is_floating_point else x


@lowers("round.decimals", same_float)
def _round_to_decimals(call: Call, x: Array, decimals: int) -> Array:
    scale = call.factor(10.0 ** abs(decimals))
    if decimals < 0:
        return (x.widen() / scale).apply("round") * scale
    return (x.widen() * scale).apply("round") / scale


@lowers("frac", same_float)
def _fraction(call: Call, x: Array) -> Array:
    return x.widen() - x.widen().apply("trunc")


@lowers("abs", same)
def _abs(call: Call, x: Array) -> Array:
    return x if x.dtype == torch.bool else abs(x.widen())


@lowers("sign sgn", same)
def _sign(call: Call, x: Array) -> Array:
    if x.dtype == torch.bool:
        return x
    x = x.widen()
    return (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype)


@lowers("signbit", boolean)
def _sign_bit(call: Call, x: Array) -> Array:
    x = x.widen()
    return (x.filled(1).apply("copysign", x) if x.dtype.is_floating_point else x) < 0


@lowers("reciprocal", floating(1))
def _reciprocal(call: Call, x: Array) -> Array:
    return 1 / call.operand(x)


@lowers("rsqrt", floating(1))
def _reciprocal_root(call: Call, x: Array) -> Array:
    return 1 / call.operand(x).apply("sqrt")


@lowers("exp2", floating(1))
def _exp2(call: Call, x: Array) -> Array:
    return _power(call, 2, x)


@lowers("log2 log10", floating(1))
def _logarithm(call: Call, x: Array) -> Array:
    # Models take floor(log2(n)), so a power of the base must give its exponent exactly.
    base = int(call.name.removeprefix("log"))
    x = call.operand(x).cast(torch.float64)
    result = x.apply("log") / math.log(base)
    if call.dtype != torch.float64:
        return result
    whole = result.apply("round")
    return x.filled(base).apply("pow", whole).eq(x).select(whole, result)


@lowers("atan2 copysign.Tensor copysign.Scalar", floating(2))
def _binary_primitive(call: Call, a: Operand, b: Operand) -> Array:
    return call.operand(a).apply(call.name, call.operand(b))


@lowers("hypot", promoting(2))
def _hypotenuse(call: Call, a: Array, b: Array) -> Array:
    a, b = abs(call.operand(a)), abs(call.operand(b))
    long, short = a.apply("max", b), a.apply("min", b)
    length = long.eq(0).select(long, long * (1 + power(short / long, 2)).apply("sqrt"))
    return (a.eq(math.inf) | b.eq(math.inf)).select(math.inf, length)


@lowers("maximum minimum", promoting(2))
def _extreme(call: Call, a: Array, b: Array) -> Array:
    return call.operand(a).apply(call.name[:3], call.operand(b))


@lowers("fmax fmin", promoting(2))
def _extreme_number(call: Call, a: Array, b: Array) -> Array:
    a, b = call.operand(a), call.operand(b)
    return a.is_nan().select(b, b.is_nan().select(a, a.apply(call.name[1:], b)))


@lowers("clamp clamp.Tensor clamp_min clamp_min.Tensor", promoting(3))
def _clamp(call: Call, x: Array, low: Operand, high: Operand = None) -> Array:
    x = call.operand(x)
    if low is None and high is None:
        raise RuntimeError("clamp needs min or max")
    if low is not None:
        x = x.apply("max", call.operand(low))
    return x if high is None else x.apply("min", call.operand(high))


lowers("hardtanh", same)(_clamp)


@lowers("clamp_max clamp_max.Tensor", promoting(2))
def _clamp_above(call: Call, x: Array, high: Operand) -> Array:
    return _clamp(call, x, None, high)


@lowers("lerp.Scalar lerp.Tensor")
def _interpolate(call: Call, start: Array, end: Array, weight: Operand) -> Array:
    a, b, share = call.operand(start), call.operand(end), call.factor(weight)
    return (abs(share) < 0.5).select(a + share * (b - a), b - (b - a) * (1 - share))


@lowers("addcmul addcdiv")
def _add_product(call: Call, x: Array, a: Array, b: Array, scale: Operand) -> Array:
    scaled = call.operand(a) * call.factor(scale)
    return call.operand(x) + scaled.apply(call.name.removeprefix("addc"), call.operand(b))


@lowers(_both("eq ne lt le gt ge"), boolean)
def _compare(call: Call, a: Operand, b: Operand) -> Array:
    dtype = common_dtype(a, b)
    left, right = call.array(a, dtype).widen(), call.array(b, dtype).widen()
    if call.name in ("gt", "ge"):
        return right.apply("l" + call.name[1], left)
    return left.apply(call.name, right)


@lowers("isnan", boolean)
def _is_nan(call: Call, x: Array) -> Array:
    return x.widen().is_nan()


@lowers("isinf isposinf isneginf", boolean)
def _is_infinite(call: Call, x: Array) -> Array:
    if not x.dtype.is_floating_point:
        return call.array(False).broadcast(x.shape)
    x = abs(x.widen()) if call.name == "isinf" else x.widen()
    return x.eq(-math.inf if call.name == "isneginf" else math.inf)


@lowers("nan_to_num", same)
def _replace_non_finite(call: Call, x: Array, nan: Operand, high: Operand, low: Operand) -> Array:
    if not x.dtype.is_floating_point:
        return x
    limits, wide = torch.finfo(x.dtype), x.widen()
    x = wide.is_nan().select(call.array(0 if nan is None else nan), x)
    x = wide.eq(math.inf).select(call.array(limits.max if high is None else high), x)
    return wide.eq(-math.inf).select(call.array(limits.min if low is None else low), x)


@lowers("logical_and logical_or logical_xor logical_not", boolean)
def _logical(call: Call, *operands: Array) -> Array:
    first, *others = (operand.cast(torch.bool) for operand in operands)
    return first.apply(call.name.removeprefix("logical_"), *others)


@lowers(
    _both("bitwise_and bitwise_or bitwise_xor") + " bitwise_not bitwise_and.Scalar_Tensor "
    "bitwise_or.Scalar_Tensor bitwise_xor.Scalar_Tensor",
    promoting(2),
)
def _bitwise(call: Call, *operands: Operand) -> Array:
    first, *others = map(call.operand, operands)
    return first.apply(call.name.removeprefix("bitwise_"), *others)


@lowers(
    _both("__lshift__ __rshift__") + " bitwise_left_shift.Tensor bitwise_right_shift.Tensor "
    "bitwise_left_shift.Tensor_Scalar bitwise_right_shift.Tensor_Scalar "
    "bitwise_left_shift.Scalar_Tensor bitwise_right_shift.Scalar_Tensor",
    promoting(2),
)
def _shift(call: Call, x: Operand, amount: Operand) -> Array:
    op = "shl" if call.name in ("__lshift__", "bitwise_left_shift") else "shr"
    return call.operand(x).apply(op, call.operand(amount))


@lowers("where.self", promoting(2, first=1))
def _where(call: Call, condition: Array, a: Array, b: Array) -> Array:
    return condition.cast(torch.bool).select(call.array(a), call.array(b))


@lowers(_both("masked_fill"), same)
def _masked_fill(call: Call, x: Array, mask: Array, value: Operand) -> Array:
    return mask.cast(torch.bool).select(call.array(value), x)
