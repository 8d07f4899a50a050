"""The symbols in sizes, and PyTorch's numbers that carry them through the user's code."""

from typing import Any

import numpy as np
import sympy
import torch

from .arithmetic import Condition

MOST_LATE = 2**40
LATE_NAME = "a size that depends on tensor values"
_SMALL, _LARGE = 3, 2**20

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_PLAIN: dict[type, type] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
_FIRST_INDEX, _FIRST_LATE, _FIRST_EARLIER, _FIRST_COMPUTED = 10_000, 20_000, 30_000, 1_000_000


def likely_answer(condition: Condition) -> bool:
    """What an operator expects: sizes that match, and that are neither 0 nor 1."""
    if isinstance(condition, sympy.Ne):
        return not likely_answer(sympy.Not(condition))
    if isinstance(condition, sympy.Eq):
        is_plain = not condition.atoms(sympy.Function)
        return not (is_plain and any(side in (0, 1) for side in condition.args))
    if len(condition.free_symbols) > 1:
        return True
    (symbol,) = condition.free_symbols
    return any(condition.xreplace({symbol: sympy.Integer(n)}) for n in (_SMALL, _LARGE))


def plain_type(item: Any) -> type:
    return _PLAIN.get(type(item), type(item))


def is_numpys(number: Any) -> bool:
    """Whether eager has NumPy's number here. Of such a float, `torch.tensor` makes doubles."""
    return (
        isinstance(number, np.float64 | np.integer) or getattr(number, "is_numpys", False) is True
    )


def size_symbol(number: int, least: int) -> sympy.Symbol:
    # PyTorch recognises a size that has no example value by the prefix "u".
    sign = {"positive": True} if least > 0 else {"nonnegative": True} if least == 0 else {}
    return sympy.Symbol(f"u{number}", integer=True, **sign)


def index_symbol(depth: int) -> sympy.Symbol:
    return size_symbol(_FIRST_INDEX + depth, 0)


def earlier_symbol(number: int, least: int) -> sympy.Symbol:
    """For a size of an earlier call."""
    return size_symbol(_FIRST_EARLIER + number, least)


def late_symbol(number: int) -> sympy.Symbol:
    """For a size that depends on tensor values. No guard can test one, so the call checks it."""
    return size_symbol(_FIRST_LATE + number, 0)


def computed_symbol(number: int) -> sympy.Symbol:
    """For an int that only the running program has."""
    return size_symbol(_FIRST_COMPUTED + number, -1)


def float_symbol(number: int) -> sympy.Symbol:
    return sympy.Symbol(f"zuf{number}", real=True)
