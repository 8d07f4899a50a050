"""The parts of `torch.ao` and torchao whose Python is not traced as it is."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch.ao.nn import quantized
from torch.ao.nn.quantized import dynamic
from torch.nn.utils import rnn

from ..base.context import active
from ..base.errors import refuse
from ..base.patching import Patch
from ..base.tensor_kinds import QUANTIZE_REMEDY
from ..ir.origins import ModuleStack
from ..tracer.dispatch import Tracer
from ..tracer.quantized_ops import dynamic_network
from .packed_sequences import Packed, run_packed, with_packed


def _refuse_static(self: Any, x: torch.Tensor) -> NoReturn:
    module = active(ModuleStack).innermost() or "the model"
    refuse(
        f"{module} starts a statically quantized model, as torch.ao.quantization.convert makes",
        QUANTIZE_REMEDY,
    )


def _taking_packed(forward: Callable[..., Any]) -> Callable[..., Any]:
    def patched(self: Any, input: Any, hx: Any = None) -> Any:
        if not isinstance(input, rnn.PackedSequence) or not isinstance(input.data, Packed):
            return forward(self, input, hx)
        kind, cells = self.mode.lower(), [each.param for each in self._all_weight_values]
        options = self.bidirectional, self.dropout * self.training

        def network() -> Any:
            return dynamic_network(active(Tracer), kind, cells, *options)

        def run(packed: Packed, starts: list[torch.Tensor]) -> list[torch.Tensor]:
            return run_packed(kind, network, packed.padded, packed.lengths, starts)

        return with_packed(self, input, hx, run)

    return patched


def _blocks_by_axis(
    original: Callable[..., Any], blocks: Sequence[Any], sizes: Sequence[Any]
) -> tuple[list[Any], list[int]]:
    """torchao asks in vain whether an axis with blocks of 1 has size 1, which splits the sizes."""
    shape: list[Any] = []
    reduced: list[int] = []
    for block, size in zip(blocks, sizes, strict=True):
        parts, axes = (
            ([size], []) if type(block) is int and block == 1 else original([block], [size])
        )
        reduced += [len(shape) + axis for axis in axes]
        shape += parts
    return shape, reduced


def patches() -> list[Patch]:
    primitives, name = (
        sys.modules.get("torchao.quantization.quant_primitives"),
        "_get_reduction_params",
    )
    if not hasattr(primitives, name):
        return _PATCHES
    by_axis = functools.partial(_blocks_by_axis, getattr(primitives, name))
    return [*_PATCHES, (primitives, name, by_axis)]


_PATCHES: list[Patch] = [
    (quantized.Quantize, "forward", _refuse_static),
    *((kind, "forward", _taking_packed(kind.forward)) for kind in (dynamic.LSTM, dynamic.GRU)),
    # torchao writes an integer product in two ways, and the graph must not depend on the machine.
    (torch.cpu, "_is_vnni_supported", lambda: False),
]
