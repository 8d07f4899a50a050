"""Runs IR text on PyTorch, and asserts the typing rules of docs/ir.md as it goes.

`Interpreter(text, weights, states).call(function, sizes, inputs)` runs one function, and
`GraphFile(graph, tensors).run(entry, inputs)` an entry of a graph file.
"""

import itertools

import torch

from . import primitives
from .ir_parser import evaluate, parse


class CheckFailed(Exception):
    """A `check` node failed."""


class GuardFailed(Exception):
    """No variant accepts the inputs."""


def _assert_types(tensors, types, symbols):
    actual = [(tensor.dtype, list(tensor.shape)) for tensor in tensors]
    declared = [(type.dtype, evaluate(type.sizes, symbols)) for type in types]
    assert actual == declared, f"got {actual} for the declared {declared}"


class Interpreter:
    def __init__(self, text, weights=(), states=()):
        self.module = parse(text)
        self.weights = [weight.detach() for weight in weights]
        self.states = [state.detach().clone() for state in states]
        _assert_types(self.weights + self.states, self.module.weights + self.module.states, {})
        self._stored = {}

    def call(self, function, sizes, inputs):
        """The function's results. `sizes` are the values of its symbols."""
        self._stored = {}
        results = self._function(function, sizes, [tensor.detach() for tensor in inputs])
        for number, tensor in self._stored.items():
            self.states[number] = tensor.clone()
        return [result.clone(memory_format=torch.contiguous_format) for result in results]

    def _function(self, number, sizes, inputs):
        body = self.module.functions[number]
        for size, (first, last) in zip(sizes, body.ranges, strict=True):
            assert first <= size <= last, f"{size} is outside {first}..{last}"
        return self._region(body, sizes, inputs, {}, {})

    def _region(self, region, sizes, inputs, symbols, values):
        """`values` maps each visible name to its tensor and its declared type."""
        symbols = symbols | dict(zip(region.symbols, sizes, strict=True))
        _assert_types(inputs, region.types, symbols)
        typed = zip(inputs, region.types, strict=True)
        values = values | dict(zip(region.parameters, typed, strict=True))
        for node in region.nodes:
            try:
                results = self._node(node, symbols, values)
                _assert_types(results, node.types, symbols)
            except CheckFailed:
                raise
            except Exception as error:
                error.add_note(f"in `{node.line}` with {symbols}")
                raise
            for name, result, type in zip(node.results, results, node.types, strict=True):
                values[name] = result, type
        return [values[name][0] for name in region.results]

    def _node(self, node, symbols, values):
        sizes = evaluate(node.sizes, symbols)
        operands = [values[name][0] for name in node.operands]
        if node.op in ("check", "while") or (node.op == "if" and operands):
            assert operands[0].dtype == torch.bool and operands[0].dim() == 0
        match node.op:
            case "weight":
                return [self.weights[sizes[0]]]
            case "state":
                return [self.states[sizes[0]]]
            case "set_state":
                _assert_types(operands, [self.module.states[sizes[0]]], {})
                self._stored[sizes[0]] = operands[0]
                return []
            case "check":
                if not operands[0]:
                    raise CheckFailed(node.text)
                return []
            case "call":
                return self._function(sizes[0], sizes[1:], operands)
            case "loop":
                for turn in range(sizes[0]):
                    operands = self._region(node.regions[0], [turn], operands, symbols, values)
                return operands
            case "if":
                taken = node.regions[0 if (sizes or operands)[0] else 1]
                return self._region(taken, [], [], symbols, values)
            case "while":
                while operands[0]:
                    operands = self._region(node.regions[0], [], operands[1:], symbols, values)
                return operands[1:]
        dtype, shape = node.types[0].dtype, evaluate(node.types[0].sizes, symbols)
        if node.op == "broadcast":
            ones = values[node.operands[0]][1].literal_ones()
            for one, old, new in zip(ones, operands[0].shape, shape, strict=True):
                assert one or old == new, "only axes of the literal size 1 grow"
        return [primitives.compute(node.op, sizes, operands, node.text, dtype, shape)]


class GraphFile:
    """`graph` is the parsed JSON, and `tensors` maps `weight.0`, `state.0`, … to their values."""

    def __init__(self, graph, tensors):
        self.entries = {entry["name"]: entry["variants"] for entry in graph["entries"]}
        weights = [tensors[f"weight.{i}"] for i in range(len(graph["weights"]))]
        states = [tensors[f"state.{i}"] for i in range(len(graph["states"]))]
        self.interpreter = Interpreter(graph["ir"], weights, states)

    def run(self, entry, inputs):
        """The flat outputs for the flat inputs. Written inputs are updated in place."""
        chosen, sizes = self.choose(entry, inputs)
        variant = self.entries[entry][chosen]
        results = self.interpreter.call(variant["function"], sizes, inputs)
        count = len(results) - len(variant["written_inputs"])
        for number, value in zip(variant["written_inputs"], results[count:], strict=True):
            inputs[number].copy_(value)
        return results[:count]

    def choose(self, entry, inputs):
        """The number of the first variant that takes the inputs, and the values of its symbols."""
        for number, variant in enumerate(self.entries[entry]):
            if (sizes := self._bind(variant, inputs)) is not None:
                return number, sizes
        raise GuardFailed(f"no variant of {entry} takes {[list(x.shape) for x in inputs]}")

    def _bind(self, variant, inputs):
        """The values of the variant's symbols, or None if it does not take the inputs."""
        body = self.interpreter.module.functions[variant["function"]]
        symbols = dict.fromkeys(body.symbols, 0)
        for port, tensor, type in zip(variant["inputs"], inputs, body.types, strict=True):
            if tensor.dtype != type.dtype or tensor.dim() != len(type.literal_ones()):
                return None
            if "equals" in port and int(tensor) != port["equals"]:
                return None
            if "dim" in port:
                symbols[body.symbols[port["dim"]]] = int(tensor)
        zeros = dict.fromkeys(body.symbols, 0)
        for name, (tensor, type) in itertools.product(
            body.symbols, zip(inputs, body.types, strict=True)
        ):
            lows, highs = (evaluate(type.sizes, zeros | {name: n}) for n in (0, 1))
            for low, high, size in zip(lows, highs, tensor.shape, strict=True):
                if low != high:
                    symbols[name] = (size - low) // (high - low)
        sizes = list(symbols.values())
        shapes = [evaluate(type.sizes, symbols) for type in body.types]
        fits = (
            shapes == [list(tensor.shape) for tensor in inputs]
            and all(a <= size <= b for size, (a, b) in zip(sizes, body.ranges, strict=True))
            and all(evaluate(guard["holds"], symbols)[0] for guard in variant["guards"])
        )
        return sizes if fits else None
