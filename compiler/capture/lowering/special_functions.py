"""Special functions that have no primitive, computed in double precision."""

import math

import torch

from .array import Array
from .registry import Call, lowers
from .result_types import floating

# B(2k) / 2k, from the Bernoulli numbers, for the asymptotic series of digamma.
_DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)
_DIGAMMA_SHIFT = 10


@lowers("erfinv", floating(1))
def _inverse_error_function(call: Call, x: Array) -> Array:
    x = call.operand(x).cast(torch.float64)
    size = abs(x)
    # Winitzki's approximation, with his constant, is good to three digits.
    logarithm = (-size).apply("log1p") + size.apply("log1p")
    middle = logarithm * 0.5 + 2 / (math.pi * 0.147)
    root = (middle * middle - logarithm / 0.147).apply("sqrt")
    y = (size < 0.01).select(size * (math.sqrt(math.pi) / 2), (root - middle).apply("sqrt"))
    for _ in range(3 if call.dtype == torch.float64 else 2):
        miss = (size < 0.5).select(y.apply("erf") - size, (1 - size) - y.apply("erfc"))
        step = miss * (y * y).apply("exp") * (math.sqrt(math.pi) / 2)
        y -= step / (1 + y * step)  # Halley's method.
    return size.eq(1).select(math.inf, y).apply("copysign", x)


@lowers("digamma", floating(1))
def _digamma(call: Call, x: Array) -> Array:
    x = call.operand(x).cast(torch.float64)
    positive = (x < 0).select(1 - x, x)
    far = positive + _DIGAMMA_SHIFT
    small, series = 1 / (far * far), x.filled(0)
    for coefficient in reversed(_DIGAMMA_SERIES):
        series = (series + coefficient) * small
    result = far.apply("log") - 0.5 / far - series
    for shift in reversed(range(1, _DIGAMMA_SHIFT)):
        result -= 1 / (positive + shift)
    result -= 1 / positive
    fraction = x - x.apply("trunc")
    reflected = result - math.pi / (fraction * math.pi).apply("tan")
    return (x < 0).select(fraction.eq(0).select(math.nan, reflected), result)
