"""Distributions that draw again until every element is accepted. All compute in f64.

The methods are Marsaglia and Tsang's for gamma, and Hörmann's PTRS and BTRS for large counts. Each
tests whether to go on, which a NaN never says, so no input makes the loop endless.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from ..base.errors import refuse
from ..ir.nodes import Region, Value
from .array import Array
from .generator import fine_unit, gaussian, new_key, subkey, unit
from .gradients import detached, needs_gradient
from .registry import Call, lowers
from .result_types import same_float
from .shapes import joint_shape

type Draw = Callable[[], Array]
# From uniform draws and the values so far: whether to go on, and the next values.
type Round = Callable[..., tuple[Array, ...]]

# From this mean on, Hörmann's methods hold.
_LARGE_MEAN = 10
_MOST_DRAWS = 8


def _repeated(step: Round, pending: Array, count: int = 1) -> Array:
    """The first of `count` values, which start at 0 and stay once their element is accepted."""
    builder, shape, key = pending.builder, pending.shape, new_key(pending.builder)

    def any_of(flags: Array) -> Value:
        return flags.reduce("amax", range(flags.rank)).reshape(()).value()

    zeros = Array.full(builder, 0, torch.float64, shape)
    initial = [x.value() for x in (key, pending, *[zeros] * count)]
    body = Region([Value(value.type) for value in initial])
    with builder.inside(body):
        key, waiting, *old = (Array.of(builder, value) for value in body.parameters)
        numbers = iter(range(_MOST_DRAWS))
        goes_on, *new = step(lambda: fine_unit(subkey(key, next(numbers)), shape), *old)
        new = [waiting.select(a, b) for a, b in zip(new, old, strict=True)]
        waiting = waiting & goes_on
        body.results = [any_of(waiting), *(x.value() for x in (key + _MOST_DRAWS, waiting, *new))]
    types = [value.type for value in initial]
    loop = builder.emit_node("while", [any_of(pending), *initial], types, regions=[body])
    return Array.of(builder, loop.results[2])


def _log(x: Array) -> Array:
    return x.apply("log")


def _log_factorial(x: Array) -> Array:
    return (x + 1).apply("lgamma")


def _log_gamma_draw(concentration: Array) -> Array:
    """As a logarithm, since small concentrations underflow."""
    alpha = detached(concentration).cast(torch.float64)
    d = (alpha < 1).select(alpha + 1, alpha) - 1 / 3
    c = 1 / (9 * d).apply("sqrt")

    def step(draw: Draw, _: Array) -> tuple[Array, ...]:
        x = gaussian(draw(), draw())
        root = 1 + c * x
        v = root * root * root
        return (root <= 0) | (_log(draw()) >= x * x / 2 + d * (1 - v + _log(v))), _log(d * v)

    boost = _log(unit(alpha.builder, alpha.shape, torch.float64)) / alpha
    return _repeated(step, d > 0) + (alpha < 1).select(boost, 0)


@lowers("_standard_gamma", same_float)
def _gamma(call: Call, alpha: Array, _: Any) -> Array:
    if needs_gradient(alpha):
        refuse(
            "a draw from a gamma distribution has no backward pass for its concentration",
            "draw it in the caller, and pass it as an argument",
        )
    return _log_gamma_draw(alpha).apply("exp").apply("max", torch.finfo(call.dtype).tiny)


@lowers("_sample_dirichlet", same_float)
def _dirichlet(call: Call, alpha: Array, _: Any) -> Array:
    logs, limits = _log_gamma_draw(alpha), torch.finfo(call.dtype)
    axes = [-1] if alpha.rank else []
    shares = (logs - logs.reduce("amax", axes)).apply("exp")
    return (shares / shares.reduce("sum", axes)).clamp(limits.tiny, 1 - limits.eps / 2)


def _arrivals(limit: Array, gap: Callable[[Array], Array], pending: Array) -> Array:
    """Counts the gaps, each made from a uniform draw, whose sum stays within the limit."""

    def step(draw: Draw, count: Array, time: Array) -> tuple[Array, ...]:
        time = time + gap(draw())
        return time <= limit, count + (time <= limit).cast(torch.float64), time

    return _repeated(step, pending, count=2)


def _proposal(draw: Draw, a: Array, b: Array, centre: Array) -> tuple[Array, Array]:
    """A count from Hörmann's hat function, and a random height under that, up to a factor."""
    u = draw() - 0.5
    margin = 0.5 - abs(u)
    return ((2 * a / margin + b) * u + centre).apply("floor"), draw() / (a / (margin * margin) + b)


@lowers("poisson", same_float)
def _poisson(call: Call, rates: Array, _: Any) -> Array:
    rate = detached(rates).cast(torch.float64)
    (rate >= 0).check("poisson needs rates of at least 0")
    b = 0.931 + 2.53 * rate.apply("sqrt")

    def step(draw: Draw, _: Array) -> tuple[Array, ...]:
        k, height = _proposal(draw, 0.02483 * b - 0.059, b, rate + 0.43)
        height = _log(height * (1.1239 + 1.1328 / (b - 3.4)))
        return (k < 0) | (height > _log_poisson(k, rate)), k

    few = _arrivals(rate, lambda u: -_log(u), rate < _LARGE_MEAN)
    return few + _repeated(step, rate >= _LARGE_MEAN)


def _log_poisson(k: Array, rate: Array) -> Array:
    """For a large `k` it is Stirling's form, since the plain one's terms would cancel."""
    plain = k * _log(rate) - rate - _log_factorial(k)
    excess = k - rate
    large = excess - k * (excess / rate).apply("log1p") - _log(2 * math.pi * k) / 2 - 1 / (12 * k)
    return (k > 1e4).select(large, plain)


@lowers("binomial", same_float)
def _binomial(call: Call, counts: Array, chances: Array, _: Any) -> Array:
    shape = joint_shape(call.builder, [counts.shape, chances.shape])
    n, chance = (detached(x).cast(torch.float64).broadcast(shape) for x in (counts, chances))
    n, p = n.apply("max", 0), chance.apply("min", 1 - chance).apply("max", 0)
    mean, mode, log_miss = n * p, ((n + 1) * p).apply("floor"), (-p).apply("log1p")
    spread = (mean * (1 - p)).apply("sqrt")
    b = 1.15 + 2.53 * spread

    def log_odds(k: Array) -> Array:
        """Against the mode. The ratio of factorials is that of two Poisson distributions."""
        hits, misses = _log_poisson(k, mean), _log_poisson(n - k, n - mean)
        return hits + misses - _log_poisson(mode, mean) - _log_poisson(n - mode, n - mean)

    def step(draw: Draw, _: Array) -> tuple[Array, ...]:
        k, height = _proposal(draw, 0.0248 * b + 0.01 * p - 0.0873, b, mean + 0.5)
        height = _log(height * (2.83 + 5.1 / b) * spread)
        return (k < 0) | (k > n) | (height > log_odds(k)), k

    is_small = (mean > 0) & (mean < _LARGE_MEAN)
    few = _arrivals(n, lambda u: (_log(u) / log_miss).apply("ceil"), is_small)
    rarer = few + _repeated(step, mean >= _LARGE_MEAN)
    return mean.is_nan().select(mean, (chance > 0.5).select(n - rarer, rarer))
