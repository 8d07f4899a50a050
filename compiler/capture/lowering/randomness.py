"""Random operators that transform a fixed count of uniform draws."""

import math
from typing import Any

import torch

from ..base.errors import Unsupported
from ..ir.nodes import Shape
from ..sizes.arithmetic import Size
from .array import Array, Operand
from .generator import bits, gaussian, new_key, unit
from .gradients import detached
from .ordering import bisected, sorted_positions
from .registry import Call, lowers
from .result_types import same, same_float


def _demand(holds: bool, message: str) -> None:
    if not holds:
        raise RuntimeError(message)


def _coins(x: Array, chance: float) -> Array:
    """True with that chance, in the shape of `x`."""
    _demand(0 <= chance <= 1, f"a probability must be between 0 and 1, not {chance}")
    # 24 bits would misstate a rare outcome's chance.
    dtype = torch.float64 if 0 < min(chance, 1 - chance) < 2**-10 else torch.float32
    return unit(x.builder, x.shape, dtype) < chance


def dropped(x: Array, rate: float) -> Array:
    if rate == 0:
        return x
    return x * _coins(x, rate).select(0, x.filled(0 if rate == 1 else 1 / (1 - rate)))


@lowers("native_dropout")
def _dropout(call: Call, x: Array, rate: float, training: bool | None) -> list[Array]:
    if training is False or rate == 0:
        return [x, call.array(True, torch.bool).broadcast(x.shape)]
    factors = dropped(x.widen().filled(1, x.shape), rate)
    return [x.widen() * factors, factors.ne(0)]


@lowers("bernoulli.p", same)
def _bernoulli(call: Call, x: Array, chance: float | None, _: Any) -> Array:
    # Only the form that writes in place has this default, which calls then leave out.
    return _coins(x, 0.5 if chance is None else chance)


@lowers("bernoulli.Tensor", same)
def _bernoulli_by(call: Call, x: Array, chances: Array, _: Any) -> Array:
    same_float([chances])
    chances = chances.widen()
    ((chances >= 0) & (chances <= 1)).check("a probability must be between 0 and 1")
    return unit(call.builder, x.shape, chances.dtype) < chances.broadcast(x.shape)


@lowers("bernoulli", same)
def _bernoulli_of(call: Call, chances: Array, _: Any) -> Array:
    return _bernoulli_by(call, chances, chances, None)


def _require_floats(call: Call) -> None:
    _demand(call.dtype.is_floating_point, f"{call.name} is not defined for {call.dtype}")


def _unit(call: Call, shape: Shape) -> Array:
    _require_floats(call)
    drawn = unit(call.builder, shape, call.dtype)
    if call.dtype.itemsize > 2:
        return drawn
    # Coarse enough that a half type does not round it up to 1.
    steps = 2 / torch.finfo(call.dtype).eps
    return (drawn * steps).apply("floor") * (1 / steps)


@lowers("rand rand_like")
def _rand(call: Call, *_: Any) -> Array:
    return _unit(call, call.shape)


@lowers("uniform", same_float)
def _uniform(call: Call, x: Array, low: float, high: float, _: Any) -> Array:
    _demand(low <= high, f"uniform_ needs from <= to, not {low} and {high}")
    _demand(high - low <= torch.finfo(x.dtype).max, f"uniform_'s range overflows {x.dtype}")
    drawn = call.operand(_unit(call, x.shape) * call.factor(high - low) + call.factor(low))
    # Rounding may reach the end that the range leaves out.
    return (drawn < call.operand(high)).select(drawn, call.operand(low))


def _normal(call: Call, shape: Shape) -> Array:
    _require_floats(call)
    return gaussian(*(unit(call.builder, shape, call.dtype) for _ in range(2)))


@lowers("randn randn_like")
def _randn(call: Call, *_: Any) -> Array:
    return _normal(call, call.shape)


def _scaled_normal(call: Call, shape: Shape, mean: Operand, deviation: Operand) -> Array:
    if isinstance(deviation, Array):
        (deviation.widen() >= 0).check("normal needs a standard deviation of at least 0")
    else:
        _demand(deviation >= 0, f"normal needs a standard deviation of at least 0, not {deviation}")
    return detached(_normal(call, shape) * call.factor(deviation) + call.factor(mean))


@lowers("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor normal.float_float")
def _shifted_normal(call: Call, mean: Operand, deviation: Operand, *_: Any) -> Array:
    return _scaled_normal(call, call.shape, mean, deviation)


@lowers("normal_functional", same_float)
def _normal_like(call: Call, x: Array, mean: float, deviation: float, _: Any) -> Array:
    return _scaled_normal(call, x.shape, mean, deviation)


@lowers("log_normal", same_float)
def _log_normal(call: Call, x: Array, mean: float, deviation: float, _: Any) -> Array:
    _demand(deviation > 0, f"log_normal_ needs a positive standard deviation, not {deviation}")
    return _scaled_normal(call, x.shape, mean, deviation).apply("exp")


def _waits(x: Array) -> Array:
    """Exponential with mean 1, in f64. It is never 0, of which Gumbel noise takes the logarithm."""
    return -unit(x.builder, x.shape, torch.float64).apply("log")


@lowers("exponential", same_float)
def _exponential(call: Call, x: Array, rate: float, _: Any) -> Array:
    _demand(rate > 0, f"exponential_ needs a positive rate, not {rate}")
    return _waits(x) / rate


@lowers("geometric", same)
def _geometric(call: Call, x: Array, chance: float, _: Any) -> Array:
    _demand(0 < chance < 1, f"geometric_ needs a probability inside (0, 1), not {chance}")
    return (_waits(x) / -math.log1p(-chance)).apply("ceil")


@lowers("cauchy", same_float)
def _cauchy(call: Call, x: Array, median: float, scale: float, _: Any) -> Array:
    _demand(scale > 0, f"cauchy_ needs a positive scale, not {scale}")
    angles = (unit(call.builder, x.shape, torch.float64) - 0.5) * math.pi
    return angles.apply("tan") * scale + median


def _whole_numbers(dtype: torch.dtype) -> tuple[int, int]:
    """The ends of the run of integers that the type holds."""
    if dtype.is_floating_point:
        last = round(2 / torch.finfo(dtype).eps)
        return -last, last
    return (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)


def _integers(call: Call, shape: Shape, low: Size, high: Size) -> Array:
    builder, (first, last) = call.builder, _whole_numbers(call.dtype)
    if isinstance(low, int) and isinstance(high, int):
        _demand(low < high, f"{call.name} needs low < high, not {low} and {high}")
        if low < first or high > last + 1:
            raise Unsupported(f"{call.dtype} does not hold its whole range", "draw a wider type")
        if high - low in (2**63, 2**64):
            drawn = bits(new_key(builder), shape)
            return drawn if high - low == 2**64 else (drawn & (2**63 - 1)) + low
        if high - low > 2**63:
            raise Unsupported("its range is over 2**63", "draw from a smaller one")
    builder.require(low < high, f"{call.name} needs low < high")
    if call.dtype != torch.int64:
        for condition in (low >= first, high <= last + 1):
            builder.require(condition, f"the range of {call.name} does not fit its type")
    drawn, count = bits(new_key(builder), shape), high - low
    # The remainder of all 64 bits, as eager's is, in steps that stay signed.
    half = (drawn.apply("shr", 1) & (2**63 - 1)).apply("fmod", count)
    over = half - count + half + (drawn & 1)
    return (over < 0).select(over + count, over) + low


@lowers("randint")
def _below(call: Call, high: Size, *_: Any) -> Array:
    return _integers(call, call.shape, 0, high)


@lowers("randint.low")
def _between(call: Call, low: Size, high: Size, *_: Any) -> Array:
    return _integers(call, call.shape, low, high)


@lowers("randint_like")
@lowers("random.to", same)
def _like_below(call: Call, x: Array, high: Size, *_: Any) -> Array:
    return _integers(call, x.shape, 0, high)


@lowers("randint_like.low_dtype")
@lowers("random.from", same)
def _like_between(call: Call, x: Array, low: Size, high: Size | None, *_: Any) -> Array:
    high = _whole_numbers(call.dtype)[1] + 1 if high is None else high
    return _integers(call, x.shape, low, high)


@lowers("random", same)
def _any_natural(call: Call, x: Array, _: Any) -> Array:
    return _like_between(call, x, 0, None)


@lowers("randperm")
def _permutation(call: Call, count: Size, *_: Any) -> Array:
    if call.dtype != torch.int64:
        call.builder.require(count <= _whole_numbers(call.dtype)[1] + 1, "n does not fit its type")
    return sorted_positions(bits(new_key(call.builder), call.shape), 0, False)


@lowers("multinomial", infers_types=True)
def _multinomial(call: Call, weights: Array, count: Size, replaces: bool, _: Any) -> Array:
    """In f64, so that a device's order of summing all but never changes a choice."""
    same_float([weights])
    _demand(weights.rank in (1, 2), "multinomial needs probabilities of 1 or 2 dimensions")
    builder, axis, weights = call.builder, weights.rank - 1, detached(weights).widen()
    builder.require(count > 0, "multinomial needs at least one sample")
    least, most = (weights.reduce(op, [axis]) for op in ("amin", "amax"))
    is_valid = (least >= 0) & (most > 0) & (most < math.inf)
    is_valid.check("multinomial needs finite probabilities of at least 0, with a positive sum")
    weights = weights.cast(torch.float64)
    if not replaces and count != 1:
        builder.require(count <= weights.shape[axis], "multinomial has too few categories")
        # A race: each category arrives at its own rate.
        return sorted_positions(weights / _waits(weights), axis, True, count)
    totals = weights.emit("scan", [], weights.shape, [axis], "add")
    shares = unit(builder, (*weights.shape[:axis], count), torch.float64)
    wanted = shares * totals.reduce("amax", [axis])
    # The least positive number keeps an underflow from choosing a first weight of 0.
    return bisected(totals, wanted.apply("max", math.ulp(0)), right=False)
