"""Finds the one division that gives a size at every value of the number that it depends on."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from .arithmetic import Indicator, Size, floor_div, plain
from .domain import Domain, evaluate

_MOST_VALUES = 2_000_000


def values_of(domain: Domain, size: Size) -> Any:
    """Consecutive integers that include each of its values. None if they are too many to try."""
    low, high = domain.ranges.bounds(size)
    is_small = 0 <= high - low <= _MOST_VALUES and max(-low, high) < 2**31
    return np.arange(int(low), int(high) + 1) if is_small else None


def as_quotient(variable: Size, points: Any, values: Any) -> Size | None:
    """`first + step * ((a * variable + b) // c)`, if that gives `values` at all the `points`."""
    if values.min() <= -(2**31) or values.max() >= 2**31:
        return None
    first, jumps = int(values[0]), np.flatnonzero(np.diff(values)) + 1
    if not len(jumps):
        return first
    step = math.gcd(*np.unique(np.diff(values)).tolist())
    levels, rest = values // step, first % step
    rise, run = int(levels[jumps[-1]] - levels[jumps[0]]), int(jumps[-1] - jumps[0])
    slope = Fraction(rise, run) if run else Fraction(int(levels[-1] - levels[0]), len(points))
    for ratio in (slope.limit_denominator(most) for most in (1, 4, 16, 128, _MOST_VALUES)):
        gaps = ratio.denominator * levels - ratio.numerator * points
        if gaps.max() - gaps.min() < ratio.denominator:
            top = ratio.numerator * variable + int(gaps.max())
            return plain(step * floor_div(top, ratio.denominator) + rest)
    return None


def without_choices(domain: Domain, size: sympy.Expr) -> sympy.Expr:
    """Each choice repeats the size that it tests, so that a stack of layers would multiply them."""
    if not size.has(Indicator) or len(size.free_symbols) != 1:
        return size
    (symbol,) = size.free_symbols
    if (points := values_of(domain, symbol)) is None:
        return size
    try:
        values = np.broadcast_to(evaluate(size, {symbol: points}), points.shape)
    except NotImplementedError:
        return size
    simpler = as_quotient(symbol, points, values)
    return size if simpler is None else sympy.sympify(simpler)
