"""The operators of `torch.ao`'s modules, which take packed weights or a module's switches."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..base.errors import refuse
from ..base.tensor_kinds import QUANTIZE_REMEDY
from ..lowering.activations import relu
from ..lowering.array import Array
from ..lowering.quantization import DynamicLinear, fake_quantized, per_channel, scale_and_zero
from ..lowering.recurrent import CELLS, Layer, Network, run_network
from ..lowering.registry import Op
from ..lowering.shapes import match
from ..model.packed_weights import PackedLinear
from .dispatch import SPECIAL_RULES, Tracer
from .known_values import known_number
from .layout import elementwise_layout

Tensor = torch.Tensor

_rule = SPECIAL_RULES.of_operators


def _quantized_rule[F: Callable[..., Any]](names: str) -> Callable[[F], F]:
    return SPECIAL_RULES.of_functions(*(f"quantized::{name}" for name in names.split()))


def _array(tracer: Tracer, tensor: Tensor) -> Array:
    return Array.of(tracer.builder, tracer.memory.value_of(tensor))


def _tensors(tracer: Tracer, arrays: Sequence[Array]) -> tuple[Tensor, ...]:
    return tuple(tracer.memory.new_tensor(array.value()) for array in arrays)


def _linear(tracer: Tracer, packed: PackedLinear, reduces_range: bool) -> DynamicLinear:
    engine = torch.backends.quantized.engine
    if engine not in ("x86", "fbgemm", "qnnpack"):
        refuse(f"this line runs a layer that is quantized for the engine {engine}", QUANTIZE_REMEDY)
    scale, zero, bias = (None if x is None else _array(tracer, x) for x in packed[1:])
    # QNNPACK ignores the option.
    highest = 127 if reduces_range and engine != "qnnpack" else 255
    return DynamicLinear(_array(tracer, packed.weight), scale, zero, bias, highest)


@_quantized_rule("linear_dynamic linear_relu_dynamic linear_dynamic_fp16 linear_relu_dynamic_fp16")
def _dynamic_linear(
    tracer: Tracer, op: Op, x: Tensor, packed: Any, reduces_range: bool = False
) -> Tensor:
    layer = _linear(tracer, tracer.memory.inventory.packed.unpacked(packed), reduces_range)
    result = layer(_array(tracer, x))
    return _tensors(tracer, [relu(result) if "relu" in op._opname else result])[0]


@_quantized_rule(" ".join(f"quantized_{kind}_cell_dynamic" for kind in CELLS))
def _dynamic_cell(tracer: Tracer, op: Op, x: Tensor, start: Any, *weights: Any) -> Any:
    """Eager adds the biases that are packed with the weights, and ignores the other two."""
    kind = op._opname.removeprefix("quantized_").removesuffix("_cell_dynamic")
    unpacked = tracer.memory.inventory.packed.unpacked
    drive, recur = (_linear(tracer, unpacked(packed), True) for packed in weights[:2])
    states = [_array(tracer, state) for state in (start if kind == "lstm" else [start])]
    match(tracer.builder, _array(tracer, x).shape[0], states[0].shape[0], "the batches of a cell")
    results = _tensors(tracer, CELLS[kind](drive(_array(tracer, x)), recur(states[0]), states))
    return results if kind == "lstm" else results[0]


def dynamic_network(
    tracer: Tracer, kind: str, cells: Sequence[Any], bidirectional: bool, dropout: float
) -> Network:
    layers = [
        Layer(*(_linear(tracer, part, cell.reduces_range) for part in (cell.input, cell.hidden)))
        for cell in map(tracer.memory.inventory.packed.unpacked, cells)
    ]
    return Network(kind, layers, 1 + bidirectional, dropout, mixes_rows=True)


@_rule("quantized_lstm.input quantized_gru.input")
def _dynamic_rnn(tracer: Tracer, op: Op, x: Tensor, start: Any, cells: Any, *options: Any) -> Any:
    _, _, dropout, training, bidirectional, batch_first = options[:6]
    kind, steps = op._opname.removeprefix("quantized_"), _array(tracer, x)
    network = dynamic_network(tracer, kind, cells, bidirectional, dropout * training)
    starts = [_array(tracer, state) for state in (start if kind == "lstm" else [start])]
    history, *ends = run_network(network, steps.transpose(0, 1) if batch_first else steps, starts)
    output, *finals = _tensors(tracer, [history, *ends])
    if batch_first:
        output = tracer.call(torch.ops.aten.transpose.int, (output, 0, 1), {})
    return output, *finals


@_rule("fused_moving_avg_obs_fake_quant")
def _fused_fake_quantize(
    tracer: Tracer, op: Op, x: Tensor, observes: Tensor, quantizes: Tensor, *arguments: Any
) -> Any:
    """Eager also stores the scale and the zero point again, which would make them state."""
    least, most, _, _, _, low, high, axis, is_per_channel, is_symmetric = arguments
    switches = [
        known_number(tracer.memory, tracer.memory.value_of(s)) for s in (observes, quantizes)
    ]
    if switches not in ([0, 0], [0, 1]):
        return NotImplemented
    result = _array(tracer, x)
    if switches[1]:
        ends = (_array(tracer, end) for end in (least, most))
        least, most = (
            per_channel(result, end, axis) if is_per_channel else end.reshape(()) for end in ends
        )
        scale, zero = scale_and_zero(least, most, low, high, is_symmetric)
        result = fake_quantized(result, scale, zero.cast(torch.int32), low, high, is_per_channel)
    view = tracer.memory.view_of(x)
    layout = elementwise_layout(tracer.builder, view.shape, [(view.shape, view.layout)])
    return tracer.memory.tensor(tracer.memory.fresh(result.value(), layout))
