"""Scalar arguments, symbolic ones too, as arrays; and type promotion among operands."""

import functools
from collections.abc import Sequence

import sympy
import torch
from sympy.logic.boolalg import Boolean

from ..base.errors import Unsupported
from ..ir.builder import Builder
from .array import Array, Operand
from .dtypes import category, promoted

_UNARY = {
    "TruncToFloat": "trunc",
    "TruncToInt": "trunc",
    "FloorToInt": "floor",
    "floor": "floor",
    "CeilToInt": "ceil",
    "ceiling": "ceil",
    "RoundToInt": "round",
    "Abs": "abs",
    **{
        f"OpaqueUnaryFn_{name}": name
        for name in [
            "sqrt",
            "exp",
            "log",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "asin",
            "acos",
            "atan",
        ]
    },
}
_FOLDS = {
    "Add": "add",
    "Mul": "mul",
    "Min": "min",
    "Max": "max",
    "IntTrueDiv": "div",
    "FloatTrueDiv": "div",
    "FloatPow": "pow",
    "Pow": "pow",
    "PowByNatural": "pow",
}


def as_array(builder: Builder, operand: Operand, dtype: torch.dtype) -> Array:
    if isinstance(operand, Array):
        return operand.cast(dtype)
    if isinstance(operand, complex):
        raise Unsupported("complex numbers are not supported", "keep the two parts as two tensors")
    if isinstance(operand, int | float) or is_integral(operand):
        return Array.full(builder, operand, dtype)
    return _as_double(builder, operand).cast(dtype)


def is_integral(number: sympy.Basic) -> bool:
    if _is_condition(number):
        return True
    return all(
        part.is_integer for part in sympy.preorder_traversal(number) if part.is_Function
    ) and (bool(number.is_integer))


def _is_condition(number: Operand) -> bool:
    # A sympy Symbol is a Boolean too.
    return isinstance(number, Boolean) and not isinstance(number, sympy.Symbol)


def _as_double(builder: Builder, number: sympy.Basic) -> Array:
    """Computes at run time what Python would have computed with floats."""
    if number.is_Number:
        return Array.full(builder, float(number), torch.float64)
    if number in builder.scalars:
        return Array.of(builder, builder.scalars[number])
    kind = type(number).__name__
    if kind == "ToFloat" or kind in _UNARY or (kind in _FOLDS and not is_integral(number)):
        parts = [_as_double(builder, part) for part in _in_stable_order(builder, number)]
        if kind in _FOLDS:
            return functools.reduce(lambda a, b: a.apply(_FOLDS[kind], b), parts)
        return parts[0].apply(_UNARY[kind]) if kind in _UNARY else parts[0]
    if kind in ("FloatFloorDiv", "FloatMod"):
        a, b = (_as_double(builder, part) for part in number.args)
        rest = a.apply("fmod", b)
        wraps = rest.ne(0) & (rest < 0).ne(b < 0)
        if kind == "FloatMod":
            return wraps.select(rest + b, rest.apply("copysign", b))
        return ((a - rest) / b - wraps.cast(torch.float64)).apply("round")
    if number.is_integer:
        return Array.full(builder, number, torch.float64)
    raise Unsupported(f"cannot compute the number {number}", "compute it with tensor operators")


def _in_stable_order(builder: Builder, number: sympy.Basic) -> Sequence[sympy.Basic]:
    """sympy orders commutative operands by their symbols' names, which must not reach the graph."""
    if type(number).__name__ not in ("Add", "Mul", "Min", "Max"):
        return list(number.args)
    symbols = [*builder.ranges.limits, *builder.scalars]
    neutral = {
        symbol: sympy.Symbol(f"s{i}", **symbol.assumptions0) for i, symbol in enumerate(symbols)
    }
    return sorted(number.args, key=lambda part: str(part.xreplace(neutral)))


def scalar_dtype(number: Operand) -> torch.dtype:
    if isinstance(number, bool) or _is_condition(number):
        return torch.bool
    if isinstance(number, int) or (isinstance(number, sympy.Expr) and number.is_integer):
        return torch.int64
    return torch.get_default_dtype()


def common_dtype(*operands: Operand) -> torch.dtype:
    """As `torch.result_type`: scalars count only if they are of a higher category."""
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    tiers = (
        [array.dtype for array in arrays if array.rank],
        [array.dtype for array in arrays if not array.rank],
        [scalar_dtype(operand) for operand in operands if not isinstance(operand, Array)],
    )
    return max((functools.reduce(promoted, tier) for tier in tiers if tier), key=category)
