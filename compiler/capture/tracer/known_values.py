"""The few tensors whose values Python may have: constants, and arithmetic on sizes."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import sympy
import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..base.errors import Kind, refuse
from ..base.source_lines import user_position
from ..base.structure import map_nested
from ..ir.nodes import Value
from ..lowering.array import Array
from ..model.weights import OBSERVER_SWITCH, Stored
from ..sizes.arithmetic import Size, plain
from .memory import Memory
from .partial_evaluation import as_sizes

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "eq": sympy.Eq,
    "ne": sympy.Ne,
    "lt": sympy.Lt,
    "le": sympy.Le,
}
_MAX_DEPTH = 100

# Gives an element that is no arithmetic on others.
type _Leaf = Callable[[Memory, Value, Size], Any]


class _Unknown(Exception):
    pass


def known_number(memory: Memory, value: Value) -> Any:
    """The only element of the value, as a Python number or a size; None if it is not known."""
    if known_tensor(memory, value) is not None:
        return _constant(memory, value, torch.Tensor.item)
    try:
        return _element(memory, value, 0, 0, _unknown)
    except _Unknown:
        sizes = known_sizes(memory, value)
    if sizes is None:
        return None
    return sympy.Ne(sizes.item(), 0) if value.dtype == torch.bool else sizes.item()


def known_sizes(memory: Memory, value: Value) -> Any:
    """The elements as an array of sizes, if they follow from sizes and constants; else None."""
    if not memory.knows_size_tensors:
        return None
    return as_sizes(memory.sizes.domain, value, lambda x: _constant(memory, x, torch.Tensor.tolist))


def _constant(memory: Memory, value: Value, read: Callable[[torch.Tensor], Any]) -> Any:
    tensor = known_tensor(memory, value)
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        return None if tensor is None else read(tensor)


def computed_int(memory: Memory, value: Value) -> Size:
    """The only element of an integer value, in terms of the elements that the program loads."""
    return plain(sympy.sympify(_element(memory, value, 0, 0, _loaded)))


def computed_number(memory: Memory, value: Value) -> Any:
    """The only element of any value: a condition, a size or a float's symbol."""
    if value.dtype == torch.bool:
        return sympy.Ne(_loaded(memory, value, 0), 0)
    if not value.dtype.is_floating_point:
        return computed_int(memory, value)
    symbol = memory.sizes.computed_float()
    scalar = Array.of(memory.builder, value).reshape(()).cast(torch.float64)
    memory.builder.scalars[symbol] = scalar.value()
    return symbol


def _unknown(memory: Memory, value: Value, position: Size) -> NoReturn:
    raise _Unknown


def _loaded(memory: Memory, value: Value, position: Size) -> Size:
    if (value, position) not in memory.elements:
        symbol = memory.elements[value, position] = memory.sizes.computed_int()
        whole = Array.of(memory.builder, value)
        memory.builder.integers[symbol] = lambda: (
            whole.flatten().slice(0, position, 1).reshape(()).cast(torch.int64)
        )
    return memory.elements[value, position]


def known_tensor(memory: Memory, value: Value) -> torch.Tensor | None:
    """The value, if it follows from constants alone."""
    computed: dict[Value, torch.Tensor] = {}
    constants = []

    def compute(item: Any, depth: int) -> Any:
        if isinstance(item, sympy.Basic) or depth > _MAX_DEPTH:
            raise _Unknown
        if not isinstance(item, Value):
            return item
        if item.node is not None and item.node.op == "stored":
            constants.append(memory.inventory.stored[item.node.sizes[0]])
            if constants[-1].kind != "constant" and not constants[-1].is_switch:
                raise _Unknown
            return constants[-1].tensor
        if item not in computed:
            if item not in memory.recipes:
                raise _Unknown
            op, args, kwargs, index = memory.recipes[item]
            args, kwargs = map_nested(lambda part: compute(part, depth + 1), (args, kwargs))
            if op is torch.ops.aten.view.default:
                op = torch.ops.aten.reshape.default
            result = op(*args, **kwargs)
            computed[item] = result if isinstance(result, torch.Tensor) else result[index]
        return computed[item]

    try:
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            tensor: torch.Tensor = compute(value, 0)
    except _Unknown:
        return None
    for stored in constants:
        stored.value_taken_at.append(user_position())
        if stored.is_switch and stored not in memory.fixed_switches:
            _fix_switch(memory, stored)
    return tensor


def _fix_switch(memory: Memory, switch: Stored) -> None:
    """It stays a buffer that the caller can write, so each call checks its value."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        setting = switch.tensor.item()
    owner, _, name = switch.name.rpartition(".")
    if name == OBSERVER_SWITCH and setting:
        refuse(
            f"the observer of {owner or 'the model'} is on, so each call would change its scale",
            "call model.apply(torch.ao.quantization.disable_observer) once it is calibrated",
            kind=Kind.DECLARATION,
        )
    memory.fixed_switches.add(switch)
    with memory.builder.inside(memory.prologue):
        is_unchanged = Array.of(memory.builder, memory.leaf(switch)).eq(setting)
        is_unchanged.check(f"{switch.name} was {setting} in the build; build the model again")


def _element(memory: Memory, value: Value, position: Size, depth: int, leaf: _Leaf) -> Any:
    """One element of a value that has at most one axis longer than 1."""
    node = value.node
    parts = [value, *(node.operands if node else ())]
    is_simple = all(sum(size != 1 for size in part.shape) <= 1 for part in parts)
    is_simple &= value.dtype in (torch.int64, torch.bool) and depth <= _MAX_DEPTH
    if node is None or not is_simple:
        return leaf(memory, value, position)
    if node.op in ("fill", "size", "iota"):
        return int(node.text or 0) if node.op == "fill" else (*node.sizes, position)[0]
    if node.op == "slice":
        if node.operands[0].shape[node.sizes[0]] != 1:
            position = node.sizes[1] + position * node.sizes[2]
    elif node.op == "broadcast":
        position = position if any(size != 1 for size in node.operands[0].shape) else 0
    elif node.op != "reshape" and (node.op not in _ARITHMETIC or parts[1].dtype != torch.int64):
        return leaf(memory, value, position)
    elements = [_element(memory, operand, position, depth + 1, leaf) for operand in node.operands]
    return (
        _ARITHMETIC[node.op](*map(sympy.sympify, elements))
        if node.op in _ARITHMETIC
        else elements[0]
    )
