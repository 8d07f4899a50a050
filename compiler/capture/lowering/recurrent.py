"""`nn.LSTM`, `nn.GRU` and `nn.RNN` as loops of any length."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy

from ..ir import Region, Value
from .activations import refuse_dropout
from .array import Array, concat
from .products import linear
from .registry import Call, lowers
from .shapes import match

# The next states, from the projected input, the projected hidden state and the states.
type Cell = Callable[[Array, Array, Sequence[Array]], list[Array]]


def _gates(x: Array, count: int) -> list[Array]:
    width = x.shape[1] // count
    return [x.slice(1, i * width, width) for i in range(count)]


def _lstm(driven: Array, recurred: Array, states: Sequence[Array]) -> list[Array]:
    write, keep, value, read = _gates(driven + recurred, 4)
    memory = keep.apply("sigmoid") * states[1] + write.apply("sigmoid") * value.apply("tanh")
    return [read.apply("sigmoid") * memory.apply("tanh"), memory]


def _gru(driven: Array, recurred: Array, states: Sequence[Array]) -> list[Array]:
    inputs, hiddens = _gates(driven, 3), _gates(recurred, 3)
    reset, keep = ((inputs[i] + hiddens[i]).apply("sigmoid") for i in (0, 1))
    value = (inputs[2] + reset * hiddens[2]).apply("tanh")
    return [(states[0] - value) * keep + value]


_CELLS: dict[str, Cell] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda driven, recurred, _: [(driven + recurred).apply("tanh")],
    "rnn_relu": lambda driven, recurred, _: [(driven + recurred).apply("max", 0)],
}


def _run_layer(
    cell: Cell, x: Array, states: list[Array], weights: list[Array], biased: bool, backward: bool
) -> list[Array]:
    """The hidden state at every step, then the final states."""
    builder, steps = x.builder, x.shape[0]
    biases = weights[2:4] if biased else [None, None]
    driven = linear(x, weights[0], biases[0])
    initial = [array.value() for array in (x.filled(0, (steps, *states[0].shape)), *states)]
    turn = sympy.Dummy("step", integer=True, nonnegative=True)
    builder.declare(turn, 0, steps - 1)
    body = Region([Value(value.type) for value in initial], [turn])
    with builder.inside(body):
        history, *current = (Array.of(builder, value) for value in body.parameters)
        time = steps - 1 - turn if backward else turn
        recurred = linear(current[0], weights[1], biases[1])
        current = cell(driven.slice(0, time, 1).squeeze([0]), recurred, current)
        if len(weights) % 2:
            current[0] = linear(current[0], weights[-1], None)
        history = history.update(0, time, current[0].unsqueeze(0))
        body.results = [array.value() for array in (history, *current)]
    loop = builder.emit_node("loop", initial, [v.type for v in initial], [steps], regions=[body])
    return [Array.of(builder, result) for result in loop.results]


@lowers("lstm.input gru.input rnn_tanh.input rnn_relu.input", infers_types=True)
def _recurrent(
    call: Call, x: Array, start: Array | list[Array], weights: list[Array], *arguments: Any
) -> list[Array]:
    biased, layers, dropout, training, bidirectional, batch_first = arguments
    refuse_dropout(dropout, training and layers > 1)
    dtype, directions = x.dtype, 1 + bidirectional
    x = (x.transpose(0, 1) if batch_first else x).widen()
    call.builder.require(x.shape[0] > 0, "an RNN needs a sequence of at least one step")
    starts = start if isinstance(start, list) else [start]
    for state in starts:
        match(call.builder, state.shape[1], x.shape[1], "the batches of an RNN's input and state")
    each = len(weights) // (layers * directions)
    finals = []
    for layer in range(layers):
        histories = []
        for direction in range(directions):
            i = layer * directions + direction
            states = [state.slice(0, i, 1).squeeze([0]).widen() for state in starts]
            own = [weight.widen() for weight in weights[i * each : (i + 1) * each]]
            history, *final = _run_layer(_CELLS[call.name], x, states, own, biased, direction == 1)
            histories.append(history)
            finals.append([state.unsqueeze(0) for state in final])
        x = concat(histories, 2)
    ends = [concat(states, 0) for states in zip(*finals, strict=True)]
    return [y.cast(dtype) for y in (x.transpose(0, 1) if batch_first else x, *ends)]
