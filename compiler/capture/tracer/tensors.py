"""The tensors that a model sees while it is traced: views of storages that hold IR values."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ..base.callers import is_called_by_model, is_models
from ..base.context import active, current, is_tracing
from ..base.errors import refuse
from ..base.source_lines import Position
from ..base.structure import flat
from ..base.tensor_kinds import is_wrapper
from ..base.text_flow import is_only_reported
from ..ir.nodes import Region, Shape, Type, Value
from ..lowering.registry import Op
from ..model.weights import Stored
from ..sizes.oracle import SizeOracle, refuse_stale, refuse_unknown_value
from .assumptions import Assumptions
from .layout import Layout

_CPU = torch.device("cpu")


def next_serial() -> int:
    """Storages made later have greater serials."""
    return next(current().serials)


@dataclass(frozen=True)
class MayAlias:
    """Why two storages that the tracer keeps apart may be one in eager.

    `is_shared` splits the domain until that has one answer. Without it, none can be had.
    """

    reason: str
    position: Position | None
    is_shared: Callable[[], bool] | None = None


@dataclass(eq=False)
class Storage:
    value: Value
    stored: Stored | None = None
    is_input: bool = False
    serial: int = field(default_factory=next_serial)
    aliases: list[tuple[Storage, MayAlias]] = field(default_factory=list)
    # What a loop carries, or a branch returns, may be any of its `sources`; `choices` go back.
    sources: list[tuple[Storage, MayAlias]] = field(default_factory=list)
    choices: list[tuple[Storage, MayAlias]] = field(default_factory=list)
    # The ways in which other writes may have changed this storage too, each with the time.
    clobbers: dict[MayAlias, int] = field(default_factory=dict)
    # Runs before each write, and may stop the trace.
    before_write: Callable[[], None] | None = None


@dataclass(frozen=True)
class Step:
    """A view operator, with its arguments after the first."""

    op: Op
    args: tuple[Any, ...]
    result: Type


@dataclass(eq=False)
class View:
    storage: Storage
    steps: tuple[Step, ...]
    type: Type
    layout: Layout
    parent: View | None = None
    # The storage's value when this was last read, what was read, and in which region.
    cache: tuple[Value, Value, Region] | None = None
    # Whether this vector has rank 0 in eager if its length is 1. See adapters/squeezing.py.
    may_be_scalar: bool = False

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def is_expanded(self) -> bool:
        """Whether some of its elements may share their memory."""
        pairs = zip(self.shape, self.layout.strides, strict=True)
        return all(size != 0 for size in self.shape) and any(
            step == 0 and size != 1 for size, step in pairs
        )

    @property
    def root(self) -> View:
        view = self
        while view.parent is not None:
            view = view.parent
        return view


def refuse_expanded() -> None:
    refuse("this line writes to what may be an expanded tensor", "clone() that where it is made")


class Traced(torch.Tensor):
    """A CPU tensor with symbolic sizes and no data."""

    traced_view: View
    traced_sizes: SizeOracle

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, *call: Any, **options: Any) -> Any:
        # The tracer has handed the call to a subclass, which may be asked after this class.
        if is_tracing() and any(map(is_wrapper, flat((call, options)))):
            return NotImplemented
        refuse_stale("tensor")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return torch.Tensor if is_models(sys._getframe(1)) else Traced

    def __hash__(self) -> int:
        if is_tracing() and is_called_by_model():
            active(Assumptions).note_identity(self)
        return id(self)

    def __iter__(self) -> Iterator[torch.Tensor]:
        """Code that is not rewritten must get every row, which needs their number."""
        if not self.dim():
            raise TypeError("iteration over a 0-d tensor")
        return iter([self.select(0, row) for row in range(len(self))])

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        if not is_only_reported():
            refuse_unknown_value()
        self.traced_sizes.has_spelled = True
        return f"tensor(..., size={self.traced_view.shape}, dtype={self.traced_view.type.dtype})"

    def __format__(self, format_spec: str) -> str:
        return repr(self)


def wrap(view: View, sizes: SizeOracle) -> Traced:
    tensor: Traced = torch.Tensor._make_wrapper_subclass(
        Traced,
        [sizes.number(size) for size in view.shape],
        [sizes.number(stride) for stride in view.layout.strides],
        dtype=view.type.dtype,
        device=_CPU,
        storage_size=0,
    )
    tensor.traced_view = view
    tensor.traced_sizes = sizes
    return tensor
