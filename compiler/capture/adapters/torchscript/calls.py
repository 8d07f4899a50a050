"""Calls of a `ScriptFunction` or a `ScriptMethod` while an entry is traced."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ...base.context import active, is_tracing, lasting
from ...base.errors import refuse
from ...base.patching import Patch
from ...control.joinable import Line
from ...control.state import ControlState
from ...ir.origins import ModuleCall, ModuleStack
from ...tracer.memory import Memory
from .attributes import unchanged_containers
from .graphs import prepared
from .translation import translated
from .values import from_script, to_script

type Function = Callable[..., Any]

_C: Any = torch._C
# PyTorch's own functions that look at a tensor's values only to save time, and what stands in.
_RESTATED: dict[str, Function] = {
    "_detect_is_causal_mask": lambda mask, is_causal, size: is_causal is True,
}


class _ScriptedModules(dict[int, tuple[str, str]]):
    """The qualified name and the class of each of the model's, by its C++ address."""

    def __init__(self) -> None:
        for name, module in active(Memory).inventory.root.named_modules():
            if name and isinstance(module, torch.jit.ScriptModule):
                self[hash(module._c)] = name, module.original_name


def _function_of(script: Any) -> Function:
    devices = ("cpu", "cuda")
    autocast = [torch.is_autocast_enabled(d) and torch.get_autocast_dtype(d) for d in devices]
    levels = tuple(active(ControlState).marks.levels.items())
    return _translation(script.graph, levels, *autocast)


@functools.cache
def _translation(graph: Any, levels: tuple[tuple[Line, int], ...], *autocast: Any) -> Function:
    """Modules of one class share their graphs. The casts in one depend on the autocast around."""
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        return translated(graph, prepared(graph, _RESTATED), _call_for, dict(levels))


def _call_for(node: Any) -> Function:
    name = node.s("name")
    if node.inputsAt(0).type().kind() == "FunctionType":
        return lambda function, *operands: _RESTATED[name](*operands)
    return functools.partial(_call_method, name)


def _call_method(name: str, module: Any, *operands: Any) -> Any:
    if not isinstance(module, _C.ScriptModule):
        refuse(
            f"a script calls {name} of an object that is no module, whose code is not in its graph",
            "call it through its class, not an interface, or build the model from its Python",
        )
    function = _function_of(module._get_method(name))
    known = lasting(_ScriptedModules).get(hash(module)) if is_tracing() else None
    # A trace numbers the methods of a module that it calls more than once.
    if known is None or not name.startswith("forward"):
        return function(module, *operands)
    with active(ModuleStack).inside(ModuleCall(*known)):
        return function(module, *operands)


def _bound(
    name: str, formals: Sequence[Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    rest = formals[len(args) :]
    if len(args) > len(formals) or kwargs.keys() - {formal.name for formal in rest}:
        raise RuntimeError(f"{name}() takes ({', '.join(formal.name for formal in formals)})")
    for formal in rest:
        if formal.name not in kwargs and not formal.has_default_value():
            raise RuntimeError(f"{name}() is missing a value for the argument {formal.name}")
    given = [*args, *(kwargs.get(formal.name, formal.default_value) for formal in rest)]
    return [
        to_script(
            [item] * formal.N if formal.N and isinstance(item, int | float) else item, formal.type
        )
        for item, formal in zip(given, formals, strict=True)
    ]


def _call(script: Any, /, *args: Any, **kwargs: Any) -> Any:
    schema = script.schema
    owner = [script.owner] if isinstance(script, _C.ScriptMethod) else []
    operands = _bound(script.name, schema.arguments[len(owner) :], args, kwargs)
    has_gradients = torch.is_grad_enabled()
    try:
        with unchanged_containers():
            result = _function_of(script)(*owner, *operands)
    except (ArithmeticError, LookupError, ValueError) as error:
        # A caller's handler sees what TorchScript's interpreter would raise.
        raise RuntimeError(str(error)).with_traceback(error.__traceback__) from None
    finally:
        if has_gradients != torch.is_grad_enabled():
            torch.set_grad_enabled(has_gradients)
    return from_script(result, schema.returns[0].type) if len(schema.returns) == 1 else result


PATCHES: list[Patch] = [(kind, "__call__", _call) for kind in (_C.ScriptFunction, _C.ScriptMethod)]
