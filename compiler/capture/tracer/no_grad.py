"""Calls under `torch.no_grad()`, in a trace that will be differentiated."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..base.structure import flat, map_nested
from ..lowering.array import Array
from ..lowering.gradients import detached, varies
from . import aliasing
from .memory import Memory
from .tensors import Traced, next_serial

# These are about the Python object, which an alias would not be.
_ON_THE_OBJECT = {
    *("__get__", "__set__", "requires_grad_", "detach_", "size", "dim", "numel", "__len__"),
    *("squeeze_", "unsqueeze_", "t_", "transpose_", "swapaxes_", "swapdims_"),
    *("resize_", "resize_as_", "as_strided_"),
}


def call_without_gradient(
    memory: Memory,
    function: Any,
    call: Callable[[Sequence[Any], dict[str, Any]], Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
) -> Any:
    """Passes detached aliases, so that views and writes also do as autograd has it."""
    if getattr(function, "__name__", "") in _ON_THE_OBJECT:
        return call(args, kwargs)
    builder, start = memory.builder, next_serial()
    originals: dict[int, torch.Tensor] = {}

    def alias(item: Any) -> Any:
        if not isinstance(item, Traced) and not (torch.is_tensor(item) and item.requires_grad):
            return item
        view = memory.view_of(item)
        if not varies(builder, view.storage.value):
            return item
        tensor = memory.tensor(aliasing.detached_alias(memory, view))
        originals[id(tensor)] = item
        return tensor

    def aliased(item: Any) -> Any:
        has_tensors = type(item) in (list, tuple) and any(map(torch.is_tensor, item))
        return map_nested(alias, item) if has_tensors else alias(item)

    with torch._C._DisableTorchDispatch():
        args, kwargs = [*map(aliased, args)], {key: aliased(item) for key, item in kwargs.items()}
    result = call(args, kwargs)
    # What a loop collected reaches a call as no tensor.
    for item in flat(result):
        storage = item.traced_view.storage if isinstance(item, Traced) else None
        if storage is not None and storage.serial > start and varies(builder, storage.value):
            storage.value = detached(Array.of(builder, storage.value)).value()
    return originals.get(id(result), result)
