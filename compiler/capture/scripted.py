"""Runs a `torch.jit.script` function as the Python that it was made from.

TorchScript's interpreter takes every size for a plain int.
"""

import functools
import inspect
from typing import Any

import torch

from .patching import Patch, patched
from .source.libraries import rewrite_files
from .symbols import plain_type

_CALL = torch.jit.ScriptFunction.__call__
_AS_IN_SCRIPTS: list[Patch] = [(torch.jit, "is_scripting", lambda: True)]
# With operands of these types, TorchScript gives another type than Python does.
_UNLIKE_PYTHON = {
    "aten::pow": [["int", "int"]],
    "aten::round": [["int"], ["float"]],
    "aten::IntImplicit": [["Tensor"]],
    "aten::FloatImplicit": [["Tensor"]],
}


@functools.cache
def _python_of(script: Any) -> Any:
    """None unless it is at hand, and means the same."""
    function = getattr(script, "_torchdynamo_inline", None)
    if not inspect.isfunction(function):
        return None
    graph = script.inlined_graph
    for kind, operands in _UNLIKE_PYTHON.items():
        for node in graph.findAllNodes(kind):
            if [str(operand.type()) for operand in node.inputs()] in operands:
                return None
    return function


def _converted(item: Any, kind: str) -> Any:
    """As TorchScript takes an argument of that type."""
    if item is None or kind == "Tensor":
        return item
    if kind.startswith(("Optional[", "List[")):
        outer, _, inner = kind[:-1].partition("[")
        return [_converted(x, inner) for x in item] if outer == "List" else _converted(item, inner)
    if kind in ("int", "float") and isinstance(item, torch.Tensor):
        item = item.item()
    if kind == "float" and plain_type(item) is not float:
        return torch.sym_float(item)
    return dict(item) if isinstance(item, dict) else item


def _call(script: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (function := _python_of(script)) is None:
        return _CALL(script, *args, **kwargs)
    rewrite_files([function.__code__.co_filename])
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    for argument in script.schema.arguments:
        call.arguments[argument.name] = _converted(
            call.arguments[argument.name], str(argument.type)
        )
    with patched(_AS_IN_SCRIPTS):
        return function(*call.args, **call.kwargs)


PATCHES: list[Patch] = [(torch.jit.ScriptFunction, "__call__", _call)]
