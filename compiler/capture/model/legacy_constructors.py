"""PyTorch's early constructors, as the modern calls that mean the same."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..base.tensor_kinds import SPARSE, refuse_making

TENSOR_TYPES = [
    "Float",
    "Double",
    "Half",
    "BFloat16",
    "Long",
    "Int",
    "Short",
    "Char",
    "Byte",
    "Bool",
]


def construct(dtype: torch.dtype | None, *arguments: Any, device: Any = None) -> torch.Tensor:
    """`torch.FloatTensor(...)`: sizes make memory that nothing has written, and data is copied."""
    dtype = dtype or torch.get_default_dtype()
    first = arguments[0] if arguments else 0
    if isinstance(first, torch.Size):
        return torch.empty(first, dtype=dtype)
    if len(arguments) > 1 or isinstance(first, torch.SymInt) or _is_index(first):
        return torch.empty(arguments or (0,), dtype=dtype)
    return torch.tensor(first, dtype=dtype)


def _is_index(item: Any) -> bool:
    return hasattr(item, "__index__") and not hasattr(item, "__len__")


def _legacy(kind: Any, *arguments: Any, **options: Any) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], torch.Tensor):
        is_alias = kind is torch.Tensor or kind.dtype == arguments[0].dtype
        return arguments[0].detach() if is_alias else kind(*arguments)
    if len(arguments) == 1 and torch.is_storage(arguments[0]):
        return kind(*arguments)
    return construct(None if kind is torch.Tensor else kind.dtype, *arguments, **options)


def _variable(tensor: torch.Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
    return tensor.detach().requires_grad_(requires_grad)


CONSTRUCTORS: dict[Any, Callable[..., Any]] = {
    kind: functools.partial(_legacy, kind)
    for kind in (torch.Tensor, *(getattr(torch, f"{name}Tensor") for name in TENSOR_TYPES))
}
CONSTRUCTORS[torch.autograd.Variable] = _variable
for _name in (f"{name}Tensor" for name in TENSOR_TYPES if name != "Bool"):
    CONSTRUCTORS[getattr(torch.sparse, _name)] = lambda *args, **kwargs: refuse_making(SPARSE)
