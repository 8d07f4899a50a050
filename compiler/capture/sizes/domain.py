"""The set of sizes that one trace stands for, and what holds all over it."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import sympy

from . import sympy_repairs  # noqa: F401
from .arithmetic import Condition, Size, floor_div, modulo, plain
from .linear import has_no_solution
from .ranges import Ranges

type Point = dict[sympy.Symbol, int]

# Up to this many combinations of sizes are tried one by one, which is a proof.
_EXHAUSTIVE_POINTS = 2_000_000
_SAMPLED_POINTS = 4_000
# A sample has at least two values of each symbol, and checks may relate any number of late sizes.
_MOST_SAMPLED_SYMBOLS = 16


class Domain:
    """A range for each symbol, and further facts. A loop index's range may name other symbols."""

    def __init__(
        self, limits: Mapping[sympy.Symbol, tuple[Size, Size]], facts: Iterable[Condition] = ()
    ) -> None:
        self.ranges = Ranges()
        self.ranges.limits = dict(limits)
        self.limits = self.ranges.limits
        self.facts = tuple(facts)
        self._truths: dict[Condition, bool | None] = {}
        self._parts: dict[Any, Domain] = {}

    def fixed_limits(self) -> dict[sympy.Symbol, tuple[int, int]]:
        """For a domain that has no loop's index."""
        return {symbol: (int(first), int(last)) for symbol, (first, last) in self.limits.items()}

    def truth(self, condition: Condition) -> bool | None:
        """True or False if that is proved for every point; otherwise None."""
        if isinstance(condition, bool) or condition in (sympy.true, sympy.false):
            return bool(condition)
        if condition not in self._truths:
            self._truths[condition] = self._prove(condition)
        return self._truths[condition]

    def proves(self, condition: Condition) -> bool:
        return self.truth(condition) is True

    def _prove(self, condition: Condition) -> bool | None:
        if isinstance(condition, sympy.And | sympy.Or):
            decisive = isinstance(condition, sympy.Or)
            truths = {self.truth(part) for part in condition.args}
            if decisive in truths or None not in truths:
                return decisive if decisive in truths else not decisive
        if not condition.free_symbols <= self.limits.keys():
            return None
        condition = self.reduced(condition)
        for answer, claim in ((True, condition), (False, sympy.Not(condition))):
            if self.ranges.proves(claim) or getattr(claim, "canonical", claim) in self.facts:
                return answer
        symbols = self._related(condition.free_symbols)
        if len(symbols) > _MOST_SAMPLED_SYMBOLS:
            return self._nearby(condition).truth(condition)
        if len(self._outcomes(condition, self._samples(symbols))) == 2:
            return None
        for answer, denial in ((True, sympy.Not(condition)), (False, condition)):
            if has_no_solution(self.ranges, (*self.facts, denial)):
                return answer
        grid = self._all_points(symbols)
        if not grid:
            return self._by_parts(condition) if len(condition.free_symbols) > 1 else None
        outcomes = self._outcomes(condition, grid)
        return outcomes.pop() if len(outcomes) == 1 else None

    def _nearby(self, expression: Any) -> Domain:
        """A wider domain that has only the expression's own symbols, and the facts about those."""
        own = sorted(expression.free_symbols, key=str)
        ends = {symbol: self._ends(symbol) for symbol in own[:_MOST_SAMPLED_SYMBOLS]}
        return Domain(ends, [fact for fact in self.facts if fact.free_symbols <= ends.keys()])

    def _by_parts(self, condition: Condition) -> bool | None:
        """Height and width may be too many to try together, but not each by itself.

        A term of one symbol becomes an unknown with its exact range, the same one for equal terms.
        """
        unknowns: dict[tuple[sympy.Symbol, bytes], sympy.Symbol] = {}
        limits = dict(self.limits)

        def relaxed(term: Any) -> Any:
            if not term.args or (isinstance(term, sympy.Expr) and not term.is_integer):
                return term
            if len(term.free_symbols) != 1 or not isinstance(term, sympy.Expr):
                return term.func(*map(relaxed, term.args))
            (symbol,) = term.free_symbols
            points = self._feasible(symbol, self.facts)
            if points is None or not len(points):
                return term
            values = np.broadcast_to(evaluate(term, {symbol: points}), points.shape)
            if values.min() == values.max():
                return sympy.Integer(int(values[0]))
            name = sympy.Symbol(f"part{len(unknowns)}", integer=True)
            unknown = unknowns.setdefault((symbol, values.tobytes()), name)
            limits[unknown] = int(values.min()), int(values.max())
            return unknown

        if any(symbol.name.startswith("part") for symbol in condition.free_symbols):
            return None
        try:
            simpler = relaxed(condition)
        except (NotImplementedError, ZeroDivisionError):
            return None
        return None if simpler == condition else Domain(limits).truth(simpler)

    def reduced(self, condition: Condition) -> Condition:
        """The same condition without the positive factors that both of its sides have."""
        if not condition.is_Relational or not all(side.is_integer for side in condition.args):
            return condition
        left, right = condition.args
        for whole, product in (condition.args, condition.args[::-1]):
            factor, rest = product.as_coeff_Mul()
            if condition.rel_op in ("==", "!=") and factor > 1 and rest == floor_div(whole, factor):
                return condition.func(modulo(whole, factor), 0)
        if right != 0 and not (left.is_Mul or right.is_Mul):
            return condition
        factors = sympy.Mul.make_args(sympy.factor_terms(left - right))
        kept = [f for f in factors if not self.ranges.bounds(f)[0] > 0]
        if len(kept) == len(factors) or not kept:
            return condition
        terms = sympy.Add.make_args(sympy.Mul(*kept))
        negative = sympy.Add(*(term for term in terms if term.as_coeff_Mul()[0] < 0))
        return condition.func(sympy.Mul(*kept) - negative, -negative)

    def assuming(self, condition: Condition) -> Domain:
        """The part of this domain where the condition holds."""
        if condition not in self._parts:
            self._parts[condition] = self._narrowed(condition)
        return self._parts[condition]

    def _narrowed(self, condition: Condition) -> Domain:
        if isinstance(condition, sympy.And):
            return functools.reduce(Domain.assuming, condition.args, self)
        if self.proves(condition):
            return self
        condition = self.reduced(condition)
        narrower = Domain(self.limits, (*self.facts, getattr(condition, "canonical", condition)))
        if len(condition.free_symbols) != 1:
            return narrower
        (symbol,) = condition.free_symbols
        first, last = self.limits[symbol]
        values = self._feasible(symbol, narrower.facts)
        if values is None:
            return narrower._with_solved_bound(symbol, condition)
        if len(values):
            first = int(values[0]) if isinstance(first, int) else first
            last = int(values[-1]) if isinstance(last, int) else last
        narrower.limits[symbol] = first, last
        unconditional = Domain(narrower.limits)
        return Domain(narrower.limits, [f for f in narrower.facts if not unconditional.proves(f)])

    def _feasible(self, symbol: sympy.Symbol, facts: Iterable[Condition]) -> Any:
        grid = self._all_points([symbol])
        if grid is None:
            return None
        keep = np.ones(grid[symbol].shape, bool)
        try:
            for fact in facts:
                if fact.free_symbols == {symbol}:
                    keep &= evaluate(fact, grid)
        except NotImplementedError:
            return None
        return grid[symbol][keep]

    def _with_solved_bound(self, symbol: sympy.Symbol, condition: Condition) -> Domain:
        """Narrows a range that is too long to try, for a comparison that is linear."""
        first, last = self.limits[symbol]
        gap = sympy.expand(condition.lhs - condition.rhs) if condition.is_Relational else symbol**2
        slope, rest = gap.coeff(symbol), gap.coeff(symbol, 0)
        if not (slope.is_Integer and slope != 0 and gap == slope * symbol + rest):
            return self
        if not (rest.is_Integer and isinstance(first, int) and isinstance(last, int)):
            return self
        root = int(-rest // slope)
        near = [v for v in (first, root - 1, root, root + 1, last) if first <= v <= last]
        holding = [value for value in near if condition.subs(symbol, value)]
        if not holding:
            return self
        limits = self.limits | {symbol: (min(holding), max(holding))}
        return Domain(limits, [fact for fact in self.facts if not Domain(limits).proves(fact)])

    def with_index(self, index: sympy.Symbol, count: Size) -> Domain:
        """The domain of the body of a loop."""
        if (index, count) not in self._parts:
            entered = self.assuming(count >= 1)
            limits = entered.limits | {index: (0, plain(count - 1))}
            self._parts[index, count] = Domain(limits, entered.facts)
        return self._parts[index, count]

    def with_symbols(self, ranges: Mapping[sympy.Symbol, tuple[int, int]]) -> Domain:
        key = tuple(ranges.items())
        if key and key not in self._parts:
            self._parts[key] = Domain(self.limits | dict(ranges), self.facts)
        return self._parts[key] if key else self

    def substitutions(self) -> dict[sympy.Symbol, sympy.Expr]:
        """The symbols that have one value, or that equal a polynomial in the others."""
        found = {s: sympy.sympify(low) for s, (low, high) in self.limits.items() if low == high}
        for fact in self.facts:
            if not isinstance(fact, sympy.Eq):
                continue
            gap = sympy.expand((fact.lhs - fact.rhs).xreplace(found))
            for symbol in reversed(self.limits):
                slope = gap.coeff(symbol)
                value = sympy.expand(symbol - gap * slope)
                if slope in (1, -1) and symbol not in value.free_symbols and value.is_polynomial():
                    found = {s: v.xreplace({symbol: value}) for s, v in found.items()}
                    found[symbol] = value
                    break
        return found

    def values(self, size: sympy.Expr, most: int) -> list[int] | None:
        """Every value that the size takes, unless there are more than `most`."""
        if not size.free_symbols <= self.limits.keys():
            return None
        low, high = self.ranges.bounds(size)
        if high - low < most:
            candidates = range(int(low), int(high) + 1)
            return [v for v in candidates if self.truth(sympy.Eq(size, v)) is not False] or None
        symbols = self._related(size.free_symbols)
        if len(symbols) > _MOST_SAMPLED_SYMBOLS:
            return self._nearby(size).values(size, most)
        found = self._outcomes(size, self._samples(symbols))
        if len(found) > most:
            return None
        if found and self.proves(sympy.Or(*(sympy.Eq(size, value) for value in found))):
            return sorted(found)
        grid = self._all_points(symbols)
        found = self._outcomes(size, grid) if grid else set()
        return sorted(found) if 0 < len(found) <= most else None

    def nearest(self, wanted: Mapping[sympy.Symbol, int] | int) -> Point | None:
        """A member that is close to these values, or to this one on every axis."""
        symbols = list(self.limits)
        if not symbols:
            return {}
        aims = {}
        for symbol in symbols:
            low, high = self._ends(symbol)
            aim = wanted if isinstance(wanted, int) else wanted.get(symbol, 1)
            aims[symbol] = min(max(aim, low), high)
        each = max(2, int(_SAMPLED_POINTS ** (1 / len(symbols))))
        for grid in (self._around(aims, 1), self._around(aims, each), None):
            grid = grid or self._all_points(symbols) or self._samples(symbols)
            keep = self._members(grid)
            if keep.any():
                columns = {s: np.broadcast_to(grid[s], keep.shape)[keep] for s in symbols}
                best = np.argmin(sum(np.abs(columns[s] - float(aims[s])) for s in symbols))
                return {symbol: int(columns[symbol][best]) for symbol in symbols}
        return None

    def _around(self, aims: Point, count: int) -> dict[sympy.Symbol, Any]:
        axes = []
        for symbol, aim in aims.items():
            low, high = self._ends(symbol)
            first = max(low, min(aim - count // 2, high - count + 1))
            axes.append(range(first, min(first + count, high + 1)))
        return _grid(list(aims), axes)

    def _related(self, symbols: set[sympy.Symbol]) -> list[sympy.Symbol]:
        groups = [fact.free_symbols for fact in self.facts]
        groups += [{s} | sympy.Tuple(*ends).free_symbols for s, ends in self.limits.items()]
        while more := [group for group in groups if group & symbols and group - symbols]:
            symbols = symbols.union(*more)
        return [symbol for symbol in self.limits if symbol in symbols]

    def _ends(self, symbol: sympy.Symbol) -> tuple[int, int]:
        low, high = self.ranges.bounds(symbol)
        return int(max(low, -(2**62))), int(min(high, 2**62))

    def _all_points(self, symbols: list[sympy.Symbol]) -> dict[sympy.Symbol, Any] | None:
        ends = [self._ends(symbol) for symbol in symbols]
        if math.prod(high - low + 1 for low, high in ends) > _EXHAUSTIVE_POINTS:
            return None
        return _grid(symbols, [range(low, high + 1) for low, high in ends])

    def _samples(self, symbols: list[sympy.Symbol]) -> dict[sympy.Symbol, Any]:
        each = max(2, int(_SAMPLED_POINTS ** (1 / max(len(symbols), 1))))
        axes = []
        for low, high in map(self._ends, symbols):
            start = min(max(low, 0), high)
            wanted = [start, high, *range(start + 1, start + 9), low, high - 1, 16, 64]
            axes.append(sorted(list(dict.fromkeys(v for v in wanted if low <= v <= high))[:each]))
        return _grid(symbols, axes)

    def _members(self, grid: dict[sympy.Symbol, Any]) -> Any:
        keep = np.ones([axis.size for axis in grid.values()], bool)
        claims = [fact for fact in self.facts if fact.free_symbols <= grid.keys()]
        for symbol in grid:
            last = self.limits[symbol][1]
            if not isinstance(last, int) and last.free_symbols <= grid.keys():
                claims.append(sympy.Le(symbol, last, evaluate=False))
        for claim in claims:
            keep &= evaluate(claim, grid)
        return keep

    def _outcomes(self, expression: Any, grid: dict[sympy.Symbol, Any]) -> set[Any]:
        """The expression's values at the members on the grid; empty if they cannot be computed."""
        try:
            keep = self._members(grid)
            values = np.broadcast_to(evaluate(expression, grid), keep.shape)[keep]
        except NotImplementedError:
            return set()
        if values.dtype == bool:
            return {answer for answer in (False, True) if (values == answer).any()}
        return set(np.unique(values).tolist())


def _grid(symbols: list[sympy.Symbol], axes: list[Any]) -> dict[sympy.Symbol, Any]:
    arrays = [np.arange(a.start, a.stop) if isinstance(a, range) else np.array(a) for a in axes]
    return dict(zip(symbols, np.ix_(*arrays), strict=True))


def _checked_product(*factors: Any) -> Any:
    if math.prod(float(np.max(np.abs(factor), initial=0)) for factor in factors) >= 2**62:
        raise NotImplementedError
    return functools.reduce(operator.mul, factors)


def _checked_power(base: Any, exponent: Any) -> Any:
    if np.min(exponent) < 0 or np.max(np.abs(np.float_power(base, exponent))) >= 2**62:
        raise NotImplementedError
    return np.power(base, exponent)


def _folding(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *parts: functools.reduce(function, parts)


def _as_integer(rounding: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: np.asarray(rounding(value)).astype(np.int64)


def _each(function: Callable[[float], float]) -> Callable[[Any], Any]:
    """NumPy's own functions may round otherwise than Python's."""

    def apply(values: Any) -> Any:
        try:
            return np.vectorize(function, [np.float64])(values)
        except (ValueError, OverflowError):
            raise NotImplementedError from None

    return apply


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: function
    for names, function in {
        "Add": _folding(operator.add),
        "Mul": _checked_product,
        "Min": _folding(np.minimum),
        "Max": _folding(np.maximum),
        "And": _folding(np.logical_and),
        "Or": _folding(np.logical_or),
        "Not": np.logical_not,
        "Abs": np.abs,
        **{f"BitwiseFn_bitwise_{n}": getattr(np, f"bitwise_{n}") for n in ("and", "or", "xor")},
        "PowByNatural": _checked_power,
        "FloorDiv CleanDiv FloatFloorDiv": np.floor_divide,
        "Mod PythonMod FloatMod": np.mod,
        "IntTrueDiv FloatTrueDiv": np.true_divide,
        "FloatPow": np.float_power,
        **{f"OpaqueUnaryFn_{name}": _each(getattr(math, name)) for name in ("log", "log2", "exp")},
        "OpaqueUnaryFn_sqrt": np.sqrt,
        "ToFloat": lambda value: np.asarray(value, np.float64),
        "Indicator Identity": _as_integer(lambda value: value),
        "FloorToInt floor": _as_integer(np.floor),
        "CeilToInt ceiling": _as_integer(np.ceil),
        "TruncToInt": _as_integer(np.trunc),
        "RoundToInt": _as_integer(np.rint),
        "Where ITE": np.where,
        "Equality": np.equal,
        "Unequality": np.not_equal,
        "StrictLessThan": np.less,
        "LessThan": np.less_equal,
        "StrictGreaterThan": np.greater,
        "GreaterThan": np.greater_equal,
    }.items()
    for name in names.split()
}


def evaluate(expression: Any, at: Mapping[sympy.Symbol, Any]) -> Any:
    """The expression's value, where symbols are numbers or arrays. Raises NotImplementedError."""
    if not isinstance(expression, sympy.Basic):
        return expression
    if isinstance(expression, sympy.Symbol) and expression in at:
        return at[expression]
    if expression.is_Number:
        return int(expression) if expression.is_Integer else float(expression)
    if expression in (sympy.true, sympy.false):
        return bool(expression)
    kind, parts = type(expression).__name__, expression.args
    if kind == "Piecewise":
        conditions = [np.asarray(evaluate(condition, at), bool) for _, condition in parts]
        return np.select(conditions, [evaluate(value, at) for value, _ in parts])
    if kind in ("Pow", "PowByNatural") and parts[1].is_Integer and 0 < parts[1] < 64:
        kind, parts = "Mul", (parts[0],) * int(parts[1])
    if kind not in _FUNCTIONS:
        raise NotImplementedError
    with np.errstate(all="ignore"):
        return _FUNCTIONS[kind](*(evaluate(part, at) for part in parts))
