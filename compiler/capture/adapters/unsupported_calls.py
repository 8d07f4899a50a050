"""Refuses PyTorch's derivatives and nested tensors by name, as their Python functions start.

A patch would miss `from torch.func import grad`, and a transform that was applied when the model
was made. So this watches the functions' code.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

import torch
from torch.autograd import forward_ad, functional

from ..base.errors import refuse
from ..base.tensor_kinds import NESTED, SPARSE, refuse_making
from .reseeding import SETTERS, note_setter

_MONITORING = sys.monitoring
# The library watch has the next number.
_TOOL = 3
_TRANSFORMS = ("grad", "grad_and_value", "vjp", "jvp", "jacrev", "jacfwd", "hessian", "linearize")
_FUNCTIONALS = ("vjp", "jvp", "jacobian", "hessian", "vhp", "hvp")
_NESTED_MAKERS = ("nested_tensor", "as_nested_tensor", "nested_tensor_from_jagged")


def _refuse_derivative(name: str) -> None:
    refuse(
        f"{name} is not supported, since an entry cannot run autograd",
        "write the derivative with tensor operations, or return the value, list the entry in "
        "{backward}, and take the gradient in the caller",
    )


def _refuse_functionalize() -> None:
    refuse(
        "torch.func.functionalize is not supported",
        "call the function itself: capture removes its writes in place",
    )


def _codes(function: Any) -> list[CodeType]:
    """A function's own code, and that of the functions that it may return."""
    code = inspect.unwrap(function).__code__
    return [code, *(inner for inner in code.co_consts if isinstance(inner, CodeType))]


@functools.cache
def _refusals() -> dict[CodeType, Callable[[], None]]:
    derivatives = {
        **{f"torch.func.{name}": getattr(torch.func, name) for name in _TRANSFORMS},
        **{f"torch.autograd.functional.{name}": getattr(functional, name) for name in _FUNCTIONALS},
        "torch.autograd.grad": torch.autograd.grad,
        "torch.autograd.backward": torch.autograd.backward,
        "Tensor.backward": torch.Tensor.backward,
        "forward-mode AD (make_dual)": forward_ad.make_dual,
    }
    table: dict[Any, Callable[[], None]] = {
        function: functools.partial(_refuse_derivative, name)
        for name, function in derivatives.items()
    }
    table |= dict.fromkeys(SETTERS, note_setter)
    table[torch.func.functionalize] = _refuse_functionalize
    for name in (*_NESTED_MAKERS, "narrow", "masked_select"):
        table[getattr(torch.nested, name)] = functools.partial(refuse_making, NESTED)
    table[torch.sparse.to_sparse_semi_structured] = functools.partial(refuse_making, SPARSE)
    refusals = {code: action for function, action in table.items() for code in _codes(function)}
    # What `hessian` returns is what `jacfwd` does.
    either = functools.partial(_refuse_derivative, "torch.func.jacfwd or hessian")
    return refusals | dict.fromkeys(_codes(torch.func.jacfwd)[1:], either)


@contextmanager
def refusing_unsupported_calls() -> Iterator[None]:
    refusals, events = _refusals(), _MONITORING.events
    _MONITORING.use_tool_id(_TOOL, "ingot")
    _MONITORING.register_callback(_TOOL, events.PY_START, lambda code, _: refusals[code]())
    for code in refusals:
        _MONITORING.set_local_events(_TOOL, code, events.PY_START)
    try:
        yield
    finally:
        for code in refusals:
            _MONITORING.set_local_events(_TOOL, code, events.NO_EVENTS)
        _MONITORING.free_tool_id(_TOOL)
