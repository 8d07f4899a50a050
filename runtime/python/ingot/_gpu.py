"""Calls on PyTorch's CUDA tensors: on its current stream, into memory from its allocator."""

from typing import Any

import torch

from ._errors import Error, GuardError
from ._native import native
from ._tensors import DTYPES

_SCALAR_TYPES = {int: torch.int64, float: torch.float64, bool: torch.bool}


def gpu_of(inputs: list[Any]) -> torch.device | None:
    for value in inputs:
        if isinstance(value, torch.Tensor) and value.is_cuda:
            return value.device
    return None


def refuse_capture(cause: str) -> None:
    """For what the host does at each call, which a graph's replays would leave out."""
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        raise Error(f"this call cannot be captured in a CUDA graph, since {cause}")


def _dense(value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        # Pinned memory would be read after the call has returned.
        return value.contiguous() if value.is_cuda else value.clone().contiguous()
    return torch.tensor(value, dtype=_SCALAR_TYPES[type(value)], device="cpu")


def call_on_gpu(
    site: Any,
    variants: list[dict[str, Any]],
    inputs: list[Any],
    gpu: torch.device,
    seconds: float | None,
) -> tuple[Any, ...]:
    """Returns the number of the variant that ran, then its results."""
    dense = [_dense(value) for value in inputs]
    for variant in variants:
        _check_written(variant, inputs, dense)
    results: dict[int, torch.Tensor] = {}

    def place_result(index: int, dtype: int, shape: tuple[int, ...]) -> int:
        results[index] = torch.empty(shape, dtype=DTYPES[dtype], device=gpu)
        return results[index].data_ptr()

    views = [(tensor.data_ptr(), DTYPES.index(tensor.dtype), tensor.shape) for tensor in dense]
    stream = torch.cuda.current_stream(gpu).cuda_stream
    number = native().enqueue(site, views, stream, place_result, seconds)
    for index in variants[number]["written_inputs"]:
        if dense[index] is not inputs[index]:
            inputs[index].copy_(dense[index])
    return (number, *(results[index] for index in range(len(results))))


def _check_written(variant: dict[str, Any], inputs: list[Any], dense: list[torch.Tensor]) -> None:
    """The runtime sees only the dense copies, in which shared memory no longer shows."""
    for written in variant["written_inputs"]:
        if written >= len(inputs) or not isinstance(inputs[written], torch.Tensor):
            continue
        storage = inputs[written].untyped_storage()
        for index, other in enumerate(inputs):
            if index == written or not isinstance(other, torch.Tensor):
                continue
            was_copied = dense[index] is not other or dense[written] is not inputs[written]
            if was_copied and other.untyped_storage() is storage:
                raise GuardError(
                    f"input {written} is written in place, but shares its storage with "
                    f"input {index}; clone one of them"
                )
