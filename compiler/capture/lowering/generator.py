"""The program's counter-based generator: an element is a hash of its position and a draw's key.

The counter is state like any buffer, so loops and branches carry it. Only integers are hashed,
which every device does alike.
"""

import math

import torch

from ..ir.builder import Builder
from ..ir.nodes import Shape
from ..sizes.arithmetic import product
from .array import Array, Operand

_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - (1 << 64)


def _signed(number: int, bits: int) -> int:
    return number - (1 << bits) if number >> (bits - 1) else number


def _mixed(x: Array, *steps: int) -> Array:
    """Shifts right and multiplies by turns, as the finalisers of hash functions do."""
    bits = torch.iinfo(x.dtype).bits
    for shift, factor in zip(steps[::2], (*steps[1::2], 1), strict=True):
        shifted = x.apply("shr", shift) & ((1 << (bits - shift)) - 1)
        x = x.apply("xor", shifted) * _signed(factor, bits)
    return x


def _scrambled(x: Array) -> Array:
    if x.dtype == torch.int32:
        return _mixed(x, 16, 0x7FEB352D, 15, 0x846CA68B, 16)
    return _mixed(x, 30, 0xBF58476D1CE4E5B9, 27, 0x94D049BB133111EB, 31)


def new_key(builder: Builder) -> Array:
    """Advances the counter. Each key serves one draw."""
    assert builder.next_key is not None
    return _scrambled(Array.of(builder, builder.next_key()).reshape(()) * _GOLDEN_RATIO)


def subkey(key: Array, number: Operand) -> Array:
    """One of many keys, for draws in a lowering's own loop, which cannot advance the counter."""
    return _scrambled((key + number) * _GOLDEN_RATIO)


def bits(key: Array, shape: Shape) -> Array:
    """i64, with every bit random."""
    return subkey(key, Array.iota(key.builder, product(shape))).reshape(shape)


def coarse_unit(key: Array, shape: Shape) -> Array:
    """f32 in [0, 1), of 24 bits. Its 32-bit hash vectorises on every CPU."""
    low, high = key.cast(torch.int32), key.apply("shr", 32).cast(torch.int32)
    places = Array.iota(key.builder, product(shape)).cast(torch.int32)
    hashed = _scrambled(_scrambled(places + low) + high)
    return ((hashed & 0xFFFFFF).cast(torch.float32) * 2.0**-24).reshape(shape)


def fine_unit(key: Array, shape: Shape) -> Array:
    """f64 of 52 bits, never 0 or 1, so that both of its logarithms are finite."""
    return ((bits(key, shape) & (2**52 - 1)).cast(torch.float64) + 0.5) * 2.0**-52


def unit(builder: Builder, shape: Shape, dtype: torch.dtype) -> Array:
    """A new draw from [0, 1), as fine as `dtype` needs."""
    return (fine_unit if dtype == torch.float64 else coarse_unit)(new_key(builder), shape)


def gaussian(first: Array, second: Array) -> Array:
    """Box and Muller's transform of two draws from [0, 1)."""
    radius = ((1 - first).apply("log") * -2).apply("sqrt")
    return radius * (second * (2 * math.pi)).apply("cos")
