"""The variables that stand for `break`, `continue` and `return` where Python branches on values.

Each is a bool, or a symbolic one if only the running program knows whether the jump was taken.
"""

from types import FrameType
from typing import Any

import sympy
import torch

from ..base.context import active
from ..base.variables import set_variables, variables_of
from ..sizes.oracle import SizeOracle

# Whether any of the others is true, so that the statements that follow are skipped.
JUMPED = "__jumped__"
# The test of a `while` statement was false.
ENDED = "__ended__"
BROKE, CONTINUED, RETURNED = "__broke__", "__continued__", "__returned__"
FLAGS = (JUMPED, ENDED, BROKE, CONTINUED, RETURNED)
RESULT = "__result__"


def has_flags(frame: FrameType) -> bool:
    return JUMPED in frame.f_code.co_varnames


def flag(frame: FrameType | None, name: str = JUMPED) -> Any:
    if frame is None or not has_flags(frame):
        return False
    return variables_of(frame).get(name, False)


def may_have_jumped(frame: FrameType | None) -> bool:
    return isinstance(flag(frame), torch.SymBool)


def clear(frame: FrameType | None) -> None:
    if frame is not None and has_flags(frame):
        set_variables(frame, dict.fromkeys(FLAGS, False))


def as_truth(condition: Any) -> Any:
    """A bool if the answer is settled, and else a symbolic one."""
    sizes = active(SizeOracle)
    truth = sizes.truth(condition)
    return sizes.number(condition) if truth is None else truth


def either(*flags: Any) -> Any:
    return as_truth(sympy.Or(*map(active(SizeOracle).expression, flags)))


def negated(truth: Any) -> Any:
    return as_truth(sympy.Not(active(SizeOracle).expression(truth)))
