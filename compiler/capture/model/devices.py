"""Lets code that names CUDA run on the CPU. The program's device is chosen when it is loaded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..base.patching import Patch, patched
from .legacy_constructors import TENSOR_TYPES

_HAS_TORCH_FUNCTION = torch.overrides.has_torch_function
_MOVES = (torch.Tensor.to, torch._C._nn._parse_to, torch.Tensor.type)


def cuda_patches() -> list[Patch]:
    """Covers what no function mode sees."""
    members = {f"{name}Tensor": getattr(torch, f"{name}Tensor") for name in TENSOR_TYPES}
    for name in ("synchronize", "set_device", "empty_cache"):
        members[name] = lambda *args, **kwargs: None
    members["current_device"] = lambda: 0
    members["is_current_stream_capturing"] = lambda: False
    set_default_device = torch.set_default_device

    def set_device(device: Any) -> None:
        set_default_device(None if str(_on_cpu(device)) == "cpu" else device)

    patches: list[Patch] = [(torch.cuda, name, member) for name, member in members.items()]
    return [*patches, (torch, "set_default_device", set_device)]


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


def names_cuda(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> bool:
    """Whether the call would fail without `redirected`."""
    devices = [*(args if function in _MOVES else ()), kwargs.get("device")]
    is_named = any(type(d) in (int, str, torch.device) and _on_cpu(d) != d for d in devices)
    return (
        is_named
        or function in (torch.Tensor.cuda, torch.Tensor.pin_memory)
        or bool(kwargs.get("pin_memory"))
    )


class _Redirection(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        func, args, kwargs = redirected(func, args, kwargs or {})
        return func(*args, **kwargs)


def _has_torch_function(items: Any) -> bool:
    if not torch._C._len_torch_function_stack():
        return _HAS_TORCH_FUNCTION(items)
    with torch.overrides._pop_mode_temporarily():
        return _HAS_TORCH_FUNCTION(items)


@contextmanager
def unseen(mode: TorchFunctionMode) -> Iterator[None]:
    """Enters a mode that `torch.nn` does not see, since it would leave its fast paths."""
    # TorchScript must know the function if it compiles such a module.
    torch.jit._builtins._register_builtin(_has_torch_function, "aten::has_torch_function")
    with patched([(torch.overrides, "has_torch_function", _has_torch_function)]), mode:
        yield


def cuda_on_cpu() -> AbstractContextManager[None]:
    """For eager."""
    return unseen(_Redirection())
