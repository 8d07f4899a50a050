"""What a call of the graph costs, so that a check can keep to a budget without a clock."""

import math
from collections import ChainMap
from collections.abc import Sequence
from typing import NamedTuple

from .ir_parser import Module, Node, Region, Symbols, evaluate

_VIEWS = ("broadcast", "fill", "permute", "slice", "weight", "state")
# An elementwise operator is bound by memory, and takes as long as this many multiplications.
_ELEMENT_WORK = 16


class Cost(NamedTuple):
    largest_bytes: float = 0
    multiplications: float = 0
    nodes: float = 0

    def fits(self, budget: "Cost") -> bool:
        return all(ours <= most for ours, most in zip(self, budget, strict=True))

    def then(self, other: "Cost", times: int = 1) -> "Cost":
        return Cost(
            max(self.largest_bytes, other.largest_bytes),
            self.multiplications + other.multiplications * times,
            self.nodes + other.nodes * times,
        )


def cost_of(module: Module, function: Region, symbols: Symbols) -> Cost:
    """A size that only the tensors' values give counts as 1, and so does a `while`."""
    try:
        return _Estimator(module).region(
            function, {**symbols, **dict.fromkeys(function.late, 1)}, {}
        )
    except ZeroDivisionError:
        return Cost()


def cost_of_node(node: Node, result: Sequence[int], operands: Sequence[Sequence[int]]) -> Cost:
    """For one without regions, from the shapes of its first result and of its operands."""
    if not node.results or node.op in _VIEWS:
        return Cost(nodes=1)
    count, depth = math.prod(result), 0
    if node.op == "matmul":
        depth = operands[0][-1]
    elif node.op == "convolution":
        depth = math.prod(operands[1][1:])
    elif node.op == "fft":
        depth = 4 * result[1].bit_length()
    elif node.op == "attention":
        count, depth = math.prod(result[:3]) * operands[1][1], 2 * result[3]
    return Cost(count * node.types[0].dtype.itemsize, count * (depth + _ELEMENT_WORK), 1)


class _Estimator:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._calls: dict[tuple[int, ...], Cost] = {}

    def region(self, region: Region, symbols: Symbols, shapes: dict[str, list[int]]) -> Cost:
        total = Cost()
        for name, declared in zip(region.parameters, region.types, strict=True):
            shapes[name] = evaluate(declared.sizes, symbols)
            total = total.then(Cost(math.prod(shapes[name]) * declared.dtype.itemsize))
        for node in region.nodes:
            shapes.update(
                zip(node.results, (evaluate(t.sizes, symbols) for t in node.types), strict=True)
            )
            total = total.then(self._node(node, symbols, shapes))
        return total

    def _node(self, node: Node, symbols: Symbols, shapes: dict[str, list[int]]) -> Cost:
        sizes = evaluate(node.sizes, symbols)
        if node.op == "call":
            if tuple(sizes) not in self._calls:
                callee = self.module.callee(node)
                bound = dict(zip(callee.symbols, sizes[1:], strict=True))
                self._calls[tuple(sizes)] = self.region(callee, bound, {})
            return self._calls[tuple(sizes)]
        if node.regions:
            iterations = max(sizes[0], 0) if node.op == "loop" else 1
            body = node.regions[int(node.op == "if" and sizes == [0])]
            inner = ChainMap(dict.fromkeys(body.symbols, iterations // 2), dict(symbols))
            return (
                Cost().then(self.region(body, inner, shapes), iterations) if iterations else Cost()
            )
        result = shapes[node.results[0]] if node.results else []
        return cost_of_node(node, result, [shapes[name] for name in node.operands])
