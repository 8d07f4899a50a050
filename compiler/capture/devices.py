"""Lets code that names CUDA run on the CPU. The program's device is chosen when it is loaded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .old_habits import TENSOR_TYPES

_MOVES = (torch.Tensor.to, torch._C._nn._parse_to, torch.Tensor.type)


def replace_cuda_api() -> None:
    """Covers what no function mode sees."""
    for name in TENSOR_TYPES:
        setattr(torch.cuda, f"{name}Tensor", getattr(torch, f"{name}Tensor"))
    for name in ("synchronize", "set_device", "empty_cache"):
        setattr(torch.cuda, name, lambda *args, **kwargs: None)
    setattr(torch.cuda, "current_device", lambda: 0)  # noqa: B010
    set_default_device = torch.set_default_device
    torch.set_default_device = lambda device: set_default_device(
        None if str(_on_cpu(device)) == "cpu" else device
    )


def _on_cpu(item: Any) -> Any:
    if isinstance(item, torch.device):
        return torch.device("cpu") if item.type == "cuda" else item
    if isinstance(item, str):
        return "cpu" if item.startswith("cuda") else item.replace("torch.cuda.", "torch.")
    return "cpu" if type(item) is int else item


def redirected(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Callable[..., Any], Sequence[Any], dict[str, Any]]:
    kwargs = dict(kwargs)
    if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
        return torch.Tensor.cpu, args[:1], {}
    if function in _MOVES:
        args = [_on_cpu(argument) for argument in args]
    if kwargs.get("device") is not None:
        kwargs["device"] = _on_cpu(kwargs["device"])
    if kwargs.get("pin_memory"):
        kwargs["pin_memory"] = False
    return function, args, kwargs
