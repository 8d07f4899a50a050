"""`nn.LSTM`, `nn.GRU` and `nn.RNN` as loops of any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import sympy

from ..ir.nodes import Region, Value
from .activations import relu
from .array import Array, concat
from .products import linear
from .randomness import dropped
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


CELLS: dict[str, Cell] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda driven, recurred, _: [(driven + recurred).apply("tanh")],
    "rnn_relu": lambda driven, recurred, _: [relu(driven + recurred)],
}


class Layer(NamedTuple):
    """The products of one layer in one direction: of its input, its state and its new state."""

    drive: Callable[[Array], Array]
    recur: Callable[[Array], Array]
    project: Callable[[Array], Array] = lambda hidden: hidden


@dataclass(frozen=True)
class Network:
    kind: str
    layers: list[Layer]
    directions: int
    dropout: float
    # Whether a row's product depends on the other rows, unless they are zeros.
    mixes_rows: bool = False


def float_layers(weights: list[Array], biased: bool, count: int) -> list[Layer]:
    """`weights` are in the order of `nn.RNNBase._flat_weights`."""

    def product(weight: Array, bias: Array | None, x: Array) -> Array:
        return linear(x, weight, bias)

    def layer(own: list[Array]) -> Layer:
        biases = own[2:4] if biased else [None, None]
        projection = [partial(product, own[-1], None)] if len(own) % 2 else []
        return Layer(*(partial(product, own[i], biases[i]) for i in (0, 1)), *projection)

    each, wide = len(weights) // count, [weight.widen() for weight in weights]
    return [layer(wide[number * each : (number + 1) * each]) for number in range(count)]


def _run_layer(
    network: Network, number: int, x: Array, states: list[Array], lengths: Array | None
) -> list[Array]:
    """The hidden state at every step, then the final states, of one layer in one direction."""
    builder, steps, backward = x.builder, x.shape[0], number % network.directions == 1
    layer = network.layers[number]
    if lengths is not None and network.mixes_rows:
        x = (lengths.along(1, 3) > x.positions(0)).select(x, 0)
    driven = layer.drive(x)
    initial = [array.value() for array in (x.filled(0, (steps, *states[0].shape)), *states)]
    iteration = sympy.Dummy("step", integer=True, nonnegative=True)
    body = Region([Value(value.type) for value in initial], [iteration])
    with builder.declared(iteration, 0, steps - 1), builder.inside(body):
        history, *old = (Array.of(builder, value) for value in body.parameters)
        time = steps - 1 - iteration if backward else iteration
        hidden = old[0]
        if lengths is not None and network.mixes_rows:
            hidden = (lengths.unsqueeze(1) > time).select(hidden, 0)
        recurred = layer.recur(hidden)
        new = CELLS[network.kind](driven.slice(0, time, 1).squeeze([0]), recurred, old)
        new[0] = layer.project(new[0])
        if lengths is not None:
            is_inside = lengths.unsqueeze(1) > time
            new = [is_inside.select(a, b) for a, b in zip(new, old, strict=True)]
        history = history.update(0, time, new[0].unsqueeze(0))
        body.results = [array.value() for array in (history, *new)]
    loop = builder.emit_node("loop", initial, [v.type for v in initial], [steps], regions=[body])
    return [Array.of(builder, result) for result in loop.results]


def run_network(
    network: Network, x: Array, starts: list[Array], lengths: Array | None = None
) -> list[Array]:
    """Runs over `[steps, batch, …]`. A row's states stay as they are beyond its length."""
    dtype, x = x.dtype, x.widen()
    x.builder.require(x.shape[0] > 0, "an RNN needs a sequence of at least one step")
    for state in starts:
        match(x.builder, state.shape[1], x.shape[1], "the batches of an RNN's input and state")
    finals = []
    for first in range(0, len(network.layers), network.directions):
        x, histories = dropped(x, network.dropout if first else 0), []
        for number in range(first, first + network.directions):
            states = [state.slice(0, number, 1).squeeze([0]).widen() for state in starts]
            history, *final = _run_layer(network, number, x, states, lengths)
            histories.append(history)
            finals.append([state.unsqueeze(0) for state in final])
        x = concat(histories, 2)
    ends = [concat(states, 0) for states in zip(*finals, strict=True)]
    return [y.cast(dtype) for y in (x, *ends)]


@lowers("lstm.input gru.input rnn_tanh.input rnn_relu.input", infers_types=True)
def _recurrent(
    call: Call, x: Array, start: Array | list[Array], weights: list[Array], *arguments: Any
) -> list[Array]:
    biased, layers, dropout, training, bidirectional, batch_first = arguments
    products = float_layers(weights, biased, layers * (1 + bidirectional))
    network = Network(call.name, products, 1 + bidirectional, dropout * training)
    starts = start if isinstance(start, list) else [start]
    history, *ends = run_network(network, x.transpose(0, 1) if batch_first else x, starts)
    return [history.transpose(0, 1) if batch_first else history, *ends]
