"""Runs a `torch.jit.script` function as the Python that it was made from.

TorchScript's interpreter takes every size for a plain int.
"""

import functools
import inspect
import re
from typing import Any

import torch

from .patching import Patch, patched
from .source.libraries import rewrite_files
from .symbols import plain_type

_CALL = torch.jit.ScriptFunction.__call__
_AS_IN_SCRIPTS: list[Patch] = [(torch.jit, "is_scripting", lambda: True)]
_NUMBERS = {"int", "float", "bool", "number", "Scalar"}
# What TorchScript does to numbers as Python does, but for the `_UNLIKE_PYTHON`.
_ON_NUMBERS = {
    *("add", "sub", "mul", "div", "floordiv", "remainder", "pow", "neg", "abs", "min", "max"),
    *("eq", "ne", "lt", "le", "gt", "ge", "__not__", "__is__", "__isnot__"),
    *("Int", "Float", "Bool", "floor", "ceil", "sqrt", "exp", "log", "sin", "cos", "tanh"),
    *("If", "Loop", "unchecked_cast", "__range_length", "__derive_index"),
}
_MIXED = [["int", "float"], ["float", "int"]]
# With operands of these types the result differs. In a script, a shape is a list.
_UNLIKE_PYTHON = {
    "pow": [["int", "int"]],
    **dict.fromkeys(("min", "max"), _MIXED),
    **{name: [["List[int]"] * 2] for name in ("eq", "ne")},
    **{name: [["Tensor"]] for name in ("IntImplicit", "FloatImplicit")},
}
# In a script, `%=` is C's remainder, and the others make a new tensor.
_ODD_ASSIGNMENT = re.compile(r"(%|\*\*|&|\||\^)=")


def _means_the_same(node: Any) -> bool:
    name = node.kind().partition("::")[2]
    operands, results = ([str(x.type()) for x in side] for side in (node.inputs(), node.outputs()))
    is_arithmetic = operands and results and _NUMBERS.issuperset(operands + results)
    return not (
        (is_arithmetic and name not in _ON_NUMBERS)
        or operands in _UNLIKE_PYTHON.get(name, [])
        or _ODD_ASSIGNMENT.search(node.sourceRange())
    ) and all(_means_the_same(inner) for block in node.blocks() for inner in block.nodes())


@functools.cache
def _python_of(script: Any) -> Any:
    """None unless it is at hand, and means the same."""
    function, graph = getattr(script, "_torchdynamo_inline", None), script.inlined_graph
    suits = inspect.isfunction(function) and all(map(_means_the_same, graph.nodes()))
    return function if suits else None


def _converted(item: Any, kind: Any) -> Any:
    """As TorchScript takes an argument of that type."""
    parts = kind.containedTypes()
    if item is None:
        return None
    match kind.kind():
        case "OptionalType":
            return _converted(item, parts[0])
        case "ListType":
            return [_converted(each, parts[0]) for each in item]
        case "TupleType":
            return getattr(item, "_make", tuple)(map(_converted, item, parts))
        case "DictType":
            return {key: _converted(each, parts[1]) for key, each in item.items()}
        case "IntType" | "FloatType":
            number = item.item() if isinstance(item, torch.Tensor) else item
            number = int(number) if plain_type(number) is bool else number
            return torch.sym_float(number) if kind.kind() == "FloatType" else number
        case "BoolType":
            return bool(item)
    return item


def _call(script: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (function := _python_of(script)) is None:
        return _CALL(script, *args, **kwargs)
    rewrite_files([function.__code__.co_filename])
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    for argument in script.schema.arguments:
        call.arguments[argument.name] = _converted(call.arguments[argument.name], argument.type)
    with patched(_AS_IN_SCRIPTS):
        return function(*call.args, **call.kwargs)


PATCHES: list[Patch] = [(torch.jit.ScriptFunction, "__call__", _call)]
