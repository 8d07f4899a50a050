"""Operators that are traced through other operators."""

from collections.abc import Callable
from typing import Any

from torch._decomp import decomposition_table

from .registry import Op


def decomposition_for(op: Op) -> Callable[..., Any] | None:
    """A function on tensors that computes `op` from other operators, or returns NotImplemented."""
    return decomposition_table.get(op)
