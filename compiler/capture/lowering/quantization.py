"""Products of int8 matrices, and activations that are rounded to a few levels.

A last bit of a scale can move a value to the next level, so each step has the type that it has in
eager's kernels.
"""

from dataclasses import dataclass
from typing import Any

import torch

from ..base.errors import Unsupported
from .array import Array
from .dtypes import HALF_TYPES
from .gradients import needs_gradient, with_gradient, without_derivative
from .products import linear, matmul
from .registry import Call, lowers
from .shapes import match

_F32, _F64, _I32 = torch.float32, torch.float64, torch.int32
# Eager raises a smaller scale to this, and takes the other for a range of no width.
_LEAST_SCALE, _SCALE_OF_ZEROS = 6.1e-5, 0.1


def integer_product(a: Array, b: Array) -> Array:
    """Of i8 operands. The back end recognises exactly this form."""
    return matmul(a.cast(_I32), b.cast(_I32))


def _column_sums(b: Array) -> Array:
    return b.cast(_I32).reduce("sum", [0]).squeeze([0])


@lowers("_int_mm", infers_types=True)
def _int_mm(call: Call, a: Array, b: Array) -> Array:
    if (a.rank, b.rank) != (2, 2) or a.dtype not in (torch.int8, torch.uint8):
        raise RuntimeError("_int_mm needs two matrices, the first of int8 or uint8")
    if b.dtype != torch.int8:
        raise RuntimeError("_int_mm needs a second matrix of int8")
    if a.dtype == torch.int8:
        return integer_product(a, b)
    return integer_product((a.cast(_I32) - 128).cast(torch.int8), b) + _column_sums(b) * 128


@lowers("_weight_int8pack_mm", infers_types=True)
def _weight_only(call: Call, x: Array, weight: Array, scales: Array) -> Array:
    if (x.rank, weight.rank, scales.rank) != (2, 2, 1) or weight.dtype != torch.int8:
        raise RuntimeError("_weight_int8pack_mm needs a matrix, an int8 matrix and a vector")
    if x.widen().dtype != _F32 or scales.dtype != x.dtype:
        raise RuntimeError("_weight_int8pack_mm needs inputs and scales of f32, f16 or bf16 alike")
    match(call.builder, scales.shape[0], weight.shape[0], "the counts of scales and of rows")
    return (matmul(x.widen(), weight.transpose().cast(_F32)) * scales.widen()).cast(x.dtype)


def scale_and_zero(
    least: Array, most: Array, low: int, high: int, is_symmetric: bool = False, wide: bool = False
) -> tuple[Array, Array]:
    """Spreads the levels `low..high` over an f32 range. Both results are f32.

    FBGEMM's observers round the scale before they choose the zero point. PyTorch's dynamic
    operators keep it `wide`.
    """
    is_centred = (least < 0) & (most > 0)
    if is_symmetric:
        below, above = -((high - low) // 2 + 1), (high - low) // 2
        step = abs(least / below).apply("max", abs(most / above))
        least, most = is_centred.select(step * below, least), is_centred.select(step * above, most)
    least, most = least.apply("min", 0), most.apply("max", 0)
    scale = (most.cast(_F64) - least.cast(_F64)) / (high - low)
    scale = (1 / scale.cast(_F32)).eq(torch.inf).select(_SCALE_OF_ZEROS, scale)
    scale = scale if wide else scale.cast(_F32).cast(_F64)

    smallest = least.filled(_LEAST_SCALE)
    is_small, growth = scale < smallest.cast(_F64), smallest / scale.cast(_F32)
    least, most = (is_small.select(end * growth, end).cast(_F64) for end in (least, most))
    scale = is_small.select(smallest.cast(_F64), scale)

    # The end from which the zero point is measured decides which way a tie goes.
    down, up, sign = least / scale, most / scale, -1 if wide else 1
    is_from_least = abs(down) * sign + abs(low) < abs(up) * sign + abs(high)
    zero = is_from_least.select(low - down, high - up)
    if is_symmetric:
        zero = is_centred.select((low + high) / 2, zero)
    return scale.cast(_F32), zero.clamp(low, high).apply("round").cast(_F32)


@dataclass(frozen=True)
class DynamicLinear:
    """A layer of `quantize_dynamic`. It quantizes each input as a whole, to `0..highest`."""

    weight: Array
    scale: Array | None
    zero_point: Array | None
    bias: Array | None
    highest: int

    def __call__(self, x: Array) -> Array:
        if x.dtype != _F32 or x.rank < 2:
            raise RuntimeError("a quantized layer needs f32 inputs of two or more dimensions")
        if needs_gradient(x):
            x = without_derivative(x, "a layer of quantize_dynamic has no derivative")
        if self.scale is None:
            return linear(x, self.weight.widen(), self.bias)
        least, most = (x.reduce(op, range(x.rank)) for op in ("amin", "amax"))
        step, zero = scale_and_zero(least, most, 0, self.highest, wide=True)
        # Eager's codes are u8. These are 128 less, as is their zero point.
        zero -= 128
        codes = ((x * (1 / step)).apply("round") + zero).clamp(-128, 127).cast(torch.int8)
        columns, offset = self.weight.transpose(), zero.cast(_I32)
        total = integer_product(codes, columns) - offset * _column_sums(columns)
        if self.zero_point is not None:
            total -= (codes.cast(_I32).reduce("sum", [-1]) - offset * x.shape[-1]) * self.zero_point
        result = total.cast(_F32) * (step * self.scale)
        return result if self.bias is None else result + self.bias


def fake_quantized(
    x: Array, scale: Array, zero: Array, low: int, high: int, is_per_channel: bool
) -> Array:
    """The gradient passes straight through, except where a value is clamped."""
    if not x.dtype.is_floating_point or low > high:
        raise RuntimeError("fake quantization needs floats, and quant_min <= quant_max")
    wide, scale = x.widen(), scale.cast(_F32)
    steps, offset = wide * (1 / scale).cast(wide.dtype), zero.cast(wide.dtype)
    if zero.dtype.is_floating_point:
        level = (steps + offset).apply("round")
    else:
        level = steps.apply("round") + offset
    kept = (level >= low).select(level.apply("min", high), low)
    exact = wide.dtype if is_per_channel else _F32
    result = ((kept - offset).cast(exact) * scale.cast(exact)).cast(x.dtype)
    return with_gradient(result, [x], lambda gradient: [kept.eq(level).select(gradient, 0)])


def per_channel(x: Array, parameter: Array, axis: int) -> Array:
    if parameter.rank != 1 or not 0 <= axis < x.rank:
        raise RuntimeError("fake quantization by channel needs vectors, and an axis of its input")
    match(x.builder, parameter.shape[0], x.shape[axis], "the counts of scales and of channels")
    return parameter.along(axis, x.rank)


def _check_zero_point(zero: Array, low: int, high: int) -> None:
    message = "a zero point is not between quant_min and quant_max"
    if zero.number is None:
        ((zero >= low) & (zero <= high)).check(message)
    elif not low <= zero.number <= high:
        raise RuntimeError(message)


@lowers("fake_quantize_per_tensor_affine", infers_types=True)
@lowers("fake_quantize_per_tensor_affine.tensor_qparams", infers_types=True)
def _fake_per_tensor(call: Call, x: Array, scale: Any, zero: Any, low: int, high: int) -> Array:
    if not isinstance(zero, Array):
        _check_zero_point(call.array(zero, _I32), low, high)
    scale, zero = call.array(scale, _F32).reshape(()), call.array(zero, _I32).reshape(())
    return fake_quantized(x, scale, zero, low, high, is_per_channel=False)


@lowers("fake_quantize_per_channel_affine", infers_types=True)
def _fake_per_channel(
    call: Call, x: Array, scale: Array, zero: Array, axis: int, low: int, high: int
) -> Array:
    if not zero.dtype.is_floating_point:
        _check_zero_point(zero, low, high)
    elif x.dtype in HALF_TYPES:
        raise Unsupported("a half type with zero points that are floats", "convert it to f32")
    scale, zero = per_channel(x, scale, axis), per_channel(x, zero, axis)
    return fake_quantized(x, scale, zero, low, high, is_per_channel=True)
