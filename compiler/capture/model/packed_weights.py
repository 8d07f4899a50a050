"""The plain tensors inside the opaque objects in which `quantize_dynamic` packs weights."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from ..base.introspection import is_a

Tensor = torch.Tensor

_LINEAR = "__torch__.torch.classes.quantized.LinearPackedParamsBase"
_CELL = "__torch__.torch.classes.rnn.CellParamsBase"
# A trace replaces it.
_RUN: Any = torch._C.ScriptMethod.__call__


class PackedLinear(NamedTuple):
    """`weight` is int8, or f16 with no scale. A zero point of 0 is left out."""

    weight: Tensor
    scale: Tensor | None
    zero_point: Tensor | None
    bias: Tensor | None


class PackedCell(NamedTuple):
    """One layer of an RNN, in one direction."""

    input: PackedLinear
    hidden: PackedLinear
    reduces_range: bool


def _linear(packed: Any) -> PackedLinear:
    weight, bias = _RUN(packed.unpack)
    bias = None if bias is None else bias.detach()
    if not weight.is_quantized:
        return PackedLinear(weight.half(), None, None, bias)
    if weight.qscheme() == torch.per_tensor_affine:
        scale, zero = torch.tensor([weight.q_scale()]), torch.tensor([weight.q_zero_point()])
    else:
        scale, zero = weight.q_per_channel_scales(), weight.q_per_channel_zero_points()
    return PackedLinear(weight.int_repr(), scale.float(), zero.int() if zero.any() else None, bias)


def _cell(packed: Any) -> PackedCell:
    _, _, _, options, linears = _RUN(packed._get_method("__getstate__"))
    return PackedCell(_linear(linears[0]), _linear(linears[1]), any(options))


def _class_of(item: Any) -> str:
    return str(item._type().qualified_name()) if is_a(item, torch.ScriptObject) else ""


class PackedWeights:
    """Unpacks each object once, so that all of its uses share one set of tensors."""

    def __init__(self) -> None:
        # The dispatcher wraps an object anew for each call, but its hash is its address.
        self._unpacked: dict[int, tuple[Any, Any]] = {}

    def unpacked(self, packed: Any) -> Any:
        """A PackedLinear or a PackedCell."""
        if hash(packed) not in self._unpacked:
            unpack = _linear if _class_of(packed) == _LINEAR else _cell
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                self._unpacked[hash(packed)] = packed, unpack(packed)
        return self._unpacked[hash(packed)][1]

    def named_tensors(self, prefix: str, owner: torch.nn.Module) -> Iterator[tuple[str, Tensor]]:
        """Each name is that of the packed object in eager's state dict, and then the part's."""
        for name, packed in packed_attributes(owner):
            yield from _parts(f"{prefix}.{name}".lstrip("."), self.unpacked(packed))


def packed_attributes(owner: torch.nn.Module) -> list[tuple[str, Any]]:
    return [pair for pair in vars(owner).items() if _class_of(pair[1]) in (_LINEAR, _CELL)]


def _parts(path: str, item: Any) -> Iterator[tuple[str, Tensor]]:
    if isinstance(item, Tensor):
        yield path, item
    elif isinstance(item, PackedLinear | PackedCell):
        for name, part in item._asdict().items():
            yield from _parts(f"{path}.{name}", part)
