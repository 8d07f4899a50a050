"""What the ranges of symbols prove by interval arithmetic alone."""

import math

import sympy

from .arithmetic import FLOOR_DIVISIONS, REMAINDERS, Condition, Indicator, Size

type Bounds = tuple[float, float]

_UNBOUNDED: Bounds = (-math.inf, math.inf)


class Ranges:
    """Inclusive ranges of symbols. A range may name the symbols declared before it."""

    def __init__(self) -> None:
        self.limits: dict[sympy.Symbol, tuple[Size, Size]] = {}

    def proves(self, condition: Condition) -> bool:
        """True only if the condition holds all over the ranges."""
        if isinstance(condition, bool) or condition in (sympy.true, sympy.false):
            return bool(condition)
        if isinstance(condition, sympy.And):
            return all(map(self.proves, condition.args))
        if isinstance(condition, sympy.Or):
            return any(map(self.proves, condition.args))
        if not getattr(condition, "is_Relational", False):
            return False
        if not all(side.is_integer for side in condition.args):
            return False
        gap = sympy.expand(condition.rhs - condition.lhs)
        match condition.rel_op:
            case "<=":
                return self._reaches(gap, 0)
            case "<":
                return self._reaches(gap, 1)
            case ">=":
                return self._reaches(-gap, 0)
            case ">":
                return self._reaches(-gap, 1)
            case "==":
                return self._reaches(gap, 0) and self._reaches(-gap, 0)
        return self._reaches(gap, 1) or self._reaches(-gap, 1)

    def _reaches(self, size: sympy.Expr, least: int) -> bool:
        if self.bounds(size)[0] >= least:
            return True
        # `T - t` is positive because t's own range ends at `T - 1`.
        for symbol in reversed(self.limits):
            if symbol not in size.free_symbols:
                continue
            slope = size.coeff(symbol)
            rest = size - slope * symbol
            if symbol in rest.free_symbols or symbol in slope.free_symbols:
                continue
            low, high = self.bounds(slope)
            limit = self.limits[symbol][0 if low >= 0 else 1]
            if (low >= 0 or high <= 0) and isinstance(limit, sympy.Expr):
                return self._reaches(sympy.expand(rest + slope * limit), least)
        return False

    def bounds(self, size: Size) -> Bounds:
        """An interval that holds every value of the size."""
        if isinstance(size, int | sympy.Integer):
            return int(size), int(size)
        if isinstance(size, sympy.Symbol):
            if size not in self.limits:
                return _UNBOUNDED
            first, last = self.limits[size]
            return self.bounds(first)[0], self.bounds(last)[1]
        if isinstance(size, Indicator):
            return 0, 1
        if not isinstance(size, sympy.Expr):
            return _UNBOUNDED
        kind = type(size).__name__
        parts = [self.bounds(part) for part in size.args]
        lows, highs = [p[0] for p in parts], [p[1] for p in parts]
        if kind == "Add":
            return sum(lows), sum(highs)
        if kind == "Mul":
            return _product_bounds(parts)
        if kind == "Pow" and size.exp.is_Integer and size.exp > 0:
            return _product_bounds(parts[:1] * int(size.exp))
        if kind == "Min":
            return min(lows), min(highs)
        if kind == "Max":
            return max(lows), max(highs)
        if kind in REMAINDERS and lows[1] > 0:
            return 0, highs[1] - 1
        if kind in FLOOR_DIVISIONS and lows[1] > 0 and all(map(math.isfinite, lows + highs)):
            corners = [a // b for a in parts[0] for b in parts[1]]
            return min(corners), max(corners)
        return _UNBOUNDED


def _product_bounds(factors: list[Bounds]) -> Bounds:
    result: Bounds = (1, 1)
    for factor in factors:
        corners = [a * b if a and b else 0 for a in result for b in factor]
        result = min(corners), max(corners)
    return result
