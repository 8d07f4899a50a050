"""Turns a test of tensors' values that must pass into a check that each call makes."""

import operator
from collections.abc import Callable
from typing import Any

import torch

from ...base.context import active, is_tracing
from ...base.reporters import is_reporter
from ...lowering.scalars import as_array
from ...sizes.arithmetic import Condition, plain
from ...tracer.memory import Memory
from ...tracer.tensors import Traced
from ..python_api import assert_true

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def expected(condition: Any, answer: bool, message: str, callees: Callable[[], list[Any]]) -> Any:
    """A test of tensors' values whose other answer fails the call, or with no message prints."""
    if not is_tracing() or not isinstance(condition, Traced | torch.SymBool):
        return condition
    if not _only_report(callees):
        return condition
    if isinstance(condition, torch.SymBool):
        condition = _as_flag(active(Memory), condition)
    if not isinstance(condition, Traced):
        return condition
    if message:
        assert_true(condition if answer else condition.logical_not(), message)
    return answer


def _only_report(callees: Callable[[], list[Any]]) -> bool:
    """Each row has a function, and perhaps its `file` argument."""
    try:
        rows = callees()
    except (NameError, AttributeError):
        return False
    return all(
        is_reporter(function, dict(zip(["file"], file, strict=False))) for function, *file in rows
    )


def _as_flag(memory: Memory, condition: Any) -> Any:
    """A comparison of numbers that the program computes, as a tensor. Any other stays."""
    comparison: Condition = memory.sizes.expression(condition)
    if not memory.sizes.depends_on_values(comparison) or not comparison.is_Relational:
        return condition
    dtype = torch.int64 if all(side.is_integer for side in comparison.args) else torch.float64
    left, right = (
        memory.new_tensor(as_array(memory.builder, _plain(side), dtype).value())
        for side in comparison.args
    )
    return _COMPARISONS[comparison.rel_op](left, right)


def _plain(number: Any) -> Any:
    return float(number) if number.is_Number and not number.is_Integer else plain(number)
