"""Restates a graph of Dynamo's as what `ingot build` takes: a source file and a signature."""

import collections
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch import fx
from torch.fx.graph_module import _format_import_block
from torch.package.importer import sys_importer

from ._errors import Error

# The end of a range that Dynamo leaves open. A larger size gets a program of its own.
_LARGEST_SIZE = 1 << 24


@dataclass
class Signature:
    entry: str
    dims: dict[str, tuple[int, int]]

    @staticmethod
    def of_graph(graph: fx.GraphModule, floats: Mapping[int, Any]) -> "Signature":
        """`floats` gives each such input its fixed value, or the type `float`."""
        inputs = enumerate(graph.graph.find_nodes(op="placeholder"))
        return Signature.of_values([floats.get(i, _example(node)) for i, node in inputs])

    @staticmethod
    def of_values(values: Sequence[Any]) -> "Signature":
        dims: dict[str, tuple[int, int]] = {}

        def size(number: Any) -> str:
            if not isinstance(number, torch.SymInt):
                return repr(number)
            assert number.node.shape_env is not None
            for symbol in number.node.expr.free_symbols:
                ends = number.node.shape_env.var_to_range[symbol]
                largest: Any = min(ends.upper, _LARGEST_SIZE)
                dims[str(symbol)] = int(ends.lower) if ends.lower >= 0 else 0, int(largest)
            return str(number.node.expr)

        def spelled(value: Any) -> str:
            if not isinstance(value, torch.Tensor):
                return "float" if value is float else size(value)
            return f"{value.dtype}[{', '.join(map(size, value.shape))}]"

        arguments = [f"x{i}: {spelled(value)}" for i, value in enumerate(values)]
        return Signature(f"forward({', '.join(arguments)})", dims)


def unwrap_floats(graph: fx.GraphModule) -> list[int]:
    """Dynamo passes a Python float as a tensor. Makes those inputs floats, and lists them."""
    places = []
    for place, node in enumerate(graph.graph.find_nodes(op="placeholder")):
        value, users = _example(node), list(node.users)
        if not torch.is_tensor(value) or value.dim() or value.dtype != torch.float64:
            continue
        if users and all(user.op == "call_method" and user.target == "item" for user in users):
            places.append(place)
            node.type = None
            for user in users:
                user.replace_all_uses_with(node)
                graph.graph.erase_node(user)
    return places


@dataclass
class Source:
    # It has no comments, so it stays the same when the user's lines move.
    text: str
    # The user's `file:line`, by the number of a line of the text.
    origins: dict[int, str]
    # Whether it runs no code of the user's, which could change while the text does not.
    is_pytorch_alone: bool


def source_of(graph: fx.GraphModule, count: int, detached: Sequence[int]) -> Source:
    """A module whose `build` gives the graph as a function of `x0`, `x1` and so on."""
    parts = ["import torch"]
    nodes: list[fx.Node] = []
    imported: list[Any] = []

    def define(module: fx.GraphModule) -> str:
        members = ["super().__init__()"]
        for node in module.graph.find_nodes(op="get_attr"):
            member = getattr(module, node.target)
            if not isinstance(member, fx.GraphModule):
                raise Error(f"Dynamo's graph holds {node.target}, which is not among its inputs")
            members.append(f"self.{node.target} = {define(member)}()")
        code = module.graph.python_code("self", verbose=True)
        nodes.extend(module.graph.nodes)
        imported.extend(code.globals.values())
        parts.append(_format_import_block(code.globals, sys_importer))
        methods = "def __init__(self):\n    " + "\n    ".join(members) + code.src
        parts.append(
            f"class Graph{len(parts)}(torch.nn.Module):\n" + textwrap.indent(methods, "    ")
        )
        return f"Graph{len(parts) - 1}"

    names = [f"x{i}" for i in range(count)]
    passed = [f"{name}.detach()" if i in detached else name for i, name in enumerate(names)]
    parts.append(
        f"def build():\n    graph = {define(graph)}()\n"
        f"    return lambda {', '.join(names)}: graph.forward({', '.join(passed)})\n"
    )
    lines: list[str] = []
    origins: dict[int, str] = {}
    origin = ""
    for line in "\n".join(parts).split("\n"):
        if place := re.match(r" *# File: (.*?:\d+) in ", line):
            origin = place[1]
        elif line.strip() and not line.lstrip().startswith("#"):
            lines.append(line)
            origins |= {len(lines): origin} if origin else {}
    called = [node.target for node in nodes if node.op == "call_function"]
    return Source("\n".join(lines) + "\n", origins, all(map(_is_pytorchs, called + imported)))


def _is_pytorchs(thing: Any) -> bool:
    """Or Python's own. Anyone may register an operator outside these namespaces."""
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    name = name or type(thing).__module__
    if name.startswith(("torch._ops.", "torch.ops.")):
        return name.split(".")[2] in ("aten", "prims", "higher_order")
    return name.partition(".")[0] in ("torch", "builtins", "math", "operator", "_operator")


def _example(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, fx.Node) else None


def _storage(node: Any) -> int | None:
    """Of a tensor, or of the views that `split` and its like give."""
    value = _example(node)
    value = value[0] if isinstance(value, tuple | list) and value else value
    return value.untyped_storage()._cdata if isinstance(value, torch.Tensor) else None


def _in_eagers_layout(order: list[int], tensor: torch.Tensor) -> torch.Tensor:
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return tensor.permute(order).contiguous().permute(inverse)


def _memory_order(tensor: torch.Tensor) -> list[int]:
    strides = [s.node.hint if isinstance(s, torch.SymInt) else s for s in tensor.stride()]
    sizes = [s.node.hint if isinstance(s, torch.SymInt) else s for s in tensor.shape]
    moved = [axis for axis in range(tensor.dim()) if sizes[axis] != 1 and strides[axis] != 0]
    ordered = iter(sorted(moved, key=lambda axis: -strides[axis]))
    return [next(ordered) if axis in moved else axis for axis in range(tensor.dim())]


def split_off_aliases(
    graph: fx.GraphModule,
) -> tuple[fx.GraphModule, Callable[[Sequence[Any], Sequence[Any]], Any]]:
    """Gives the graph to compile, and what makes the outputs from its inputs and its results.

    A program's results are dense and share no memory. So views of an input, or of another output,
    are left to eager, as is the order of a result's strides.
    """
    inputs = graph.graph.find_nodes(op="placeholder")
    outputs: Any = graph.graph.output_node().args[0]
    holders = collections.Counter(map(_storage, [*inputs, *outputs]))
    rest = fx.Graph()
    given, results = rest.placeholder("given"), rest.placeholder("results")
    made = {node: rest.call_method("__getitem__", (given, i)) for i, node in enumerate(inputs)}
    wanted: list[fx.Node] = []

    def make(node: fx.Node) -> fx.Node:
        if node in made:
            return made[node]
        storage, base = _storage(node), next(iter(node.all_input_nodes), None)
        if base is not None and storage and holders[storage] > 1 and _storage(base) == storage:
            is_written = _example(node) is _example(base)
            made[node] = make(base) if is_written else rest.node_copy(node, make)
            return made[node]
        made[node] = rest.call_method("__getitem__", (results, len(wanted)))
        wanted.append(node)
        order = _memory_order(value) if torch.is_tensor(value := _example(node)) else []
        if order != sorted(order):
            made[node] = rest.call_function(_in_eagers_layout, (order, made[node]))
        return made[node]

    rest.output(fx.map_arg(outputs, make))
    compiled = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    compiled.graph_copy(graph.graph, copies)
    compiled.output(tuple(copies[node] for node in wanted))
    return fx.GraphModule(graph, compiled), fx.GraphModule({}, rest).forward
