"""Which of PyTorch's tensors a call may take."""

from typing import Any

import torch

from ._arguments import GivenArray, Mismatch, show
from ._arrays import is_array
from ._errors import GuardError

# In the order of the runtime's DType.
DTYPES = (
    *(torch.float32, torch.float64, torch.float16, torch.bfloat16),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
)
_NAMES = ("f32", "f64", "f16", "bf16", "i64", "i32", "i16", "i8", "u8", "bool")
DTYPE_BY_NAME = dict(zip(_NAMES, DTYPES, strict=True))


def as_tensor(value: Any, path: str) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        if is_array(value):
            raise GivenArray
        raise Mismatch(f"{path} is {show(value)}, not a tensor")
    if value.dtype not in DTYPES:
        raise Mismatch(f"{path} has type {value.dtype}, which no program takes")
    if not (value.is_cpu or value.is_cuda):
        raise Mismatch(f"{path} is on the device {value.device}; move it to the CPU")
    if value.layout != torch.strided or value.is_nested:
        raise Mismatch(f"{path} is sparse or nested; make it dense")
    return value


def check_assumptions(variant: dict[str, Any], inputs: list[Any]) -> None:
    """What a trace assumed of its tensors, where the runtime sees only their memory or a copy."""
    assumes = variant["structure"].get("assumes")
    if assumes is None:
        return
    names = [port["name"] for port in variant["inputs"]]
    for i in assumes.get("contiguous", ()):
        if not inputs[i].is_contiguous():
            raise GuardError(
                f"the model depends on the strides of {names[i]}, which is not contiguous; "
                "pass a contiguous copy"
            )
    for i, j in assumes.get("distinct", ()):
        if inputs[i] is inputs[j]:
            raise GuardError(
                f"the model asks whether {names[i]} is {names[j]}, and was built for two tensors; "
                "clone one of them"
            )
    for i in assumes.get("starts_storage", ()):
        if inputs[i].storage_offset():
            raise GuardError(f"the model depends on the storage offset of {names[i]}; clone it")
    for i in assumes.get("needs_no_gradient", ()):
        if inputs[i].requires_grad:
            raise GuardError(f"the model asks whether {names[i]} requires a gradient; detach it")
