"""Random operators, from a counter-based generator. Only a program that trains has one."""

import math
from typing import Any

import torch

from ..base.errors import Unsupported
from ..ir.builder import Builder
from ..ir.nodes import Shape
from .array import Array, Operand
from .gradients import detached
from .registry import Call, lowers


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
    return _mixed(x, 16, 0x7FEB352D, 15, 0x846CA68B, 16)


def uniform(builder: Builder, shape: Shape) -> Array:
    """f32 in [0, 1). Each element is a hash of its position and of the draw's key."""
    if builder.next_key is None:
        raise Unsupported("dropout is in training mode", "call .eval() on the model")
    key = Array.of(builder, builder.next_key()).reshape(()) * _signed(0x9E3779B97F4A7C15, 64)
    key = _mixed(key, 30, 0xBF58476D1CE4E5B9, 27, 0x94D049BB133111EB, 31)
    low, high = key.cast(torch.int32), key.apply("shr", 32).cast(torch.int32)
    count = Array.full(builder, 0, torch.int32, shape).count
    bits = _scrambled(_scrambled(Array.iota(builder, count).cast(torch.int32) + low) + high)
    return ((bits & 0xFFFFFF).cast(torch.float32) * 2.0**-24).reshape(shape)


def dropped(x: Array, rate: float) -> Array:
    if rate == 0:
        return x
    kept = uniform(x.builder, x.shape) >= rate
    return x * kept.select(x.filled(0 if rate == 1 else 1 / (1 - rate)), 0)


def _unit(call: Call, shape: Shape) -> Array:
    """Coarse enough that a half type does not round it up to 1."""
    steps = min(2 / torch.finfo(call.dtype).eps, 2**24)
    unit = (uniform(call.builder, shape) * steps).apply("floor") * (1 / steps)
    return call.operand(unit)


def _normal(call: Call, shape: Shape) -> Array:
    radius = ((1 - uniform(call.builder, shape)).apply("log") * -2).apply("sqrt")
    return call.factor(radius * (uniform(call.builder, shape) * (2 * math.pi)).apply("cos"))


@lowers("rand rand_like")
def _rand(call: Call, *_: Any) -> Array:
    return _unit(call, call.shape)


@lowers("uniform")
def _uniform(call: Call, x: Array, low: Operand, high: Operand, _: Any) -> Array:
    return _unit(call, x.shape) * call.factor(high - low) + call.factor(low)


@lowers("randn randn_like")
def _randn(call: Call, *_: Any) -> Array:
    return _normal(call, call.shape)


@lowers("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor normal.float_float")
def _shifted_normal(call: Call, mean: Operand, deviation: Operand, *_: Any) -> Array:
    return detached(_normal(call, call.shape) * call.factor(deviation) + call.factor(mean))


@lowers("normal_functional")
def _normal_like(call: Call, x: Array, mean: Operand, deviation: Operand, _: Any) -> Array:
    return _shifted_normal(call, mean, deviation)


@lowers("bernoulli.p bernoulli.Tensor")
def _bernoulli(call: Call, x: Array, chance: Operand, *_: Any) -> Array:
    return uniform(call.builder, x.shape) < call.array(chance, torch.float32)


@lowers("bernoulli")
def _bernoulli_of(call: Call, chances: Array, _: Any) -> Array:
    return _bernoulli(call, chances, chances)


@lowers("native_dropout")
def _dropout(call: Call, x: Array, rate: float, training: bool | None) -> list[Array]:
    if training is False or rate == 0:
        return [x, call.array(True, torch.bool).broadcast(x.shape)]
    factors = dropped(x.widen().filled(1, x.shape), rate)
    return [x.widen() * factors, factors.ne(0)]
