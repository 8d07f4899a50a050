"""The source lines that branch or loop on tensor values, and which of their sides have run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from typing import Any

from ..base.source_lines import Position
from .execution_path import Side
from .graph import Graph
from .ir_parser import Node, Region


def sides_of(node: Node) -> set[Side]:
    """Leaves out one that only raises an error, as no result of it could be compared."""
    regions = enumerate(node.regions)
    return {(node.fork, i) for i, region in regions if node.fork and not _always_fails(region)}


def _always_fails(region: Region) -> bool:
    zeros: set[str] = set()
    for node in region.nodes:
        is_zero = (node.op, node.text or node.sizes) in (("fill", "0"), ("size", "0"))
        if is_zero or (node.op == "cast" and node.operands[0] in zeros):
            zeros.update(node.results)
    return any(node.op == "check" and node.operands[0] in zeros for node in region.nodes)


class Branches:
    """Capture makes further branches of a `break` or a `return`, and no input may reach some of
    their sides. So a line is done once any of its nodes has run all its own.
    """

    def __init__(self, graph: Graph, source_map: Mapping[str, Any]) -> None:
        self._lines: dict[tuple[str, str], list[set[Side]]] = defaultdict(list)
        for node in (node for function in graph.module.functions for node in function.walk()):
            if node.fork is not None:
                file, line, _ = source_map["functions"][node.fork[0]][node.fork[1]]
                place = "the model" if file is None else Position(source_map["files"][file], line)
                self._lines[str(place), node.op].append(sides_of(node))

    def _open(self, ran: Set[Side]) -> Iterator[tuple[str, str, set[Side]]]:
        for (place, op), nodes in self._lines.items():
            if not any(sides <= ran for sides in nodes):
                yield place, op, set().union(*nodes)

    def wanted(self, ran: Set[Side]) -> set[Side]:
        """The sides that have not run, of the lines that are not done."""
        return {side for _, _, sides in self._open(ran) for side in sides - ran}

    def notes(self, ran: Set[Side]) -> Iterator[str]:
        for place, op, sides in self._open(ran):
            if op == "while":
                yield f"{place} loops on tensor values, and its body never ran in a compared call"
            else:
                which = "it" if sides.isdisjoint(ran) else "one side"
                yield f"{place} branches on tensor values, and {which} never ran in a compared call"
