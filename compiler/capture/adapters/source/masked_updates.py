"""`a[mask] = b[mask]` and `a[mask] *= 2`, without the tensor whose size depends on the mask."""

import ast
import operator
from typing import Any

import torch

from ...base.context import is_tracing
from ...sizes.symbols import plain_type

_OPERATORS: dict[type, str] = {
    ast.Add: "iadd",
    ast.Sub: "isub",
    ast.Mult: "imul",
    ast.Div: "itruediv",
}
# The parts are evaluated twice, so they must have no effects and cost little.
_REPEATABLE = (ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare)


def update_in(statement: ast.Assign | ast.AugAssign) -> list[ast.expr] | None:
    """The arguments for `masked_update`, if the statement has one of the two forms."""
    match statement:
        case ast.Assign([ast.Subscript(target, mask)], ast.Subscript(value, other)):
            name = "" if ast.dump(mask) == ast.dump(other) else None
        case ast.AugAssign(ast.Subscript(target, mask), operation, value):
            name = _OPERATORS.get(type(operation))
        case _:
            return None
    inner = (node for part in (target, mask, value) for node in ast.walk(part))
    is_repeatable = all(isinstance(n, _REPEATABLE) for n in inner if isinstance(n, ast.expr))
    is_repeatable &= not isinstance(value, ast.BinOp | ast.Compare)
    if name is None or not is_repeatable or isinstance(mask, ast.Constant):
        return None
    return [target, mask, value, ast.Constant(name)]


def masked_update(target: Any, mask: Any, value: Any, name: str) -> bool:
    """False if the statement has to run as it is written."""
    if not is_tracing() or not (torch.is_tensor(target) and torch.is_tensor(mask)):
        return False
    if mask.dtype != torch.bool or mask.shape != target.shape[: mask.dim()]:
        return False
    is_alike = torch.is_tensor(value) and value.dtype == target.dtype
    if not (
        plain_type(value) in (int, float) if name else is_alike and value.shape == target.shape
    ):
        return False
    new = getattr(operator, name)(target.clone(), value) if name else value
    rows = mask[(..., *[None] * (target.dim() - mask.dim()))]
    target.copy_(torch.where(rows, new, target))
    return True
