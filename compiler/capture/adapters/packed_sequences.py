"""`pack_padded_sequence`, an RNN and `pad_packed_sequence`, traced on the padded tensor.

The packed data's size depends on the lengths, so the model sees a stand-in in its place.
"""

import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch.nn.utils import rnn
from torch.utils._python_dispatch import _pop_mode_temporarily

from ..base.context import active, is_tracing
from ..base.errors import refuse
from ..base.patching import Patch
from ..lowering.array import Array
from ..lowering.recurrent import Network, float_layers, run_network
from ..lowering.registry import aten
from ..tracer import autocast
from ..tracer.dispatch import Tracer

Tensor = torch.Tensor

NO_FULL_ROW = "no row is as long as the batch; give pad_packed_sequence a total_length"
_UNKNOWN_LENGTH = -1


def _refuse_use() -> NoReturn:
    refuse(
        "this line uses the inside of a packed sequence",
        "give it only to nn.LSTM, nn.GRU or nn.RNN, and to pad_packed_sequence",
    )


class Packed:
    """Stands for both the data and the batch sizes. `padded` is `[steps, batch, …]`."""

    device = torch.device("cpu")

    def __init__(self, padded: Tensor, lengths: Tensor) -> None:
        self.padded, self.lengths = padded, lengths

    def size(self, *_: Any) -> int:
        is_padding = sys._getframe(1).f_code.co_name == rnn.pad_packed_sequence.__name__
        return _UNKNOWN_LENGTH if is_padding else _refuse_use()

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse_use()

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> NoReturn:
        _refuse_use()


def pack(x: Tensor, lengths: Tensor, batch_first: bool) -> Any:
    if not is_tracing():
        return torch._pack_padded_sequence(x, lengths, batch_first)
    x = x.transpose(0, 1) if batch_first else x
    torch._check(lengths.shape[0] == x.shape[1], lambda: "expected one length for each row")
    fits = ((lengths > 0) & (lengths <= x.shape[0])).all()
    torch._assert_async(fits, "a length is not between 1 and the padded length")
    torch._assert_async((lengths[:-1] >= lengths[1:]).all(), "the lengths are not sorted")
    packed = Packed(x.clone(), lengths.clone())
    return packed, packed


def pad(data: Any, batch_sizes: Any, batch_first: bool, filler: float, total: Any) -> Any:
    if not isinstance(data, Packed):
        return torch._pad_packed_sequence(data, batch_sizes, batch_first, filler, total)
    x, lengths = data.padded, data.lengths
    if isinstance(total, int) and total == _UNKNOWN_LENGTH:
        total = x.shape[0]
        torch._assert_async(lengths[0] == total, NO_FULL_ROW)
    torch._assert_async(lengths[0] <= total, "total_length is less than the longest row's")
    x = torch.nn.functional.pad(x, [0, 0] * (x.dim() - 1) + [0, total - x.shape[0]])
    is_padding = torch.arange(total).unsqueeze(1) >= lengths
    x = x.masked_fill(is_padding.reshape(*is_padding.shape, *[1] * (x.dim() - 2)), filler)
    return x.transpose(0, 1) if batch_first else x, lengths.clone()


def _array(tensor: Tensor) -> Array:
    tracer = active(Tracer)
    return Array.of(tracer.builder, tracer.memory.value_of(tensor))


def run_packed(
    kind: str, network: Callable[[], Network], x: Tensor, lengths: Tensor, starts: list[Tensor]
) -> list[Tensor]:
    """The output and the final states."""
    tracer = active(Tracer)

    def run() -> list[Tensor]:
        results = run_network(network(), _array(x), [*map(_array, starts)], _array(lengths))
        return [tracer.memory.new_tensor(result.value()) for result in results]

    with _pop_mode_temporarily():
        return tracer.guarded(getattr(aten, kind).data, run)


def recur(
    kind: str, packed: Packed, starts: list[Tensor], weights: list[Tensor], *options: Any
) -> list[Tensor]:
    """`options` are those of the operator's `data` overload."""
    biased, layers, dropout, training, bidirectional = options

    def guarded(x: Tensor, weights: list[Tensor]) -> list[Tensor]:
        def network() -> Network:
            products = float_layers([*map(_array, weights)], biased, layers * (1 + bidirectional))
            return Network(kind, products, 1 + bidirectional, dropout * training)

        return run_packed(kind, network, x, packed.lengths, starts)

    if not torch.is_autocast_enabled("cpu"):
        return guarded(packed.padded, weights)
    return autocast.recurrence(kind, guarded, packed.padded, starts, weights, is_packed=True)


def with_packed(
    module: Any, input: Any, hx: Any, run: Callable[[Packed, list[Tensor]], list[Tensor]]
) -> Any:
    """An RNN module's `forward`, around what gives its output and final states."""
    packed, is_lstm = input.data, module.mode == "LSTM"
    if hx is None:
        rows = module.num_layers * (1 + module.bidirectional), packed.padded.shape[1]
        widths = [getattr(module, "proj_size", 0) or module.hidden_size, module.hidden_size]
        starts = [packed.padded.new_zeros(*rows, width) for width in widths[: 1 + is_lstm]]
    else:
        hx = module.permute_hidden(hx, input.sorted_indices)
        starts = list(hx) if is_lstm else [hx]
    history, *ends = run(packed, starts)
    result: Any = Packed(history, packed.lengths)
    hidden = module.permute_hidden(tuple(ends) if is_lstm else ends[0], input.unsorted_indices)
    return rnn.PackedSequence(result, result, *input[2:]), hidden


def _taking_packed(forward: Callable[..., Any]) -> Callable[..., Any]:
    def patched(self: Any, input: Any, hx: Any = None) -> Any:
        if not isinstance(input, rnn.PackedSequence) or not isinstance(input.data, Packed):
            return forward(self, input, hx)
        self._update_flat_weights()
        options = self.bias, self.num_layers, self.dropout, self.training, self.bidirectional

        def run(packed: Packed, starts: list[Tensor]) -> list[Tensor]:
            return recur(self.mode.lower(), packed, starts, self._flat_weights, *options)

        return with_packed(self, input, hx, run)

    return patched


PATCHES: list[Patch] = [
    (rnn, "_VF", types.SimpleNamespace(_pack_padded_sequence=pack, _pad_packed_sequence=pad)),
    *(
        (kind, "forward", _taking_packed(kind.forward))
        for kind in (torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN)
    ),
]
