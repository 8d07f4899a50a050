"""Turns functional ATen operators into the IR's primitives."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
import torch

from ..ir import Builder, Type, Value
from ..ir import Unsupported as Unsupported
from ..ir_sizes import plain
from .registry import LOWERINGS, Op, aten, bind

# Composites to catch before PyTorch splits them, with the Python functions that reach each.
# All of them infer their types.
WHOLE_FUNCTIONS: dict[Op, tuple[Callable[..., Any], ...]] = {
    aten.linear.default: (torch.nn.functional.linear,),
    aten.matmul.default: (torch.matmul, torch.Tensor.matmul, torch.Tensor.__matmul__),
    aten.scaled_dot_product_attention.default: (torch.nn.functional.scaled_dot_product_attention,),
}


def has_lowering(op: Op) -> bool:
    return op.name() in LOWERINGS


def infers_types(op: Op) -> bool:
    """Whether `lower` may be given no `out`, which spares the guards that fake tensors add."""
    return has_lowering(op) and LOWERINGS[op.name()].infers_types


def decomposition_for(op: Op) -> Callable[..., Any] | None:
    """A function on tensors that computes `op` from other operators, or returns NotImplemented."""
    return None


def lower(
    builder: Builder, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any], out: Any
) -> Any:
    """Emits `op` and returns its Values, nested as its results are.

    Tensors in the arguments are Values, and symbolic numbers are sympy expressions. `out` holds the
    results' Types, nested in the same way; it may be None if `infers_types(op)`.
    """
    raise Unsupported(f"{op} is not supported")
