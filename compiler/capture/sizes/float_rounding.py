"""Restates a size that Python computed through floats, as in `int(T * 0.8)`, in integer arithmetic.

A formula is accepted only if it gives the same at every value of the dimension.
"""

import operator
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from torch.utils._sympy import functions as symbolic

from .arithmetic import Condition, Indicator, Size, floor_div, modulo
from .domain import Domain, evaluate
from .printing import has_text

_MOST_VALUES = 2_000_000
_MOST_TERMS = 16
_RESTATED = (
    "BitwiseFn",
    "PowByNatural",
    "TruncToInt",
    "FloorToInt",
    "CeilToInt",
    "RoundToInt",
    "floor",
    "ceiling",
)


ROUNDINGS = (symbolic.TruncToInt, symbolic.FloorToInt, symbolic.CeilToInt, symbolic.RoundToInt)


def in_integers(domain: Domain, size: sympy.Expr) -> sympy.Expr | Condition:
    """The same size or condition. Parts for which no formula is found stay as they are."""
    if not size.args:
        return size
    is_comparison = size.is_Relational and not all(side.is_integer for side in size.args)
    if not is_comparison and not type(size).__name__.startswith(_RESTATED):
        parts = tuple(in_integers(domain, part) for part in size.args)
        return size if parts == size.args else size.func(*parts)
    if is_comparison and len(size.free_symbols) > 1:
        return _comparison(domain, size)
    if isinstance(size, ROUNDINGS) and (whole := _whole(domain, size.args[0])) is not None:
        return whole
    if (
        has_text(size)
        or len(size.free_symbols) != 1
        or not size.free_symbols <= domain.limits.keys()
    ):
        return size
    (symbol,) = size.free_symbols
    low, high = domain.ranges.bounds(symbol)
    if high - low > _MOST_VALUES:
        return size
    points = np.arange(int(low), int(high) + 1)
    try:
        values = np.broadcast_to(evaluate(size, {symbol: points}), points.shape).astype(np.int64)
    except NotImplementedError:
        return size
    # An infinity or a NaN has become the least integer, which is its own `abs`.
    fits = values.min() > -(2**53) and values.max() < 2**53
    formula = _formula(symbol, points, values) if fits else None
    if formula is None:
        return size
    if not is_comparison:
        return sympy.sympify(formula)
    steps = np.flatnonzero(np.diff(values))
    if len(steps) == 1:
        return (sympy.Le if values[0] else sympy.Gt)(symbol, int(points[steps[0]]))
    return sympy.Eq(formula, 1)


def _comparison(domain: Domain, condition: Condition) -> Condition:
    """For `t < 0.3 * T` and `t / T < 0.3`, which have too many values to try."""
    for relation in (condition, condition.reversed):
        left, right = relation.args
        left = left.args[0] if isinstance(left, symbolic.ToFloat) else left
        if left.is_integer and relation.rel_op in ("<", "<=", ">", ">="):
            rounding = symbolic.CeilToInt if relation.rel_op in ("<", ">=") else symbolic.FloorToInt
            return relation.func(left, in_integers(domain, rounding(right)))
        if isinstance(left, symbolic.IntTrueDiv) and right.is_Float:
            # Ratios of such small numbers that differ at all still differ as doubles.
            ratio, (top, bottom) = Fraction(float(right)).limit_denominator(2**10), left.args
            is_small = all(max(map(abs, domain.ranges.bounds(n))) < 2**40 for n in left.args)
            if float(ratio) == float(right) and is_small and domain.proves(bottom > 0):
                return relation.func(top * ratio.denominator, bottom * ratio.numerator)
    return condition


def _whole(domain: Domain, number: sympy.Expr) -> sympy.Expr | None:
    """A float expression as a size, if each of its steps gives a whole number and so is exact."""
    if number.is_integer:
        found = number
    elif number.is_Float:
        found = sympy.Rational(number)
    else:
        parts = [_whole(domain, part) for part in number.args]
        if isinstance(number, symbolic.FloatPow) and number.args[1] == sympy.Float(0.5):
            parts[1] = sympy.S.Half
        step = _EXACT_STEPS.get(type(number).__name__)
        if step is None or any(part is None for part in parts):
            return None
        found = step(*parts)
    fits = found.is_integer and max(map(abs, domain.ranges.bounds(found))) < 2**53
    return found if fits else None


_EXACT_STEPS: dict[str, Any] = {
    "ToFloat": lambda size: size,
    "Add": sympy.Add,
    "Mul": sympy.Mul,
    "IntTrueDiv": operator.truediv,
    "FloatTrueDiv": operator.truediv,
    "OpaqueUnaryFn_sqrt": sympy.sqrt,
    "FloatPow": lambda base, power: sympy.sqrt(base) if power == sympy.S.Half else sympy.nan,
}


def _formula(symbol: sympy.Symbol, points: Any, values: Any) -> Size | None:
    """A line, plus a periodic part, plus a few steps."""
    slope = Fraction(int(values[-1] - values[0]), max(len(points) - 1, 1))
    for ratio in dict.fromkeys(
        [Fraction(0), *(slope.limit_denominator(n) for n in (2, 5, 10, 20, 100))]
    ):
        top, bottom = ratio.as_integer_ratio()
        for shift in dict.fromkeys((0, bottom - 1, bottom // 2)):
            rest = values - (top * points + shift) // bottom
            for period in (1, 2 * bottom, 4, 8):
                found = _remainder(symbol, points, rest, period)
                if found is not None:
                    return floor_div(top * symbol + shift, bottom) + found
    return None


def _remainder(symbol: sympy.Symbol, points: Any, rest: Any, period: int) -> Size | None:
    if len(points) < period:
        return None
    cycle = np.zeros(period, np.int64)
    cycle[points[:period] % period] = rest[:period] - rest[0]
    rest = rest - cycle[points % period]
    jumps = np.diff(rest)
    if np.count_nonzero(jumps) + np.count_nonzero(cycle) > _MOST_TERMS:
        return None
    terms = [
        int(cycle[r]) * Indicator(sympy.Eq(modulo(symbol, period), int(r)))
        for r in np.flatnonzero(cycle)
    ]
    terms += [int(jumps[i]) * Indicator(symbol > int(points[i])) for i in np.flatnonzero(jumps)]
    return int(rest[0]) + sum(terms)
