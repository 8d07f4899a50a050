"""To Python a bool is the int 0 or 1. To sympy it is no number, and equals none."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ...base.patching import Patch

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_LOGIC = ("and", "or", "xor")
_ARITHMETIC = ("floordiv", "mod", "truediv", "pow", "lshift", "rshift", *_LOGIC)
_METHODS = [f"__{name}__" for name in _COMPARISONS]
_METHODS += [f"__{side}{name}__" for name in _ARITHMETIC for side in ("", "r")]
_BOOLS = (bool, torch.SymBool)


def _of_number(operation: Callable[..., Any]) -> Callable[..., Any]:
    def with_ints(number: Any, other: Any, *rest: Any) -> Any:
        return operation(number, int(other) if isinstance(other, _BOOLS) else other, *rest)

    return with_ints


def _of_bool(method: str, operation: Callable[..., Any]) -> Callable[..., Any]:
    is_reflected = not hasattr(operator, method)
    plain = getattr(operator, method.replace("__r", "__", 1) if is_reflected else method)

    def with_ints(truth: Any, other: Any) -> Any:
        if isinstance(other, _BOOLS) and method in ("__eq__", "__ne__"):
            return truth if bool(other) == (method == "__eq__") else torch.sym_not(truth)
        if isinstance(other, int | torch.SymInt) and not isinstance(other, bool):
            return plain(other, int(truth)) if is_reflected else plain(int(truth), other)
        return operation(truth, other)

    return with_ints


def bool_patches() -> Iterator[Patch]:
    """They wrap the methods that the classes have now."""
    for method in _METHODS:
        for kind in (torch.SymInt, torch.SymFloat):
            if method in vars(kind):
                yield kind, method, _of_number(getattr(kind, method))
        if method in vars(torch.SymBool):
            yield torch.SymBool, method, _of_bool(method, getattr(torch.SymBool, method))
