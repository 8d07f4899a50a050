"""How a list whose length depends on values is held in tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ...ir.nodes import Shape, Type
from ...lowering.array import Array, concat
from ...lowering.shapes import replaced
from ...sizes.arithmetic import Size
from ...tracer.memory import Memory
from . import columns
from .lists import Pieces, Run
from .plans import Mismatch
from .series import Series


@dataclass(frozen=True)
class Alike:
    """Items of one type: a column for each tensor or number of the template."""

    memory: Memory
    template: Any
    types: list[Type]

    def fits(self, item: Any) -> bool:
        return columns.fits(self.memory, columns.template_of(item), self.template)

    def stacked(self, items: Sequence[Any]) -> list[Array]:
        return columns.stacked(self.memory, items, self.types)

    def run(self, wholes: list[torch.Tensor]) -> Run:
        count = self.memory.view_of(wholes[0]).shape[0]
        return columns.run_of(self.memory, self.template, wholes, count)


@dataclass(frozen=True)
class Ragged:
    """Tensors that differ along one axis: a column of them joined, and one of their lengths."""

    memory: Memory
    axis: int
    # That of one slice across the axis.
    across: Type

    def fits(self, item: Any) -> bool:
        found = _outline(self.memory, item)
        if found is None or len(found[1]) != len(self.across.shape) + 1:
            return False
        rest = replaced(found[1], self.axis)
        return None not in rest and self.memory.same_type(Type(found[0], rest), self.across)

    def _columns(self, item: Any) -> list[Array]:
        def read(tensor: torch.Tensor) -> Array:
            return Array.of(self.memory.builder, self.memory.value_of(tensor))

        if isinstance(item, Run) and item.pieces:
            joined, lengths = read(item.pieces.joined), read(item.pieces.lengths)
        else:
            types = columns.types_of(self.memory, columns.template_of(item))
            (rows,) = columns.rows_of(self.memory, item, types)
            joined = rows.move(self.axis + 1, 1).flatten(0, 2)
            lengths = Array.full(
                rows.builder, rows.shape[self.axis + 1], torch.int64, rows.shape[:1]
            )
        return [joined.reshape((joined.shape[0], *self.across.shape)), lengths]

    def stacked(self, items: Sequence[Any]) -> list[Array]:
        builder, across = self.memory.builder, self.across
        none = (
            Array.full(builder, 0, across.dtype, (0, *across.shape)),
            Array.full(builder, 0, torch.int64, (0,)),
        )
        return [concat(parts, 0) for parts in zip(none, *map(self._columns, items), strict=True)]

    def run(self, wholes: list[torch.Tensor]) -> Run:
        joined, lengths = wholes

        def item(position: Size) -> torch.Tensor:
            place = self.memory.sizes.number(position)
            start = lengths.narrow(0, 0, place).sum().item()
            return joined.narrow(0, start, lengths.select(0, place).item()).movedim(0, self.axis)  # type: ignore[arg-type]

        count = self.memory.view_of(lengths).shape[0]
        return Run(Series(count, item), pieces=Pieces(joined, lengths, self.axis))


type Form = Alike | Ragged


def _outline(memory: Memory, item: Any) -> tuple[torch.dtype, Shape] | None:
    """The type and sizes of a tensor, or of a run's tensors with None where they differ."""
    if isinstance(item, Run) and item.pieces:
        dtype, (_, *sizes) = item.pieces.joined.dtype, memory.view_of(item.pieces.joined).shape
        sizes.insert(item.pieces.axis, None)  # type: ignore[arg-type]
        return dtype, tuple(sizes)
    template = columns.template_of(item)
    return (template.dtype, memory.view_of(template).shape) if torch.is_tensor(template) else None


def form_of(
    memory: Memory, name: str, items: Sequence[Any], is_varying: Callable[[Size], bool]
) -> Form:
    """The simplest that holds them all. It names no size that `is_varying`."""
    template = columns.template_of(items[0])
    types = columns.types_of(memory, template)
    forms: list[Form] = []
    if types and not any(is_varying(size) for each in types for size in each.shape):
        forms.append(Alike(memory, template, types))
    if (outline := _outline(memory, items[0])) is not None:
        for axis in range(len(outline[1])):
            rest = replaced(outline[1], axis)
            if None not in rest and not any(map(is_varying, rest)):
                forms.append(Ragged(memory, axis, Type(outline[0], rest)))
    for form in forms:
        if all(map(form.fits, items)):
            return form
    raise Mismatch(
        f"the length of {name} depends on tensor values, so items must be appended and alike",
        "only append, and items of one type and shape or tensors that differ along one dimension",
    )
