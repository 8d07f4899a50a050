"""Runs an `external` node, whose text docs/file-format.md describes."""

import json
from typing import Any

import torch
from torch import Tensor

from .ir_parser import Node

# LibTorch numbers the members of each enumeration in this order.
_SCALAR_TYPES = (
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool "
    "qint8 quint8 qint32 bfloat16"
)
_ENUMERATIONS = {
    "ScalarType": _SCALAR_TYPES.split(),
    "Layout": ["strided"],
    "MemoryFormat": ["contiguous_format", "preserve_format", "channels_last", "channels_last_3d"],
}


def _operator(name: str) -> Any:
    namespace, _, rest = name.partition("::")
    packet, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")


def draws_random_numbers(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in _operator(json.loads(node.text)[0]).tags


def call_operator(node: Node, sizes: list[int], operands: list[Tensor]) -> list[Tensor]:
    name, *spelled = json.loads(node.text)
    operator, written = _operator(name), []

    def argument(item: Any, formal: Any) -> Any:
        match item:
            case list():
                return [argument(part, formal) for part in item]
            case {"tensor": number}:
                tensor = operands[number].clone(memory_format=torch.contiguous_format)
                tensor = torch.view_as_complex(tensor) if item.get("complex") else tensor
                written.extend([tensor] if item.get("written") else [])
                return tensor
            case {"item": number}:
                return operands[number].item()
            case {"size": number}:
                return sizes[number]
            case {"real": real, "imaginary": imaginary}:
                return complex(float(real), float(imaginary))
            case {"real": real}:
                return float(real)
            case {"device": device}:
                return torch.device(device)
        for kind, members in _ENUMERATIONS.items():
            if item is not None and kind in str(formal.real_type):
                return getattr(torch, members[item])
        return item

    pairs = list(zip(spelled, operator._schema.arguments, strict=True))
    values = [(formal, argument(item, formal)) for item, formal in pairs]
    returned = operator(
        *(value for formal, value in values if not formal.kwarg_only),
        **{formal.name: value for formal, value in values if formal.kwarg_only},
    )
    return [*_tensors(returned), *_tensors(written)]


def _tensors(item: Any) -> list[Tensor]:
    if isinstance(item, list | tuple):
        return [tensor for part in item for tensor in _tensors(part)]
    if item is None:
        return []
    tensor = item.resolve_conj().resolve_neg()
    return [torch.view_as_real(tensor) if tensor.is_complex() else tensor]
