"""Proves that conditions on sizes contradict each other, by Fourier-Motzkin elimination.

Division and remainder by constants, `min` and `max` are exact. Any other term is an unknown that
keeps only its bounds, so an answer of "no solution" is always right.
"""

import math
from collections.abc import Iterable
from typing import Any

import sympy

from .arithmetic import Condition, Size
from .ranges import Ranges

# The coefficient of each unknown, and the constant under the key None. As a claim: the sum is >= 0.
type Row = dict[Any, int]

_MOST_ROWS = 400
_MOST_CASES = 200


def has_no_solution(ranges: Ranges, conditions: Iterable[Condition]) -> bool:
    return _System(ranges).refutes([], list(conditions), frozenset())


def _sum(a: Row, b: Row, factor: int) -> Row:
    total = {key: a.get(key, 0) + factor * b.get(key, 0) for key in a | b}
    return {key: value for key, value in total.items() if value}


class _System:
    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self.cases = 0

    def refutes(self, rows: list[Row], pending: list[Condition], defined: frozenset[Any]) -> bool:
        rows, choices, known = list(rows), [], set(defined)
        while pending:
            claim = pending.pop()
            if isinstance(claim, dict):
                rows.append(claim)
                for unknown in [key for key in claim if key is not None and key not in known]:
                    known.add(unknown)
                    pending += self._definition(unknown)
            elif isinstance(claim, tuple):
                choices.append(claim)
            else:
                pending += self._claims(claim)
        if _contradictory(rows):
            return True
        self.cases += 1
        if not choices or self.cases > _MOST_CASES:
            return False
        first, *rest = choices
        return all(self.refutes(rows, [*rest, *case], frozenset(known)) for case in first)

    def _claims(self, condition: Condition) -> list[Any]:
        """Rows, conditions, and tuples of alternative lists of them. Unknown forms say nothing."""
        if condition in (False, sympy.false):
            return [{None: -1}]
        if isinstance(condition, sympy.Not):
            opened = condition.to_nnf(simplify=False)
            return [] if opened == condition else [opened]
        if isinstance(condition, sympy.And):
            return list(condition.args)
        if isinstance(condition, sympy.Or):
            return [tuple([part] for part in condition.args)]
        if not getattr(condition, "is_Relational", False):
            return []
        if not all(side.is_integer for side in condition.args):
            return []
        a, b = condition.args
        if condition.rel_op == "==":
            return [self._at_least(a, b), self._at_least(b, a)]
        if condition.rel_op == "!=":
            return [([self._at_least(a, b, 1)], [self._at_least(b, a, 1)])]
        margin = int("=" not in condition.rel_op)
        return [self._at_least(*((a, b) if ">" in condition.rel_op else (b, a)), margin)]

    def _at_least(self, a: Size, b: Size, margin: int = 0) -> Row:
        return _sum(_sum(self._row(a), self._row(b), -1), {None: margin}, -1)

    def _row(self, size: Size) -> Row:
        if isinstance(size, int | sympy.Integer):
            return {None: int(size)}
        kind = type(size).__name__
        if kind == "Add" and all(part.is_integer for part in size.args):
            total: Row = {}
            for part in size.args:
                total = _sum(total, self._row(part), 1)
            return total
        if kind == "Mul" and size.args[0].is_Integer and size.as_coeff_Mul()[1].is_integer:
            factor, rest = size.as_coeff_Mul()
            return _sum({}, self._row(rest), int(factor))
        if kind in ("Mod", "PythonMod", "FloorDiv", "CleanDiv"):
            top, divisor = size.args
            if divisor.is_Integer and divisor > 0 and top.is_integer:
                quotient = {(top, int(divisor)): 1}
                return quotient if "Div" in kind else _sum(self._row(top), quotient, -int(divisor))
        return {size: 1}

    def _definition(self, unknown: Any) -> list[Any]:
        if isinstance(unknown, tuple):
            top, divisor = unknown
            remainder = _sum(self._row(top), {unknown: divisor}, -1)
            return [remainder, _sum({None: divisor - 1}, remainder, -1)]
        if unknown in self.ranges.limits:
            first, last = self.ranges.limits[unknown]
            return [self._at_least(unknown, first), self._at_least(last, unknown)]
        kind = type(unknown).__name__
        if kind in ("Min", "Max") and all(part.is_integer for part in unknown.args):
            pairs = [(p, unknown) if kind == "Min" else (unknown, p) for p in unknown.args]
            reached = tuple([self._at_least(b, a)] for a, b in pairs)
            return [*(self._at_least(a, b) for a, b in pairs), reached]
        low, high = self.ranges.bounds(unknown)
        claims: list[Any] = [self._at_least(unknown, int(low))] if math.isfinite(low) else []
        claims += [self._at_least(int(high), unknown)] if math.isfinite(high) else []
        if kind == "Indicator":
            on, off = self._at_least(unknown, 1), self._at_least(0, unknown)
            claims.append(([on, unknown.args[0]], [off, sympy.Not(unknown.args[0])]))
        return claims


def _contradictory(rows: list[Row]) -> bool:
    while True:
        tightest: dict[frozenset[Any], Row] = {}
        for row in rows:
            divisor = math.gcd(*(value for key, value in row.items() if key is not None))
            if not divisor:
                if row.get(None, 0) < 0:
                    return True
                continue
            # Rounding the constant down is what makes this reasoning about integers.
            scaled = {key: value // divisor for key, value in row.items()}
            slope = frozenset(item for item in scaled.items() if item[0] is not None)
            if slope not in tightest or scaled.get(None, 0) < tightest[slope].get(None, 0):
                tightest[slope] = scaled
        rows = list(tightest.values())
        if not rows or len(rows) > _MOST_ROWS:
            return False
        rows = _eliminated(rows)


def _eliminated(rows: list[Row]) -> list[Row]:
    """Without the unknown that costs least. Those with unit coefficients lose nothing."""
    columns: dict[Any, list[int]] = {}
    for row in rows:
        for key, value in row.items():
            if key is not None:
                columns.setdefault(key, []).append(value)
    unknown = min(columns, key=lambda key: (max(map(abs, columns[key])), len(columns[key])))
    lower = [row for row in rows if row.get(unknown, 0) > 0]
    upper = [row for row in rows if row.get(unknown, 0) < 0]
    joined = [_sum(_sum({}, a, -b[unknown]), b, a[unknown]) for a in lower for b in upper]
    return [row for row in rows if not row.get(unknown)] + joined
