"""How the user's code makes the model: on the CPU, and with fresh memory marked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..base.errors import Kind, Refusal
from ..base.source_lines import Position, user_position
from .devices import names_cuda, redirected
from .meta_device import MetaTape
from .weights import Stored, storage_key

_ALLOCATORS = {torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty}
# For floats these are NaNs, whose bits arithmetic passes on.
_MARKS = {
    torch.float16: 0x7F5A,
    torch.bfloat16: 0x7FEB,
    torch.float32: 0x7FEB_4000,
    torch.float64: 0x7FFD_6800_0000_0000,
    torch.int16: 0x5A5B,
    torch.int32: 0x5A5B_5A5B,
    torch.int64: 0x5A5B_5A5B_5A5B_5A5B,
}
_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


class Construction(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.names_cuda = False
        self.meta_tape = MetaTape()
        self._made_at: dict[int, Position | None] = {}

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        self.names_cuda |= names_cuda(func, args, kwargs or {})
        func, args, kwargs = redirected(func, args, kwargs or {})
        result = self.meta_tape.call(func, args, kwargs)
        # `torch.jit.trace` would record the marking. Its graph is checked when an entry runs it.
        if torch._C._get_tracing_state():
            return result
        if func in _ALLOCATORS or (func is torch.Tensor.new and not _has_data(args[1:])):
            self._mark(result)
        return result

    def _mark(self, tensor: torch.Tensor) -> None:
        if tensor.is_cpu and tensor.layout == torch.strided and not tensor.is_quantized:
            self._made_at[storage_key(tensor)] = user_position()
            if tensor.dtype in _MARKS:
                tensor.detach().view(_BITS[tensor.itemsize]).fill_(_MARKS[tensor.dtype])
            else:
                tensor.detach().zero_()

    def check_written(self, tensors: Iterable[Stored]) -> None:
        for stored in tensors:
            if is_unwritten(stored.tensor):
                raise Refusal(
                    f"{stored.name} holds memory that nothing wrote, and an entry reads it",
                    "initialise it, as with torch.zeros or nn.init, or supply it in {weights}",
                    self._made_at.get(storage_key(stored.tensor)) or stored.first_used_at,
                    kind=Kind.MODEL_ERROR,
                )


def is_unwritten(tensor: torch.Tensor) -> bool:
    tensor = tensor.detach()
    if tensor.dtype not in _MARKS or (tensor.is_floating_point() and not tensor.sum().isnan()):
        return False
    return bool((tensor.view(_BITS[tensor.itemsize]) == _MARKS[tensor.dtype]).any())


def _has_data(arguments: Sequence[Any]) -> bool:
    return not all(isinstance(argument, int | torch.Size) for argument in arguments)
