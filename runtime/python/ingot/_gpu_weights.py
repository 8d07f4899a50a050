"""Weights whose trainable ones live on the GPU, with their gradients and their optimizer."""

from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._errors import Error
from ._gpu import gpu_of
from ._loans import Change, Loan, address_of
from ._native import native
from ._tensors import DTYPE_BY_NAME, DTYPES
from ._weights import Weights, watch_optimizers


def weights_of(program: Any, description: dict[str, Any], device: str) -> Weights:
    described = description["weights"]
    deriving = [described[i] for i in native().deriving_weights(program)]
    # The first release derived values from trainable weights, and must see those change.
    if device != "cpu" and not any(each["trainable"] for each in deriving):
        trains = any(each["trainable"] for each in described)
        if trains and torch.cuda.is_available():
            return GpuWeights(program, description, torch.device(device).index or 0)
    copied = deriving if device == "cpu" else described
    return Weights(program, description, {name for each in copied for name in each["names"]})


class GpuWeights(Weights):
    """A trainable weight is a tensor of PyTorch's, which kernels read where it is."""

    def __init__(self, program: Any, description: dict[str, Any], ordinal: int) -> None:
        super().__init__(program, description, set())
        self.gpu = torch.device("cuda", ordinal)
        # The memory that the program reads, whatever becomes of the tensor that had it.
        self._in_use: dict[str, torch.Tensor] = {}
        # Now, as they can no longer move once a CUDA graph has captured a call.
        for name in self.trainable:
            self.get(name)

    def order_before(self, inputs: Any) -> None:
        # Such a call runs on a stream of the program's own.
        if gpu_of(pytree.tree_leaves(inputs)) is None:
            torch.cuda.current_stream(self.gpu).synchronize()

    def _new_loan(self, name: str) -> Loan:
        if name not in self.trainable:
            return super()._new_loan(name)
        watch_optimizers()
        loan = self._loan_of(name, self._read(name).to(self.gpu))
        self._share([Change(name, loan, loan.digest)])
        return loan

    def _send(self, changes: list[Change]) -> None:
        for name, loan, _ in changes:
            if name in self.trainable and not self._can_hold(name, loan.tensor):
                raise Error(
                    f"{name} must stay a contiguous tensor of its type on {self.gpu}, aligned to "
                    "16 bytes; change its values with copy_"
                )
        super()._send(changes)

    def _share(self, changes: list[Change]) -> None:
        tensors = {name: loan.tensor.detach() for name, loan, _ in changes}
        views = [(n, (address_of(x), DTYPES.index(x.dtype), x.shape)) for n, x in tensors.items()]
        if views:
            native().share_gpu_weights(self.program, views)
        self._in_use |= tensors
        for _, loan, _ in changes:
            loan.needs_values = False
            loan.digest = loan.present_digest()

    def _can_hold(self, name: str, value: torch.Tensor) -> bool:
        if self.first_name(name) not in self.trainable:
            return super()._can_hold(name, value)
        is_alike = value.dtype == DTYPE_BY_NAME[self.descriptions[name]["dtype"]]
        is_dense = value.is_contiguous() and not value.is_neg() and address_of(value) % 16 == 0
        return is_alike and is_dense and value.device == self.gpu

    def _is_shared(self, name: str, tensor: torch.Tensor) -> bool:
        return name in self.trainable and self._can_hold(name, tensor)
