"""Makes one function of the module calls whose nodes are the same but for their operands."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy

from ..sizes.arithmetic import Size
from ..sizes.ranges import Ranges
from .analysis import walk
from .nodes import Function, Node, Region, Value
from .origins import Origin
from .printer import function_text

_FEWEST_NODES = 4


@dataclass(eq=False)
class _Call:
    """The nodes of one module call, as a function. Its inner calls are still spelled out."""

    function: Function
    origin: Origin
    text: str
    parts: list[Any]


def outline(entries: Sequence[Function]) -> list[Function]:
    """Rewrites the entries' bodies. Returns the functions that they call, callees first."""
    outliner = _Outliner()
    entries = [entry for entry in entries if not any(node.late for node in walk(entry.body))]
    for entry in entries:
        ranges = Ranges()
        ranges.limits = dict(zip(entry.body.symbols, entry.ranges, strict=True))
        outliner.count_uses(entry.body)
        outliner.parts[entry.body] = outliner.group(entry.body.nodes, 0, ranges)
    for entry in entries:
        entry.body.nodes = outliner.rebuilt(outliner.parts[entry.body])
    return outliner.functions


def _uses(nodes: Sequence[Node]) -> Iterator[Value]:
    for node in walk(Region(nodes=list(nodes))):
        yield from node.operands
        for region in node.regions:
            yield from region.results


class _Outliner:
    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.parts: dict[Region, list[Node | _Call]] = {}
        self._use_counts: collections.Counter[Value] = collections.Counter()
        self._occurrences: collections.Counter[str] = collections.Counter()
        self._numbers: dict[str, int] = {}

    def count_uses(self, body: Region) -> None:
        self._use_counts.update(itertools.chain(_uses(body.nodes), body.results))

    def group(self, nodes: Sequence[Node], depth: int, ranges: Ranges) -> list[Node | _Call]:
        parts: list[Node | _Call] = []
        for calls, run in itertools.groupby(nodes, lambda node: _calls(node)[depth : depth + 1]):
            members = list(run)
            if (
                calls
                and len(members) + sum(bool(n.regions) for n in members) * _FEWEST_NODES
                >= _FEWEST_NODES
            ):
                parts.append(self._call(members, depth, ranges))
                continue
            parts += members
            for node in members:
                for region in node.regions:
                    inner = Ranges()
                    inner.limits = dict(ranges.limits)
                    for symbol in region.symbols:
                        inner.limits[symbol] = 0, node.sizes[0] - 1
                    self.parts[region] = self.group(region.nodes, len(_calls(node)), inner)
        return parts

    def _call(self, nodes: list[Node], depth: int, ranges: Ranges) -> _Call:
        everything = list(walk(Region(nodes=nodes)))
        defined = {value for node in everything for value in node.results}
        defined |= {p for node in everything for region in node.regions for p in region.parameters}
        inside = collections.Counter(_uses(nodes))
        parameters = [value for value in inside if value not in defined]
        results = [v for node in nodes for v in node.results if self._use_counts[v] > inside[v]]
        sizes = {size for node in everything for size in node.sizes}
        sizes |= {size for value in (*defined, *parameters) for size in value.shape}
        used = {s for size in sizes if isinstance(size, sympy.Basic) for s in size.free_symbols}
        symbols = [symbol for symbol in ranges.limits if symbol in used]
        ends = [(int(low), int(max(low, high))) for low, high in map(ranges.bounds, symbols)]
        function = Function(Region(parameters, symbols, nodes, results), ends)
        text = function_text(function)
        self._occurrences[text] += 1
        origin = Origin(getattr(nodes[0].origin, "position", None), _calls(nodes[0])[: depth + 1])
        return _Call(function, origin, text, self.group(nodes, depth + 1, ranges))

    def rebuilt(self, parts: list[Node | _Call]) -> list[Node]:
        nodes = []
        for part in parts:
            if isinstance(part, Node):
                for region in part.regions:
                    region.nodes = self.rebuilt(self.parts[region])
                nodes.append(part)
            elif self._occurrences[part.text] == 1:
                nodes += self.rebuilt(part.parts)
            else:
                nodes.append(self._call_node(part))
        return nodes

    def _call_node(self, call: _Call) -> Node:
        body = call.function.body
        if call.text not in self._numbers:
            function = replace(call.function, body=replace(body, nodes=self.rebuilt(call.parts)))
            self._numbers[call.text] = len(self.functions)
            self.functions.append(function)
        sizes: tuple[Size, ...] = (self._numbers[call.text], *body.symbols)
        return Node(
            "call", tuple(body.parameters), sizes, results=tuple(body.results), origin=call.origin
        )


def _calls(node: Node) -> tuple[Any, ...]:
    return node.origin.calls if isinstance(node.origin, Origin) else ()
