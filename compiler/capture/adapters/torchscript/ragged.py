"""Packed sequences and the encoder's nested tensors, whose sizes depend on values.

A script holds a stand-in for each, which keeps the padded tensor, and knows the few operators that
PyTorch's own modules apply to it.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import torch

from ...base.context import active, lasting
from ...base.errors import refuse
from ...base.rule_tables import Rules
from ...lowering.fused_layers import KEY_PADDING
from ...sizes.oracle import SizeOracle
from .. import packed_sequences
from .values import code_of

Tensor = torch.Tensor


def _refuse_use(*_: Any, **__: Any) -> NoReturn:
    refuse(
        "this line uses the inside of a packed sequence or a nested tensor",
        "give it only to PyTorch's own modules, and pad it again inside the same script",
    )


class StandIn:
    __torch_function__ = classmethod(_refuse_use)

    def __init__(self, padded: Tensor, extent: Tensor) -> None:
        self.padded, self.extent = padded, extent

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse_use()


class _Data(StandIn):
    """`padded` is `[steps, batch, …]`, and `extent` has the lengths."""


class _BatchSizes(StandIn):
    """As for `_Data`."""


class _Nested(StandIn):
    """`extent` is true where there is no padding."""


# By a node's kind. These make a stand-in from tensors.
MAKERS = Rules()
# By a node's kind, for a first operand that is a stand-in.
_USES = Rules()


def with_stand_ins(kind: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*operands: Any) -> Any:
        if not any(isinstance(operand, StandIn) for operand in operands):
            return function(*operands)
        if kind not in _USES or not isinstance(operands[0], StandIn):
            _refuse_use()
        return _USES[kind](kind, *operands)

    return run


@_USES.of_functions("prim::device", "prim::is_cuda", "prim::is_cpu", "prim::requires_grad")
def _property(kind: str, x: StandIn) -> Any:
    return getattr(x.padded, kind.removeprefix("prim::"))


@_USES.of_functions("prim::dtype")
def _dtype(kind: str, x: StandIn) -> int:
    return code_of(torch.int64 if isinstance(x, _BatchSizes) else x.padded.dtype)


@_USES.of_functions("prim::is_nested")
def _is_nested(kind: str, x: StandIn) -> bool:
    return isinstance(x, _Nested)


@_USES.of_functions("aten::has_torch_function")
def _has_torch_function(kind: str, *operands: Any) -> bool:
    return False


@_USES.of_functions("aten::dim")
def _rank(kind: str, x: StandIn) -> int:
    return 1 if isinstance(x, _BatchSizes) else x.padded.dim() - isinstance(x, _Data)


@_USES.of_functions("aten::size")
def _size(kind: str, x: StandIn, axis: int | None = None) -> Any:
    if isinstance(x, _BatchSizes) and axis == 0:
        return x.extent[0].item()
    if not isinstance(x, _Data) or axis is None or axis % _rank(kind, x) == 0:
        _refuse_use()
    return x.padded.shape[1:][axis]


@_USES.of_functions("aten::select")
def _first_batch_size(kind: str, x: StandIn, axis: int, index: Any) -> Tensor:
    if not isinstance(x, _BatchSizes) or index != 0:
        _refuse_use()
    return torch.tensor(x.padded.shape[1])


@MAKERS.of_functions("aten::_pack_padded_sequence")
def _pack(x: Tensor, lengths: Tensor, batch_first: bool) -> Any:
    data, batch_sizes = packed_sequences.pack(x, lengths, batch_first)
    if isinstance(data, Tensor):
        return data, batch_sizes
    return _Data(data.padded, data.lengths), _BatchSizes(data.padded, data.lengths)


def _unwrapped(data: StandIn, batch_sizes: Any) -> packed_sequences.Packed:
    is_pair = isinstance(data, _Data) and isinstance(batch_sizes, _BatchSizes)
    if not is_pair or data.extent is not batch_sizes.extent:
        _refuse_use()
    return packed_sequences.Packed(data.padded, data.extent)


@_USES.of_functions("aten::lstm", "aten::gru", "aten::rnn_tanh", "aten::rnn_relu")
def _recur(kind: str, data: StandIn, batch_sizes: Any, start: Any, *options: Any) -> Any:
    packed, starts = _unwrapped(data, batch_sizes), start if isinstance(start, list) else [start]
    history, *ends = packed_sequences.recur(kind.removeprefix("aten::"), packed, starts, *options)
    return _Data(history, data.extent), *ends


@_USES.of_functions("aten::_pad_packed_sequence")
def _pad(kind: str, data: StandIn, batch_sizes: Any, *options: Any) -> Any:
    batch_first, filler, total = options
    sizes = active(SizeOracle)
    if sizes.depends_on_values(sizes.expression(total)):
        is_whole = torch.tensor(total) == data.padded.shape[0]
        torch._assert_async(is_whole, packed_sequences.NO_FULL_ROW)
        total = data.padded.shape[0]
    return packed_sequences.pad(_unwrapped(data, batch_sizes), None, batch_first, filler, total)


def _is_padded_at_ends(is_kept: Tensor) -> Tensor:
    return (is_kept[:, :-1] >= is_kept[:, 1:]).all()


class _Asked:
    """The tensor whose mask the script has just asked about."""

    tensor: Tensor | None = None


@MAKERS.of_functions("aten::_nested_tensor_from_mask_left_aligned")
def _is_aligned(x: Tensor, is_kept: Tensor) -> bool:
    """The answer only decides whether the padding ends up as zeros, which `_to_padded` does."""
    lasting(_Asked).tensor = x
    return True


@MAKERS.of_functions("aten::_nested_tensor_from_mask")
def _nest(x: Tensor, is_kept: Tensor, checks_mask: bool) -> _Nested:
    asked, lasting(_Asked).tensor = lasting(_Asked).tensor, None
    if checks_mask or asked is not x:
        torch._assert_async(_is_padded_at_ends(is_kept), "padding must be at the ends of rows")
    return _Nested(x, is_kept)


@_USES.of_functions("aten::_transformer_encoder_layer_fwd")
def _encoder_layer(kind: str, x: StandIn, *arguments: Any) -> _Nested:
    *layer, mask, _ = arguments
    if not isinstance(x, _Nested) or mask is not None:
        _refuse_use()
    fused = torch.ops.aten._transformer_encoder_layer_fwd.default
    return _Nested(fused(x.padded, *layer, ~x.extent, KEY_PADDING), x.extent)


@_USES.of_functions("aten::to_padded_tensor")
def _to_padded(kind: str, x: StandIn, filler: float, shape: Any) -> Tensor:
    if not isinstance(x, _Nested) or shape != list(x.padded.shape):
        _refuse_use()
    return x.padded.masked_fill((~x.extent & _is_padded_at_ends(x.extent)).unsqueeze(-1), filler)
