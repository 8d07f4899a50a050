"""Joins traces into the graph file of docs/ir.md."""

import json
import platform
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from ..ir.analysis import live_values, remove_dead_nodes, walk
from ..ir.nodes import Function, Module, Node
from ..ir.origins import Origin
from ..ir.outlining import outline
from ..ir.printer import module_text
from ..model.subject import SEED_NAME
from ..model.weights import Inventory, Stored
from ..search.trace import Trace
from ..sizes.printing import size_text
from .module_table import ModuleTable, flat_places


@dataclass
class Captured:
    """`tensors` has the keys `weight.0`, `state.0`, and so on."""

    graph: dict[str, Any]
    tensors: dict[str, torch.Tensor]
    source_map: dict[str, Any]
    # The stored tensors whose first values some entry reads.
    read: list[Stored]
    # Names in the state dict that no stored tensor has.
    ignored_names: list[str]

    def graph_text(self) -> str:
        return json.dumps(self.graph, indent=1) + "\n"

    def beyond_files(self) -> dict[str, torch.Tensor]:
        """The tensors that a weights file cannot supply, or need not."""
        return {
            f"{kind}.{number}": self.tensors[f"{kind}.{number}"]
            for kind in ("weight", "state")
            for number, item in enumerate(self.graph[f"{kind}s"])
            if item["kind"] == "constant" or item["names"][0].endswith("num_batches_tracked")
        }


def prune(traces: list[Trace]) -> None:
    """Removes dead nodes, and state that is no buffer and that nothing reads."""
    for trace in traces:
        _drop_idle_seed(trace)
    wanted = {stored for trace in traces for stored in trace.final if stored.names}
    while True:
        finals = [[v for stored, v in trace.final.items() if stored in wanted] for trace in traces]
        lives = [
            live_values(t.body, t.body.results + f) for t, f in zip(traces, finals, strict=True)
        ]
        pairs = list(zip(traces, lives, strict=True))
        read = {
            s for trace, live in pairs for s, v in trace.leaves.items() if v in live and s.is_state
        }
        if read <= wanted:
            break
        wanted |= read
    for trace, live in pairs:
        remove_dead_nodes(trace.body, live)
        trace.leaves = {stored: value for stored, value in trace.leaves.items() if value in live}
        trace.final = {stored: value for stored, value in trace.final.items() if stored in wanted}


def _drop_idle_seed(trace: Trace) -> None:
    """Draws that nothing uses, such as LayerDrop's in eval mode, leave a program without state."""
    for seed in [stored for stored in trace.final if stored.name == SEED_NAME]:
        others = [value for stored, value in trace.final.items() if stored is not seed]
        if trace.leaves[seed] not in live_values(trace.body, trace.body.results + others):
            del trace.final[seed]
            for piece in trace.pieces or [trace]:
                piece.writes.pop(SEED_NAME, None)


def assemble(traces: list[Trace], inventory: Inventory) -> Captured:
    """Takes pruned traces. The registered tensors come first, in the order of `state_dict`."""
    inventory.check_state()
    table = _Table()
    for stored in inventory.registered:
        table.number(stored)
    functions = [_function(trace, table) for trace in traces]
    flat_nodes = [list(walk(function.body)) for function in functions]
    modules = ModuleTable(inventory.root)
    shared = outline(functions)
    weights, states = ([stored.type for stored in group] for group in (table.weights, table.states))
    module = Module(weights, states, shared + functions)
    entries: dict[str, list[dict[str, Any]]] = {}
    for number, trace in enumerate(traces, len(shared)):
        calls = {"module_calls": modules.calls(flat_nodes[number - len(shared)])}
        entries.setdefault(trace.entry_name, []).append(_variant(trace, number) | calls)
    differentiated = {trace.entry_name for trace in traces if trace.settings.is_differentiated}
    text = module_text(module)
    graph = {
        "ir": text,
        "modules": modules.rows,
        "weights": [table.described(stored) for stored in table.weights],
        "states": [table.described(stored) for stored in table.states],
        "entries": [
            {"name": name, "variants": variants}
            | ({"differentiate": True} if name in differentiated else {})
            for name, variants in entries.items()
        ],
    }
    tensors = {f"weight.{i}": stored.tensor.detach() for i, stored in enumerate(table.weights)}
    tensors |= {f"state.{i}": stored.tensor.detach() for i, stored in enumerate(table.states)}
    read = {stored for trace in traces for stored in trace.leaves}
    source_map = _source_map(module) | flat_places(flat_nodes)
    in_order = [stored for stored in inventory.stored if stored in read]
    return Captured(graph, tensors, source_map, in_order, inventory.ignored_names)


def _source_map(module: Module) -> dict[str, Any]:
    files: dict[str, int] = {}
    modules: dict[tuple[str, str], int] = {}

    def row(node: Node) -> list[int | None]:
        position, calls = node.origin if isinstance(node.origin, Origin) else (None, ())
        numbers = [modules.setdefault((call.name, call.class_name), len(modules)) for call in calls]
        place = (
            [files.setdefault(position.file, len(files)), position.line] if position else [None] * 2
        )
        return [*place, numbers[-1] if numbers else None]

    functions = [[row(node) for node in walk(function.body)] for function in module.functions]
    names = [{"name": name, "class": class_name} for name, class_name in modules]
    tools = {"python": platform.python_version(), "torch": str(torch.__version__)}
    return {"files": list(files), "modules": names, "functions": functions, "tools": tools}


class _Table:
    """Numbers stored tensors by their first use, and stores equal constants once."""

    def __init__(self) -> None:
        self.weights: list[Stored] = []
        self.states: list[Stored] = []
        self._numbers: dict[Any, int] = {}

    def number(self, stored: Stored) -> int:
        key = stored.identity
        if key not in self._numbers:
            group = self.states if stored.is_state else self.weights
            self._numbers[key] = len(group)
            group.append(stored)
        return self._numbers[key]

    @staticmethod
    def described(stored: Stored) -> dict[str, Any]:
        digest = {"digest": stored.digest} if stored.kind == "constant" else {}
        trainable = {"trainable": True} if stored.is_trainable else {}
        return {"kind": stored.kind, "names": stored.names, **digest, **trainable}


def _function(trace: Trace, table: _Table) -> Function:
    body, leaves = trace.body, []
    for stored, value in trace.leaves.items():
        if value.node is not None:
            value.node.origin = None
            value.node.op = "state" if stored.is_state else "weight"
            value.node.sizes = (table.number(stored),)
            leaves.append(value.node)
    stores = [Node("set_state", (v,), (table.number(s),)) for s, v in trace.final.items()]
    body.nodes[:] = leaves + body.nodes + stores
    for node in walk(body):
        if node.op == "empty":
            node.op, node.text = "fill", "0"
    return Function(body, list(trace.case.domain.fixed_limits().values()))


def _variant(trace: Trace, function: int) -> dict[str, Any]:
    case = trace.case
    symbols = {symbol: f"s{number}" for number, symbol in enumerate(trace.body.symbols)}
    guards = {size_text(fact, symbols): case.in_words(fact) for fact in case.domain.facts}
    implied = {
        dim.name: size_text(case.size(dim), symbols)
        for dim in case.sizes
        if not isinstance(dim, sympy.Dummy) and dim.name not in map(case.names.get, symbols)
    }
    return {
        "function": function,
        "signature": case.signature(),
        "dims": [case.names[symbol] for symbol in symbols],
        **({"implied_dims": implied} if implied else {}),
        "inputs": trace.inputs,
        "written_inputs": trace.written_inputs,
        "guards": [{"holds": holds, "text": text} for holds, text in sorted(guards.items())],
        "structure": trace.noted_structure(),
    }
