"""PyTorch's functions that split a tensor into a symbolic number of parts, or join such parts."""

import functools
from collections.abc import Callable
from typing import Any

import sympy
import torch

from ...base.context import active
from ...lowering.computed import ComputingBuilder
from ...sizes.arithmetic import Size, ceil_div
from ...sizes.oracle import SizeOracle
from ...tracer.aliasing import axis_of
from ...tracer.memory import Memory
from ..state import ControlState
from . import columns
from .counters import is_float, is_int
from .driver import collected
from .lists import Pieces, Run, Spliced, has_runs
from .plans import MOST_UNROLLED
from .series import Range, Series, as_size, parts

Tensor = torch.Tensor

_NO_TYPE = "torch.tensor was given an empty list, whose result would have another type or shape"


def _as_tuple(series: Series) -> Any:
    if not isinstance(series.count, int):
        return (Run(series),)
    if series.count <= MOST_UNROLLED:
        return NotImplemented
    items = tuple(series)
    active(ControlState).parts[id(items)] = Spliced((Run(series),), whole=items)
    return items


def _size(tensor: Tensor, dim: int) -> Size:
    shape = active(Memory).view_of(tensor).shape
    return shape[axis_of(dim, len(shape))]


def _unbind(input: Tensor, dim: int = 0) -> Any:
    if not input.dim():
        return NotImplemented
    return _as_tuple(parts(_size(input, dim), lambda i: input.select(dim, i)))


def _split(tensor: Tensor, split_size: Any = None, dim: int = 0, **others: Any) -> Any:
    memory = active(Memory)
    if not isinstance(split_size, int | torch.SymInt) or not tensor.dim():
        return NotImplemented
    total, size = _size(tensor, dim), as_size(split_size)
    if not (memory.builder.holds(total > 0) and memory.builder.holds(size > 0)):
        return NotImplemented
    count = ceil_div(total, size)
    if not isinstance(count, int) and memory.sizes.domain.values(count, MOST_UNROLLED):
        return NotImplemented

    def part(position: Any) -> Tensor:
        start = as_size(position) * size
        ends = (start, memory.builder.min(size, total - start))
        return tensor.narrow(dim, *map(memory.sizes.number, ends))

    return _as_tuple(parts(count, part))


def _chunk(input: Tensor, chunks: Any, dim: int = 0) -> Any:
    if not input.dim():
        return NotImplemented
    total, count = _size(input, dim), as_size(chunks)
    memory = active(Memory)
    if memory.builder.proves(sympy.Eq(total, count)):
        return _split(input, 1, dim)
    if isinstance(count, int) or not (total / count).is_integer:
        return NotImplemented
    return _split(input, memory.sizes.number(total / count), dim)


def _stacked(run: Run, axis_for: Callable[[int], int]) -> list[Any]:
    """The run's items as tensors, or as pairs of a stack of them and its axis."""
    if active(ComputingBuilder).proves(run.series.count <= 0):
        return []
    if run.pieces is not None:
        return [_evenly(run.pieces, axis_for(run.pieces.joined.dim()))]
    if run.block is None:
        items = collected(run.series, lambda item: [item])
        return [
            part for x in items for part in (_stacked(x, axis_for) if isinstance(x, Run) else [x])
        ]
    if not isinstance(run.block.template, Tensor):
        raise TypeError(f"expected tensors, but got a {type(run.block.template).__name__}")
    rank = run.block.template.dim()
    axis, own = axis_for(rank), min(run.block.axis, rank)
    if axis != own:
        run.block.prefer(axis)
    return [(run.block.columns[0].movedim(own, axis), axis)]


def _evenly(pieces: Pieces, axis: int) -> tuple[Tensor, int]:
    """A stack of tensors whose lengths must turn out to be equal."""
    count, length = (
        pieces.lengths.shape[0],
        pieces.joined.shape[0] // torch.sym_max(pieces.lengths.shape[0], 1),
    )
    torch._assert_async(pieces.lengths.eq(length).all(), "the tensors of a list differ in size")
    stack = pieces.joined.unflatten(0, (count, length)).movedim(1, pieces.axis + 1)
    return stack.movedim(0, axis), axis


def _joiner(adds_axis: bool) -> Callable[..., Any]:
    def join(tensors: Any, dim: int = 0, **options: Any) -> Any:
        if not has_runs(tensors):
            return NotImplemented
        dim = options.pop("axis", dim)
        message = "expected a non-empty list of tensors"
        if not active(SizeOracle).expect(Spliced(tensors).count > 0, message):
            raise RuntimeError(message)
        pieces = []
        for item in tensors:
            is_run = isinstance(item, Run)
            if is_run and item.pieces and not adds_axis:
                joined, axis = item.pieces.joined, item.pieces.axis
                item, is_run = (
                    (joined.movedim(0, axis), False)
                    if axis_of(dim, joined.dim()) == axis
                    else (item, True)
                )
            for piece in (
                _stacked(item, lambda r: axis_of(dim, r + adds_axis)) if is_run else [item]
            ):
                if isinstance(piece, tuple):
                    stack, axis = piece
                    pieces.append(stack if adds_axis else stack.flatten(axis, axis + 1))
                else:
                    pieces.append(piece.unsqueeze(dim) if adds_axis else piece)
        joined = torch.cat(pieces, dim, **options)
        return joined if options else joined.clone(memory_format=torch.contiguous_format)

    return join


def as_tensor(items: Any, dtype: torch.dtype | None) -> Any:
    """`torch.tensor` of a range or a list whose length is symbolic."""
    series = Spliced(items).series() if has_runs(items) else items
    if isinstance(series, Range):
        start, step, count = map(
            active(SizeOracle).number, (series.start, series.step, series.count)
        )
        return (torch.arange(count) * step + start).to(dtype or torch.int64)
    sizes = active(SizeOracle)
    is_vector = has_runs(items) and all(_is_scalar(columns.template_of(item)) for item in items)
    if is_vector and dtype is None:
        dtype = functools.reduce(
            torch.promote_types, map(_type_of, map(columns.template_of, items))
        )
        if dtype != torch.get_default_dtype() and not sizes.expect(series.count > 0, _NO_TYPE):
            return torch.empty(0)
    if is_vector:
        pieces = (x.block.columns[0] if isinstance(x, Run) and x.block else x for x in items)
        return torch.cat([torch.as_tensor(x, dtype=dtype).reshape(-1) for x in pieces])
    if not sizes.expect(series.count > 0, _NO_TYPE):
        return torch.empty(0, dtype=dtype)
    rows = collected(series, lambda item: [torch.tensor(item, dtype=dtype)])
    return torch.stack(rows)


def _is_scalar(item: Any) -> bool:
    return item.dim() == 0 if isinstance(item, Tensor) else is_int(item) or is_float(item)


def _type_of(scalar: Any) -> torch.dtype:
    if isinstance(scalar, Tensor):
        return scalar.dtype
    return torch.int64 if is_int(scalar) else torch.get_default_dtype()


def _vstack(tensors: Any) -> Any:
    return _by_rank(tensors, lambda rank: _joiner(rank == 1)(tensors, 0) if rank else None)


def _hstack(tensors: Any) -> Any:
    return _by_rank(tensors, lambda rank: _joiner(rank == 0)(tensors, int(rank > 1)))


def _pad_sequence(
    sequences: Any, batch_first: bool = False, padding_value: float = 0, padding_side: str = "right"
) -> Any:
    if not has_runs(sequences) or len(sequences) != 1:
        return NotImplemented
    (run,) = sequences
    if run.pieces is None or run.pieces.axis != 0:
        # The items have one length, so none needs padding.
        return _joiner(adds_axis=True)(sequences, int(not batch_first))
    message = "received an empty list of sequences"
    if not active(SizeOracle).expect(run.series.count > 0, message):
        raise RuntimeError(message)
    rows = _padded(run.pieces, padding_value, padding_side == "left")
    return rows if batch_first else rows.transpose(0, 1).contiguous()


def _padded(pieces: Pieces, value: float, is_on_left: bool) -> Tensor:
    """A row for each piece, gathered from them all and from one more element, the padding."""
    joined, lengths = pieces.joined, pieces.lengths.unsqueeze(1)
    longest = lengths.max()
    places = torch.arange(longest.item()) - (longest - lengths if is_on_left else 0)
    is_inside = (places >= 0) & (places < lengths)
    indices = torch.where(is_inside, lengths.cumsum(0) - lengths + places + 1, 0)
    return torch.cat([joined.new_full((1, *joined.shape[1:]), value), joined])[indices]


def _by_rank(tensors: Any, join: Callable[[int], Any]) -> Any:
    joined = join(Spliced(tensors)[0].dim()) if has_runs(tensors) else None
    return NotImplemented if joined is None else joined


# Each takes the function's arguments, and may return NotImplemented.
RULES: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((torch.unbind, Tensor.unbind), _unbind),
    **dict.fromkeys((torch.split, Tensor.split), _split),
    **dict.fromkeys((torch.chunk, Tensor.chunk), _chunk),
    **dict.fromkeys((torch.cat, torch.concat, torch.concatenate), _joiner(adds_axis=False)),
    torch.stack: _joiner(adds_axis=True),
    torch._C._nn.pad_sequence: _pad_sequence,
    torch.vstack: _vstack,
    torch.hstack: _hstack,
}
