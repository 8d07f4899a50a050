"""Turns a test of tensors' values that must pass into a check that each call makes."""

from collections.abc import Callable
from typing import Any

import sympy
import torch

from ...base.context import active, is_tracing
from ...base.reporters import is_reporter
from ...sizes.oracle import SizeOracle
from ...tracer.tensors import Traced
from ..python_api import assert_true


def expected(condition: Any, answer: bool, message: str, callees: Callable[[], list[Any]]) -> Any:
    """A test of tensors' values whose other answer fails the call, or with no message prints."""
    if not is_tracing() or not isinstance(condition, Traced | torch.SymBool):
        return condition
    if not _only_report(callees):
        return condition
    if isinstance(condition, torch.SymBool):
        sizes = active(SizeOracle)
        claim = sizes.expression(condition)
        if not sizes.depends_on_values(claim) and (message or sizes.truth(claim) is not None):
            return condition
        if message:
            sizes.require(claim if answer else sympy.Not(claim), message)
        return answer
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
