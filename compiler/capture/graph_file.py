"""Joins traces into the graph file of docs/ir.md."""

import json
from dataclasses import dataclass
from typing import Any

import torch

from .graphs import remove_dead_nodes, walk
from .ir import Function, Module, Node, Value, module_text, size_text
from .trace import Trace
from .weights import Inventory, Stored


@dataclass
class Captured:
    """`tensors` has the keys `weight.0`, `state.0`, and so on."""

    graph: dict[str, Any]
    tensors: dict[str, torch.Tensor]
    source_map: dict[str, Any]

    def graph_text(self) -> str:
        return json.dumps(self.graph, indent=1) + "\n"

    def constants(self) -> dict[str, torch.Tensor]:
        """The tensors that no weights file supplies."""
        return {
            f"{kind}.{number}": self.tensors[f"{kind}.{number}"]
            for kind in ("weight", "state")
            for number, item in enumerate(self.graph[f"{kind}s"])
            if item["kind"] == "constant"
        }


def assemble(traces: list[Trace], inventory: Inventory) -> Captured:
    inventory.check_state()
    table = _Table()
    # A loaded program lists its parameters in this order, which is eager's.
    for stored in inventory.registered:
        if stored.kind != "constant":
            table.number(stored)
    for trace in traces:
        _close(trace, table)
    module = Module([s.type for s in table.weights], [s.type for s in table.states])
    entries: dict[str, list[dict[str, Any]]] = {}
    for trace in traces:
        entries.setdefault(trace.case.name, []).append(_variant(trace, len(module.functions)))
        module.functions.append(Function(trace.body, list(trace.case.domain.limits.values())))
    graph = {
        "ir": module_text(module),
        "weights": [table.described(stored) for stored in table.weights],
        "states": [table.described(stored) for stored in table.states],
        "entries": [{"name": name, "variants": variants} for name, variants in entries.items()],
    }
    tensors = {f"weight.{i}": stored.tensor.detach() for i, stored in enumerate(table.weights)}
    tensors |= {f"state.{i}": stored.tensor.detach() for i, stored in enumerate(table.states)}
    return Captured(graph, tensors, {})


class _Table:
    """Numbers stored tensors as they come, and stores equal constants once."""

    def __init__(self) -> None:
        self.weights: list[Stored] = []
        self.states: list[Stored] = []
        self._numbers: dict[Any, int] = {}

    def number(self, stored: Stored) -> int:
        is_literal = stored.kind == "constant" and not stored.is_state
        key = (stored.type, stored.digest) if is_literal else stored
        if key not in self._numbers:
            group = self.states if stored.is_state else self.weights
            self._numbers[key] = len(group)
            group.append(stored)
        return self._numbers[key]

    @staticmethod
    def described(stored: Stored) -> dict[str, Any]:
        digest = {"digest": stored.digest} if stored.kind == "constant" else {}
        return {"kind": stored.kind, "names": stored.names, **digest}


def _close(trace: Trace, table: _Table) -> None:
    """Makes the trace's body a function of the IR."""
    body = trace.body
    live: set[Value] = set(trace.final.values())
    remove_dead_nodes(body, live)
    leaves = []
    for stored, value in trace.leaves.items():
        if value in live and value.node is not None:
            value.node.op = "state" if stored.is_state else "weight"
            value.node.sizes = (table.number(stored),)
            leaves.append(value.node)
    stores = [Node("set_state", (v,), (table.number(s),)) for s, v in trace.final.items()]
    body.nodes[:] = leaves + body.nodes + stores
    for node in walk(body):
        if node.op == "empty":
            node.op, node.text = "fill", "0"


def _variant(trace: Trace, function: int) -> dict[str, Any]:
    case = trace.case
    symbols = {symbol: f"s{number}" for number, symbol in enumerate(trace.body.symbols)}
    guards = {size_text(fact, symbols): case.in_words(fact) for fact in case.domain.facts}
    return {
        "function": function,
        "signature": case.signature(),
        "dims": [case.names[symbol] for symbol in symbols],
        "inputs": trace.inputs,
        "written_inputs": trace.written_inputs,
        "guards": [{"holds": holds, "text": text} for holds, text in sorted(guards.items())],
        "structure": trace.structure,
    }
