"""Writes down the module tree, and the module call and the source line of each node."""

from collections.abc import Sequence
from typing import Any

import torch

from ..ir.nodes import Node
from ..ir.origins import ModuleCall, Origin


class ModuleTable:
    def __init__(self, root: torch.nn.Module) -> None:
        self.rows = [{"name": n, "class": type(m).__name__} for n, m in root.named_modules()]
        self._numbers = {row["name"]: number for number, row in enumerate(self.rows)}

    def calls(self, nodes: Sequence[Node]) -> list[list[int]]:
        """Each call's module, first node and count of nodes. A call precedes those it makes."""
        rows: list[list[int]] = []
        running: list[tuple[ModuleCall, list[int]]] = []
        for position, node in enumerate(nodes):
            calls = node.origin.calls if isinstance(node.origin, Origin) else ()
            calls = tuple(call for call in calls if call.name in self._numbers)
            for depth, call in enumerate(calls):
                if depth == len(running) or running[depth][0] is not call:
                    rows.append([self._numbers[call.name], position, 0])
                    running[depth:] = [(call, rows[-1])]
                running[depth][1][2] += 1
            del running[len(calls) :]
        return rows


def flat_places(functions: Sequence[Sequence[Node]]) -> dict[str, Any]:
    """The source map's keys that give a line for each node of each variant in turn."""
    places = {"": 0}
    positions = (getattr(node.origin, "position", None) for nodes in functions for node in nodes)
    numbers = [places.setdefault(str(position or ""), len(places)) for position in positions]
    return {"places": list(places), "node_places": numbers}
