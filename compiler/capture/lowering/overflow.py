"""Python's ints never overflow, but a program computes sizes in 64 bits."""

import functools
import math

import sympy
import torch

from ..ir.builder import Builder
from ..sizes.arithmetic import Size
from .array import Array

_OPERATORS = {"Add": "add", "Mul": "mul", "Pow": "pow", "PowByNatural": "pow"}
# Just under 2**63, since the magnitude is worked out in doubles.
_LIMIT = 9.2e18


def check_fits(builder: Builder, size: Size) -> None:
    """Makes the call fail where a part of the size leaves 64 bits, if the ranges allow that."""
    if isinstance(size, sympy.Basic) and not size.is_Atom:
        if type(size).__name__ in _OPERATORS and _may_overflow(builder, size):
            (_magnitude(builder, size) < _LIMIT).check("a Python int does not fit in 64 bits")
        else:
            for part in size.args:
                check_fits(builder, part)


def _may_overflow(builder: Builder, size: sympy.Expr) -> bool:
    largest = max(map(abs, builder.ranges.bounds(size)))
    if math.isfinite(largest):
        return largest >= _LIMIT
    # A tensor's element has no range. Only its negation, and a small step from it, go unchecked.
    numbers = [part for part in size.args if part.is_Number]
    most = 2**31 if size.is_Add else 1
    is_simple = (size.is_Add or size.is_Mul) and len(size.args) - len(numbers) == 1
    return not is_simple or any(abs(number) > most for number in numbers)


def _magnitude(builder: Builder, size: sympy.Expr) -> Array:
    if size.is_Number:
        return Array.full(builder, abs(float(size)), torch.float64)
    if (operator := _OPERATORS.get(type(size).__name__)) is None:
        return abs(Array.full(builder, size, torch.int64).cast(torch.float64))
    parts = (_magnitude(builder, part) for part in size.args)
    return functools.reduce(lambda a, b: a.apply(operator, b), parts)
