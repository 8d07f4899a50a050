"""Sizes and conditions, and the arithmetic on them that the IR has."""

import functools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import sympy

# sympy would import this at the first sum, and so once in each fork of a worker.
import sympy.tensor.tensor
from torch.utils._sympy import functions as symbolic

type Size = int | sympy.Expr
# A bool or a sympy condition. Where a size is wanted, it stands for 0 or 1.
type Condition = Any
FLOOR_DIVISIONS = ("FloorDiv", "CleanDiv")
REMAINDERS = ("Mod", "PythonMod")


class Indicator(sympy.Function):  # type: ignore[misc]
    """1 where a condition holds, else 0."""

    is_integer = True
    is_nonnegative = True

    @classmethod
    def eval(cls, condition: Condition) -> Size | None:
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


# Each layer of a model asks again about the same few sizes, and sympy is slow to answer.
@functools.lru_cache(maxsize=4096, typed=True)
def equation(a: Size, b: Size) -> Condition:
    return sympy.Eq(a, b)


def product(sizes: Iterable[Size]) -> Size:
    return _product(*sizes)


@functools.lru_cache(maxsize=4096, typed=True)
def _product(*sizes: Size) -> Size:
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
def without_remainders(size: sympy.Expr) -> sympy.Expr:
    """Spells a padded size, as `H + (4 - H % 4) % 4`, as the multiple that it is."""
    divisors = {part.args[1] for part in size.atoms(symbolic.PythonMod, symbolic.Mod)}
    if not size.is_Add or len(divisors) != 1 or not (k := divisors.pop()).is_Integer or k < 2:
        return size

    def spelled_out(part: Any) -> Any:
        if not isinstance(part, symbolic.PythonMod | symbolic.Mod):
            return part.func(*map(spelled_out, part.args)) if part.is_Add or part.is_Mul else part
        top = spelled_out(part.args[0])
        top = sympy.Add(*(t for t in sympy.Add.make_args(top) if t.as_coeff_Mul()[0] % k))
        is_negative = top.as_coeff_Add()[1].could_extract_minus_sign()
        return top + k * ceil_div(-top, k) if is_negative else top - k * floor_div(top, k)

    multiple: sympy.Expr = spelled_out(size)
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
