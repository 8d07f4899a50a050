"""The bytes of one element type, read as another. The IR has no such cast: this is arithmetic."""

import functools
import math
import operator

import torch

from ..sizes.arithmetic import floor_div
from .array import Array

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def reinterpreted(x: Array, dtype: torch.dtype) -> Array:
    """As `Tensor.view(dtype)`, for real types. The lowest byte comes first."""
    bits = _bits_of_floats(x) if x.dtype.is_floating_point else x.cast(_INTEGERS[x.dtype.itemsize])
    bits = _resized(bits, _INTEGERS[dtype.itemsize])
    if dtype == torch.bool:
        (bits & ~1).eq(0).check("a view as bool of a byte that is neither 0 nor 1")
    return _floats_of_bits(bits, dtype) if dtype.is_floating_point else bits.cast(dtype)


def _resized(x: Array, dtype: torch.dtype) -> Array:
    own, wanted = x.dtype.itemsize, dtype.itemsize
    if own == wanted:
        return x
    if own > wanted:
        shifts = (Array.iota(x.builder, own // wanted) * (8 * wanted)).cast(x.dtype)
        return x.unsqueeze(x.rank).apply("shr", shifts).cast(dtype).flatten(x.rank - 1)
    count, last = wanted // own, x.rank - 1
    length = floor_div(x.shape[last], count)
    parts = (x.slice(last, i, length, count).cast(dtype) for i in range(count))
    placed = (
        (part & ((1 << 8 * own) - 1)).apply("shl", 8 * own * i) for i, part in enumerate(parts)
    )
    return functools.reduce(operator.or_, placed)


def _format(dtype: torch.dtype) -> tuple[int, int]:
    """The bits of its fraction, and of its exponent."""
    fraction = round(-math.log2(torch.finfo(dtype).eps))
    return fraction, 8 * dtype.itemsize - 1 - fraction


def _floats_of_bits(bits: Array, dtype: torch.dtype) -> Array:
    (fraction_bits, exponent_bits), wide = _format(dtype), bits.cast(torch.int64)
    highest, one = (1 << exponent_bits) - 1, 1 << fraction_bits
    fraction, exponent = wide & (one - 1), wide.apply("shr", fraction_bits) & highest
    # It starts as if its exponent were the lowest. Each doubling is exact, as `pow` may not be.
    size = exponent.eq(0).select(fraction, fraction + one).cast(torch.float64) / one
    size *= torch.finfo(dtype).tiny
    doublings = (exponent - 1).apply("max", 0)
    for bit in range(exponent_bits):
        size = (doublings & (1 << bit)).ne(0).select(_times_power_of_two(size, 1 << bit), size)
    size = exponent.eq(highest).select(fraction.eq(0).select(size.filled(math.inf), math.nan), size)
    return (wide < 0).select(-size, size).cast(dtype)


def _bits_of_floats(x: Array) -> Array:
    (fraction_bits, exponent_bits), wide = _format(x.dtype), x.widen().cast(torch.float64)
    # No arithmetic tells one NaN from another.
    wide.eq(wide).check("a view as another type cannot give the bits of a NaN")
    tiny, one = torch.finfo(x.dtype).tiny, 1 << fraction_bits
    size, halvings = abs(wide), Array.full(x.builder, 0, torch.int64)
    for bit in reversed(range(exponent_bits)):
        is_above = size >= math.ldexp(tiny, 1 << bit)
        size = is_above.select(_times_power_of_two(size, -(1 << bit)), size)
        halvings = is_above.select(halvings + (1 << bit), halvings)
    # The leading one of a normal number carries into its exponent.
    bits = halvings * one + (size / tiny * one).cast(torch.int64)
    bits = size.eq(math.inf).select(((1 << exponent_bits) - 1) * one, bits)
    is_negative = wide.filled(1).apply("copysign", wide) < 0
    sign = -1 << fraction_bits + exponent_bits
    return is_negative.select(bits | sign, bits).cast(_INTEGERS[x.dtype.itemsize])


def _times_power_of_two(x: Array, exponent: int) -> Array:
    if abs(exponent) > 512:
        return _times_power_of_two(_times_power_of_two(x, exponent // 2), exponent // 2)
    return x * math.ldexp(1, exponent)
