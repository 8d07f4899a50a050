"""The nodes of `torch.jit.optimize_for_inference`. A tensor in oneDNN's layout is a plain one."""

from collections.abc import Callable
from typing import Any

import torch

from .values import decoded

type Function = Callable[..., Any]

Tensor = torch.Tensor
F = torch.nn.functional


def _constant(node: Any) -> Function:
    tensor = node.t("value").to_dense()
    return lambda: tensor


def _convolution(x: Tensor, weight: Tensor, *arguments: Any) -> Tensor:
    return (torch.conv2d if weight.dim() == 4 else torch.conv3d)(x, weight, *arguments)


def _broadcast(a: Tensor, b: Tensor) -> Any:
    """An operator may write to either result."""
    pairs = zip((a, b), torch.broadcast_tensors(a, b), strict=True)
    return [x if x.shape == spread.shape else spread.clone() for x, spread in pairs]


def _clamp(node: Any) -> Function:
    clamp = Tensor.clamp_ if node.kind().endswith("_") else Tensor.clamp
    low, high = node.f("min_val"), node.f("max_val")
    return lambda x: clamp(x, low, high)


def _whatever_the_node(function: Function) -> Callable[[Any], Function]:
    return lambda node: function


def _relaid(x: Tensor, code: Any) -> Tensor:
    return x.clone() if code is None else x.to(decoded(torch.dtype, code), copy=True)


_PLAIN: dict[str, Function] = {
    "aten::to_mkldnn": _relaid,
    "prim::mkldnn_convolution": _convolution,
    "prim::BroadcastMKLDNNTensors": _broadcast,
    "prim::MKLDNNScalarMul": torch.mul,
    "prim::MKLDNNScalarMul_": Tensor.mul_,
    "prim::MKLDNNHardSwish": F.hardswish,
    "prim::MKLDNNHardSwish_": lambda x: F.hardswish(x, inplace=True),
    "prim::MKLDNNHardSigmoid": F.hardsigmoid,
    "prim::MKLDNNHardSigmoid_": lambda x: F.hardsigmoid(x, inplace=True),
}

ONEDNN_NODES: dict[str, Callable[[Any], Function]] = {
    **{kind: _whatever_the_node(function) for kind, function in _PLAIN.items()},
    **{f"prim::MKLDNN{name}": _clamp for name in ("HardTanh", "HardTanh_", "Clamp", "Clamp_")},
    "prim::ConstantMKLDNNTensor": _constant,
}
