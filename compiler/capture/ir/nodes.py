"""The IR of docs/ir.md as Python objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import sympy
import torch

from ..base.errors import Unsupported
from ..sizes.arithmetic import Size, plain
from .libtorch_uses import Use
from .operators import OPERATORS, Trait
from .origins import Origin

DTYPE_NAMES = {
    torch.float32: "f32",
    torch.float64: "f64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.bool: "bool",
}
# Capture's own. The text has a last axis of two floats in their place.
COMPLEX_TYPES = (torch.complex64, torch.complex128)
MAX_RANK = 16

type Shape = tuple[Size, ...]
# A symbol that depends on tensor values, and its inclusive range.
type LateSize = tuple[sympy.Symbol, int, int]


@dataclass(frozen=True, init=False)
class Type:
    dtype: torch.dtype
    shape: Shape

    def __init__(self, dtype: torch.dtype, shape: Sequence[Size]) -> None:
        if dtype not in DTYPE_NAMES and dtype not in COMPLEX_TYPES:
            raise Unsupported(
                f"tensors of {dtype} are not supported",
                f"use one of {' '.join(DTYPE_NAMES.values())}",
            )
        if len(shape) > MAX_RANK:
            raise Unsupported(f"a tensor needs more than {MAX_RANK} axes", "merge some of them")
        object.__setattr__(self, "dtype", dtype)
        object.__setattr__(self, "shape", tuple(map(plain, shape)))


@dataclass(eq=False, slots=True)
class Value:
    """A node's result, or a region's parameter if `node` is None."""

    type: Type
    node: Node | None = field(default=None, repr=False)

    @property
    def dtype(self) -> torch.dtype:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.type.shape)


@dataclass(eq=False, slots=True)
class Node:
    op: str
    operands: tuple[Value, ...] = ()
    sizes: tuple[Size, ...] = ()
    text: str | None = None
    regions: tuple[Region, ...] = ()
    results: tuple[Value, ...] = ()
    # The builder's `origin` when the node was made. It is never printed.
    origin: Origin | None = None
    # The symbols that its results' sizes define, and why it needs LibTorch.
    late: tuple[LateSize, ...] = ()
    use: Use | None = None

    def has(self, traits: Trait) -> bool:
        """Whether its operator has any of them."""
        return bool(OPERATORS[self.op] & traits)


@dataclass(eq=False)
class Region:
    parameters: list[Value] = field(default_factory=list)
    symbols: list[sympy.Symbol] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class Function:
    """`ranges` holds the inclusive range of each of the body's symbols."""

    body: Region
    ranges: list[tuple[int, int]] = field(default_factory=list)


@dataclass(eq=False)
class Module:
    weights: list[Type] = field(default_factory=list)
    states: list[Type] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
