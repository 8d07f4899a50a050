"""Turns functional ATen operators into the IR's primitives."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..base.errors import Unsupported
from ..ir.builder import Builder
from ..ir.nodes import Type
from . import (  # noqa: F401  Each module registers its lowerings.
    activations,
    arithmetic,
    attention,
    convolution,
    creation,
    fourier,
    fused_layers,
    indexing,
    losses,
    movement,
    normalization,
    ordering,
    pooling,
    products,
    quantization,
    randomness,
    recurrent,
    reductions,
    rejection_sampling,
    resampling,
    scattering,
    selection,
    special_functions,
    spectrograms,
    subgradients,
    views,
)
from .array import Array
from .decompositions import decomposition_for as decomposition_for
from .gradients import needs_gradient
from .registry import LOWERINGS, Call, Op, bind


def has_lowering(op: Op) -> bool:
    return op.name() in LOWERINGS


def infers_types(op: Op) -> bool:
    """Whether `lower` may be given no `out`, which spares the guards that fake tensors add."""
    return has_lowering(op) and LOWERINGS[op.name()].infers_types


def lower(
    builder: Builder, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any], out: Any
) -> Any:
    """Emits `op` and returns its Values, nested as its results are.

    Tensors in the arguments are Values, and symbolic numbers are sympy expressions. `out` holds the
    results' Types, nested in the same way; it may be None if `infers_types(op)`.
    """
    if not has_lowering(op):
        raise Unsupported(f"{op} is not supported")
    entry, arguments = LOWERINGS[op.name()], bind(builder, op, args, kwargs)
    if out is None and entry.result:
        call = Call(builder, op._opname, Type(entry.result(arguments), ()))
        return _lowered(op, call, arguments).cast(call.dtype).value()
    return _as_values(op, _lowered(op, Call(builder, op._opname, out), arguments), out)


def _lowered(op: Op, call: Call, arguments: list[Any]) -> Any:
    result = LOWERINGS[op.name()].lowering(call, *arguments)
    rule = subgradients.RULES.get(op.name())
    if rule is None or not any(isinstance(x, Array) and needs_gradient(x) for x in arguments):
        return result
    return rule(call, result, *arguments)


def _as_values(op: Op, result: Any, out: Any) -> Any:
    if result is None:
        return None
    if not isinstance(result, Array):
        if out is None:
            return tuple(_as_values(op, item, None) for item in result)
        # An operator may leave results undefined, and may have a spare, empty one at the end.
        items = [
            *result,
            *(Array.full(result[0].builder, 0, t.dtype, t.shape) for t in out[len(result) :]),
        ]
        return type(out)(t and _as_values(op, item, t) for item, t in zip(items, out, strict=True))
    if isinstance(out, Type):
        literals = [
            pair
            for pair in zip(result.shape, out.shape, strict=False)
            if all(isinstance(size, int) for size in pair)
        ]
        if result.rank != len(out.shape) or any(a != b for a, b in literals):
            raise Unsupported(f"{op} is not supported for arguments of these shapes")
        result = result.cast(out.dtype)
    return result.value()
