"""Sizes that depend on tensor values. No guard can test one, so the running call checks it."""

import sympy

from .ir import Condition

MOST_LATE = 2**40
LATE_NAME = "a size that depends on tensor values"
_SMALL, _LARGE = 3, 2**20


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
