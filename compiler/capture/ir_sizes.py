"""Sizes of the IR: their arithmetic, what their ranges prove, and their text."""

import functools
import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import sympy
from torch.utils._sympy import functions as symbolic

# An int or an integer sympy expression; a bool or a sympy condition. sympy ships no types.
type Size = Any
type Condition = Any
type Bounds = tuple[float, float]

_UNBOUNDED: Bounds = (-math.inf, math.inf)
_FLOOR_DIVISIONS = ("FloorDiv", "CleanDiv")
_REMAINDERS = ("Mod", "PythonMod")


class Unsupported(Exception):
    """The model needs something that the IR cannot express."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(f"{reason}; {remedy}" if remedy else reason)
        self.reason = reason
        self.remedy = remedy


class Indicator(sympy.Function):  # type: ignore[misc]
    """1 where a condition holds, else 0."""

    is_integer = True
    is_nonnegative = True

    @classmethod
    def eval(cls, condition: Condition) -> Size:
        if condition in (sympy.true, sympy.false):
            return sympy.Integer(bool(condition))
        return None


class FloatFloorDiv(sympy.Function):  # type: ignore[misc]
    """Python's `//` of floats. It is not the floor of `/`: `1 // 0.1` is 9."""

    is_real = True


class FloatMod(sympy.Function):  # type: ignore[misc]
    """Python's `%` of floats."""

    is_real = True


def plain(size: Size) -> Size:
    """Turns a constant size into an int."""
    return int(size) if isinstance(size, sympy.Integer) else size


def product(sizes: Iterable[Size]) -> Size:
    return plain(math.prod(sizes))


def floor_div(a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    return plain(symbolic.FloorDiv(sympy.sympify(a), sympy.sympify(b)))


def ceil_div(a: Size, b: Size) -> Size:
    """For a positive divisor."""
    return floor_div(a + b - 1, b)


def modulo(a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int):
        return a % b
    return plain(symbolic.PythonMod(sympy.sympify(a), sympy.sympify(b)))


@functools.cache
def without_remainders(size: Size) -> Size:
    """Spells a padded size, as `H + (4 - H % 4) % 4`, as the multiple that it is."""
    divisors = {part.args[1] for part in size.atoms(symbolic.PythonMod, symbolic.Mod)}
    if not size.is_Add or len(divisors) != 1 or not (k := divisors.pop()).is_Integer or k < 2:
        return size

    def spelled_out(part: Size) -> Size:
        if not isinstance(part, symbolic.PythonMod | symbolic.Mod):
            return part.func(*map(spelled_out, part.args)) if part.is_Add or part.is_Mul else part
        top = spelled_out(part.args[0])
        top = sympy.Add(*(t for t in sympy.Add.make_args(top) if t.as_coeff_Mul()[0] % k))
        is_negative = top.as_coeff_Add()[1].could_extract_minus_sign()
        return top + k * ceil_div(-top, k) if is_negative else top - k * floor_div(top, k)

    multiple = spelled_out(size)
    return multiple if (multiple / k).is_integer else size


def choose(condition: Condition, a: Size, b: Size) -> Size:
    return plain(b + Indicator(sympy.sympify(condition)) * (a - b))


def simple_ratio(factor: float) -> tuple[int, int] | None:
    """A ratio that takes every size to the same side of each integer as the double does.

    Within 2^-54 of the ratio, a product that should be whole still rounds to that whole number.
    """
    ratio = Fraction(factor).limit_denominator(2**12)
    is_close = abs(Fraction(factor) - ratio) * 2**54 <= abs(ratio)
    return ratio.as_integer_ratio() if is_close and abs(ratio.numerator) < 2**12 else None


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

    def _reaches(self, size: Size, least: int) -> bool:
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
        if kind in _REMAINDERS and lows[1] > 0:
            return 0, highs[1] - 1
        if kind in _FLOOR_DIVISIONS and lows[1] > 0 and all(map(math.isfinite, lows + highs)):
            corners = [a // b for a in parts[0] for b in parts[1]]
            return min(corners), max(corners)
        return _UNBOUNDED


def _product_bounds(factors: list[Bounds]) -> Bounds:
    result: Bounds = (1, 1)
    for factor in factors:
        corners = [a * b if a and b else 0 for a in result for b in factor]
        result = min(corners), max(corners)
    return result


def size_text(size: Size, names: Mapping[sympy.Symbol, str]) -> str:
    """Spells a size or a condition. The order of terms depends only on `names`' values."""
    if isinstance(size, int | sympy.Integer):
        return str(int(size))
    if size is sympy.true or size is sympy.false:
        return str(int(bool(size)))
    if isinstance(size, sympy.Symbol):
        if size not in names:
            raise Unsupported(f"the size {size} is used where it has no value")
        return names[size]
    if getattr(size, "is_Relational", False):
        return _comparison_text(size, names)
    kind = type(size).__name__
    if kind == "Add":
        return _sum_text(size, names)
    if kind == "Mul":
        return " * ".join(sorted(_factor_text(part, names) for part in size.args))
    if kind in ("Pow", "PowByNatural") and size.args[1].is_Integer and size.args[1] > 0:
        return " * ".join([_factor_text(size.args[0], names)] * int(size.args[1]))
    if kind in _FLOOR_DIVISIONS or kind in _REMAINDERS:
        a, b = (size_text(part, names) for part in size.args)
        return f"{'mod' if kind in _REMAINDERS else 'floordiv'}({a}, {b})"
    if kind in ("Min", "Max", "And", "Or"):
        function = "min" if kind in ("Min", "And") else "max"
        text, *others = sorted(size_text(part, names) for part in size.args)
        for other in others:
            text = f"{function}({text}, {other})"
        return text
    if kind == "Not":
        return f"eq({size_text(size.args[0], names)}, 0)"
    if kind in ("Indicator", "Identity"):
        return size_text(size.args[0], names)
    return size_text(_in_simpler_terms(size), names)


@functools.cache
def has_text(size: Size) -> bool:
    try:
        size_text(size, dict.fromkeys(size.free_symbols, "s"))
    except Unsupported:
        return False
    return True


def _factor_text(size: Size, names: Mapping[sympy.Symbol, str]) -> str:
    text = size_text(size, names)
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == " " and depth == 0:
            return f"({text})"
    return text


def _sum_text(size: Size, names: Mapping[sympy.Symbol, str]) -> str:
    terms = []
    for term in size.args:
        negative = bool(term.as_coeff_Mul()[0] < 0)
        part = -term if negative else term
        spell = size_text if part.is_Mul else _factor_text
        terms.append((negative, bool(term.is_Number), spell(part, names)))
    terms.sort()
    text = "".join(f" {'-' if negative else '+'} {part}" for negative, _, part in terms)
    return "0" + text if terms[0][0] else text[3:]


def _comparison_text(condition: Condition, names: Mapping[sympy.Symbol, str]) -> str:
    a, b = (size_text(side, names) for side in condition.args)
    if condition.rel_op in ("==", "!="):
        a, b = sorted((a, b), reverse=True)
        return f"eq({a}, {b})" if condition.rel_op == "==" else f"eq(eq({a}, {b}), 0)"
    if condition.rel_op in (">", ">="):
        a, b = b, a
    return f"{'le' if '=' in condition.rel_op else 'lt'}({a}, {b})"


def _in_simpler_terms(size: Size) -> Size:
    kind, parts = type(size).__name__, list(getattr(size, "args", []))
    if kind == "Where":
        return choose(*parts)
    if kind == "Piecewise" and parts[-1][1] is sympy.true:
        result = parts[-1][0]
        for value, condition in reversed(parts[:-1]):
            result = choose(condition, value, result)
        return result
    if kind == "ITE":
        return sympy.Or(parts[0] & parts[1], ~parts[0] & parts[2])
    if kind == "Abs":
        return symbolic.Max(parts[0], -parts[0])
    if kind == "ModularIndexing":
        return modulo(floor_div(parts[0], parts[1]), parts[2])
    if kind in ("FloorToInt", "floor", "CeilToInt", "ceiling", "TruncToInt"):
        top, bottom = _rounded_ratio(parts[0], size)
        down, up = floor_div(top, bottom), -floor_div(-top, bottom)
        if kind == "TruncToInt":
            return choose(top * bottom >= 0, down, up)
        return down if kind in ("FloorToInt", "floor") else up
    raise _not_a_size(size)


def _rounded_ratio(value: Size, whole: Size) -> tuple[Size, Size]:
    """A float expression as a ratio of sizes that is on the same side of every integer."""
    kind = type(value).__name__
    if kind == "ToFloat":
        return _rounded_ratio(value.args[0], whole)
    if kind in ("IntTrueDiv", "FloatTrueDiv"):
        (a, b), (c, d) = (_exact_ratio(part, whole) for part in value.args)
        return a * d, b * c
    if kind == "Mul" and len(value.args) == 2 and value.args[0].is_Float:
        ratio = simple_ratio(float(value.args[0]))
        top, bottom = _exact_ratio(value.args[1], whole)
        if ratio:
            return ratio[0] * top, ratio[1] * bottom
    return _exact_ratio(value, whole)


def _exact_ratio(value: Size, whole: Size) -> tuple[Size, Size]:
    """A float expression as a ratio of sizes, if none of its steps rounds."""
    kind = type(value).__name__
    if value.is_integer:
        return value, 1
    if value.is_Rational:
        return value.p, value.q
    if value.is_Float:
        top, bottom = float(value).as_integer_ratio()
        if abs(top) < 2**16 and bottom < 2**16:
            return top, bottom
    if kind in ("ToFloat", "Mul", "Add"):
        tops, bottoms = zip(*(_exact_ratio(part, whole) for part in value.args), strict=True)
        bottom = product(bottoms)
        if kind == "Add":
            return sum(a * (bottom // b) for a, b in zip(tops, bottoms, strict=True)), bottom
        return product(tops), bottom
    if kind in ("IntTrueDiv", "FloatTrueDiv"):
        (a, b), (c, d) = (_exact_ratio(part, whole) for part in value.args)
        if isinstance(c := plain(c), int) and c.bit_count() == 1:
            return a * d, b * c
    raise _not_a_size(whole)


def _not_a_size(size: Size) -> Unsupported:
    return Unsupported(
        f"the size {size} is not integer arithmetic on the declared dimensions",
        "compute it with + - * // % min and max, or fix the dimension's size",
    )
