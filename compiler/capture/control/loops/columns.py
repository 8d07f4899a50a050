"""A list's items, which are all alike, as one tensor for each tensor or number of an item."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ...base.errors import refuse
from ...base.structure import children, leaves, rebuilt
from ...heap.referrers import own_attributes
from ...heap.snapshots import has_same_extras, same_value
from ...ir.nodes import Type, Value
from ...lowering.array import Array, concat
from ...sizes.arithmetic import Size
from ...tracer.layout import Layout, dense_strides
from ...tracer.memory import Memory
from .counters import is_float, is_int
from .lists import Block, Run, length_of
from .series import Series


def _is_number(item: Any) -> bool:
    return is_int(item) or is_float(item)


def _is_column(item: Any) -> bool:
    return torch.is_tensor(item) or _is_number(item)


def template_of(item: Any) -> Any:
    return item.block.template if isinstance(item, Run) and item.block else item


def tensors_of(item: Any) -> list[torch.Tensor]:
    """The item's tensors, and its numbers as tensors. Of a run, its columns."""
    if isinstance(item, Run) and item.block:
        return item.block.columns
    return [
        torch.full((), leaf, dtype=_number_type(leaf)) if _is_number(leaf) else leaf
        for leaf in filter(_is_column, leaves(item))
    ]


def held_by(item: Any) -> list[torch.Tensor]:
    """Those of `tensors_of` that exist already."""
    if isinstance(item, Run) and item.pieces:
        return [item.pieces.joined]
    is_run = isinstance(item, Run) and item.block
    return tensors_of(item) if is_run else list(filter(torch.is_tensor, leaves(item)))


def _number_type(number: Any) -> torch.dtype:
    return torch.int64 if is_int(number) else torch.float64


def types_of(memory: Memory, item: Any) -> list[Type]:
    return [
        Type(_number_type(leaf), ()) if _is_number(leaf) else memory.view_of(leaf).type
        for leaf in filter(_is_column, leaves(item))
    ]


def fits(memory: Memory, item: Any, template: Any) -> bool:
    if isinstance(template, torch.Tensor):
        if torch.is_tensor(item) and own_attributes(item):
            return False
        types = [memory.view_of(t).type for t in (template, item) if torch.is_tensor(t)]
        return len(types) == 2 and memory.same_type(*types)
    if _is_number(template):
        return _is_number(item) and is_int(item) == is_int(template)
    parts, others = children(template), children(item)
    if parts is None or others is None:
        return not isinstance(item, Run) and same_value(item, template)
    if not has_same_extras(item, template):
        return False
    if type(item) is not type(template) or [k for k, _ in parts] != [k for k, _ in others]:
        return False
    return all(fits(memory, b, a) for (_, a), (_, b) in zip(parts, others, strict=True))


def rows_of(memory: Memory, item: Any, types: Sequence[Type], axis: int = 0) -> list[Array]:
    """An item or a run, as a part of each column. The items lie along `axis`, or the last."""
    block, rows = item.block if isinstance(item, Run) else None, []
    for tensor, each in zip(tensors_of(item), types, strict=True):
        part, along = Array.of(memory.builder, memory.value_of(tensor)), min(axis, len(each.shape))
        part = part.move(min(block.axis, part.rank - 1), along) if block else part.unsqueeze(along)
        rows.append(part.reshape((*each.shape[:along], length_of([item]), *each.shape[along:])))
    return rows


def stacked(memory: Memory, items: Sequence[Any], types: Sequence[Type]) -> list[Array]:
    """The columns, with the items along their first axes."""
    rows = [rows_of(memory, item, types) for item in items]
    empty = [Array.full(memory.builder, 0, each.dtype, (0, *each.shape)) for each in types]
    return [concat([none, *(row[i] for row in rows)], 0) for i, none in enumerate(empty)]


def column(memory: Memory, value: Value) -> torch.Tensor:
    view = memory.fresh(value, Layout(dense_strides(value.shape), certain=False))
    view.storage.before_write = lambda: refuse(
        "this line changes in place an item of a list that a loop or a branch made",
        "clone() it first",
    )
    return memory.tensor(view)


def rows_as_items(memory: Memory, tensor: torch.Tensor, template: Any) -> list[Any]:
    """The rows of a tensor, as a list's items. They become numbers if the template is one."""
    count = memory.view_of(tensor).shape[0]
    run = run_of(memory, template, [tensor], count)
    return list(run.series) if isinstance(count, int) else [run]


def run_of(
    memory: Memory,
    template: Any,
    wholes: list[torch.Tensor],
    count: Size,
    axis: int = 0,
    prefer: Callable[[int], None] = lambda axis: None,
) -> Run:
    """The first `count` items of the columns."""
    axes, number = [min(axis, whole.dim() - 1) for whole in wholes], memory.sizes.number

    def item(position: Size) -> Any:
        rows: list[Any] = [t.select(a, number(position)) for t, a in zip(wholes, axes, strict=True)]
        kinds = filter(_is_column, leaves(template))
        rows = [
            row.item() if _is_number(kind) else row for row, kind in zip(rows, kinds, strict=True)
        ]
        return rebuilt(template, lambda _, x: rows.pop(0) if _is_column(x) else x, ("",))

    columns = [t.narrow(a, 0, number(count)) for t, a in zip(wholes, axes, strict=True)]
    return Run(Series(count, item), Block(template, columns, axis, prefer))
