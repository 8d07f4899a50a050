"""The few tensors whose values Python may have: constants, and arithmetic on sizes."""

import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.utils._python_dispatch import _disable_current_modes

from .errors import user_position
from .ir import Size, Value
from .memory import Memory
from .structure import map_nested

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


class _Unknown(Exception):
    pass


def known_number(memory: Memory, value: Value) -> Any:
    """The only element of the value, as a Python number or a size; None if it is not known."""
    tensor = known_tensor(memory, value)
    if tensor is not None:
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            return tensor.item()
    try:
        return _element(memory, value, 0, 0)
    except _Unknown:
        return None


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
            if constants[-1].kind != "constant":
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
    return tensor


def _element(memory: Memory, value: Value, position: Size, depth: int) -> Any:
    """One element of a value that has at most one axis longer than 1."""
    node = value.node
    if node is None or depth > _MAX_DEPTH or value.dtype not in (torch.int64, torch.bool):
        raise _Unknown
    if sum(size != 1 for size in value.shape) > 1:
        raise _Unknown
    if node.op == "fill":
        return int(node.text or 0)
    if node.op == "size":
        return node.sizes[0]
    if node.op == "iota":
        return position
    if node.op == "slice":
        position = node.sizes[1] + position * node.sizes[2]
    elif node.op == "broadcast":
        position = position if node.operands[0].shape == value.shape else 0
    elif node.op != "reshape" and node.op not in _ARITHMETIC:
        raise _Unknown
    parts = [_element(memory, operand, position, depth + 1) for operand in node.operands]
    if node.op not in _ARITHMETIC:
        return parts[0]
    if any(operand.dtype != torch.int64 for operand in node.operands):
        raise _Unknown
    return _ARITHMETIC[node.op](*map(sympy.sympify, parts))
