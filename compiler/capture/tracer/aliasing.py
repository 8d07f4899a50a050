"""ATen's aliasing operators, reduced to a few steps whose strides are known."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch

from ..base.context import active
from ..base.errors import refuse
from ..base.rule_tables import Rules
from ..base.source_lines import user_position
from ..ir.nodes import Shape, Type
from ..lowering import views
from ..lowering.gradients import varies
from ..lowering.registry import Op, aten
from ..sizes.arithmetic import Size, ceil_div, floor_div, modulo, plain, product
from .data_dependent_shapes import ValueSizes
from .layout import (
    Judge,
    Layout,
    dense_strides,
    equal,
    format_order,
    is_dense,
    only_splits,
    view_strides,
)
from .memory import Memory
from .tensors import MayAlias, Step, View

# Each takes the memory and the schema's arguments, with views for tensors, and returns views.
VIEW_RULES = Rules()
_rule = VIEW_RULES.of_operators


def axis_of(dim: Any, rank: int) -> int:
    if not -max(rank, 1) <= dim < max(rank, 1):
        raise IndexError(f"a tensor of rank {rank} has no dimension {dim}")
    return int(dim) % max(rank, 1)


def _step(
    memory: Memory, x: View, op: Op, args: tuple[Any, ...], strides: Callable[[Shape], Any]
) -> View:
    value = memory.read_view(op, memory.read(x), args)
    layout = Layout(tuple(map(plain, strides(value.shape))), x.layout.certain)
    return memory.derive(x, Step(op, args, value.type), layout, value)


def detached_alias(memory: Memory, x: View) -> View:
    if not memory.builder.is_differentiated or not x.type.dtype.is_floating_point:
        return x
    return _step(memory, x, aten.detach.default, (), lambda _: x.layout.strides)


@_rule("detach detach_")
def detach(memory: Memory, x: View) -> View:
    storage, builder = x.storage, memory.builder
    is_temporary = storage.stored is None and not storage.is_input
    if not (builder.is_differentiated and is_temporary) or varies(builder, storage.value):
        return detached_alias(memory, x)
    # As with `Variable(torch.zeros(...))`, it may go on to have a history of its own.
    copy = memory.fresh(memory.read(x), x.layout)
    reason = "this line makes a tensor that shares its memory, but not its gradient"
    memory.relate(storage, copy.storage, MayAlias(reason, user_position()))
    return copy


@_rule("alias lift positive resolve_conj resolve_neg")
def alias(memory: Memory, x: View) -> View:
    return x


@_rule("permute")
def permute(memory: Memory, x: View, dims: Sequence[int]) -> View:
    axes = [axis_of(dim, len(x.shape)) for dim in dims]
    if sorted(axes) != list(range(len(x.shape))):
        raise RuntimeError(f"{list(dims)} is no permutation of {len(x.shape)} dimensions")
    strides = [x.layout.strides[axis] for axis in axes]
    return _step(memory, x, aten.permute.default, (axes,), lambda _: strides)


@_rule("transpose.int")
def transpose(memory: Memory, x: View, first: int, second: int) -> View:
    a, b = axis_of(first, len(x.shape)), axis_of(second, len(x.shape))
    return permute(memory, x, [{a: b, b: a}.get(axis, axis) for axis in range(len(x.shape))])


@_rule("t")
def _t(memory: Memory, x: View) -> View:
    if len(x.shape) > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, not {len(x.shape)}")
    return transpose(memory, x, 0, -1)


@_rule("unsqueeze")
def unsqueeze(memory: Memory, x: View, dim: int) -> View:
    axis, strides = axis_of(dim, len(x.shape) + 1), list(x.layout.strides)
    strides.insert(axis, strides[axis] * x.shape[axis] if axis < len(strides) else 1)
    shape = [*x.shape[:axis], 1, *x.shape[axis:]]
    return _step(memory, x, aten.view.default, (shape,), lambda _: strides)


@_rule("squeeze squeeze.dim squeeze.dims")
def squeeze(memory: Memory, x: View, dims: int | Sequence[int] | None = None) -> View:
    rank = len(x.shape)
    listed = range(rank) if dims is None else [dims] if isinstance(dims, int) else dims
    asked = {axis_of(dim, rank) for dim in listed}
    kept = [
        a for a in range(rank) if not (a in asked and equal(x.shape[a], 1, memory.builder.holds))
    ]
    strides = [x.layout.strides[axis] for axis in kept]
    return _step(memory, x, aten.view.default, ([x.shape[a] for a in kept],), lambda _: strides)


@_rule("expand")
def expand(memory: Memory, x: View, sizes: Sequence[Size], implicit: bool = False) -> View:
    def strides(shape: Shape) -> list[Size]:
        added = len(shape) - len(x.shape)
        axes = zip(x.shape, shape[added:], x.layout.strides, strict=True)
        return [0] * added + [0 if old == 1 and new != 1 else step for old, new, step in axes]

    return _step(memory, x, aten.expand.default, (list(sizes),), strides)


@_rule("select.int")
def select(memory: Memory, x: View, dim: int, index: Size) -> View:
    if not x.shape:
        raise IndexError("a tensor of rank 0 cannot be indexed")
    axis = axis_of(dim, len(x.shape))
    size = x.shape[axis]
    is_checked_later = memory.builder.is_computed(index)
    holds = memory.builder.holds
    if not is_checked_later and not (holds(index < size) and holds(index >= -size)):
        raise IndexError(f"index {index} is out of bounds for dimension {axis} with size {size}")
    strides = x.layout.strides[:axis] + x.layout.strides[axis + 1 :]
    return _step(memory, x, aten.select.int, (axis, index), lambda _: strides)


def select_by_value(memory: Memory, x: View, axis: int, index: View) -> View:
    """`x[..., index]` for an integer tensor of rank 0, which eager treats as an int."""
    result = Type(x.type.dtype, x.shape[:axis] + x.shape[axis + 1 :])
    step = Step(aten.index.Tensor, ([None] * axis + [memory.read(index)],), result)
    strides = x.layout.strides[:axis] + x.layout.strides[axis + 1 :]
    return memory.derive(x, step, Layout(strides, x.layout.certain))


@_rule("slice.Tensor")
def slice_of(memory: Memory, x: View, dim: int, start: Size, end: Size, step: Size = 1) -> View:
    if not x.shape:
        raise IndexError("a tensor of rank 0 cannot be sliced")
    if not memory.builder.holds(step > 0):
        raise ValueError("step must be greater than zero")
    axis = axis_of(dim, len(x.shape))
    if start in (None, 0) and end is None and step == 1:
        return x
    if memory.builder.is_computed(start) and end is not None:
        count = plain(sympy.expand(end - start))
        if not memory.builder.is_computed(count) and memory.builder.holds(count >= 0):
            message = "a slice that starts at a tensor's value reaches outside its tensor"
            start = memory.checked(start, x.shape[axis] - count, message)
            end = start + count
    if any(map(active(ValueSizes).applies_to, (start, end))) and start not in memory.checked_ranges:
        start, end = _sized_ends(memory, x.shape[axis], start, end)
    strides = [stride * (step if a == axis else 1) for a, stride in enumerate(x.layout.strides)]
    return _step(memory, x, aten.slice.Tensor, (axis, start, end, step), lambda _: strides)


def _sized_ends(memory: Memory, size: Size, start: Size | None, end: Size | None) -> Shape:
    """A slice's ends, which only the running program has, as sizes."""
    builder, sized = memory.builder, active(ValueSizes).size
    first = 0 if start is None else views.clamped(builder, start, size)
    stop = size if end is None else views.clamped(builder, end, size)
    begin = sized(first, size)
    return begin, size if end is None else begin + sized(builder.max(stop - first, 0), size - begin)


@_rule("narrow")
def _narrow(memory: Memory, x: View, dim: int, start: Size, length: Size) -> View:
    holds, size = memory.builder.holds, x.shape[axis_of(dim, len(x.shape))]
    if memory.builder.is_computed(start):
        return slice_of(memory, x, dim, start, start + length)
    start = start if holds(start >= 0) else start + size
    if not (holds(start >= 0) and holds(length >= 0) and holds(start + length <= size)):
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size})")
    return slice_of(memory, x, dim, start, start + length)


@_rule("split_with_sizes unsafe_split_with_sizes split.sizes")
def _split_with_sizes(memory: Memory, x: View, sizes: Sequence[Size], dim: int) -> list[View]:
    holds, total = memory.builder.holds, x.shape[axis_of(dim, len(x.shape))]
    if not all(holds(size >= 0) for size in sizes) or not equal(sum(sizes), total, holds):
        raise RuntimeError(f"the sizes of a split, {list(sizes)}, must add up to {total}")
    starts = [sum(sizes[:count]) for count in range(len(sizes) + 1)]
    return [slice_of(memory, x, dim, a, b) for a, b in zip(starts, starts[1:], strict=False)]


@_rule("split.Tensor unsafe_split.Tensor")
def _split(memory: Memory, x: View, size: Size, dim: int) -> list[View]:
    total = x.shape[axis_of(dim, len(x.shape))]
    if equal(total, 0, memory.builder.holds):
        return [x]
    if not memory.builder.holds(size > 0):
        raise RuntimeError(f"the size of a split must be positive, not {size}")
    count = int(memory.sizes.fixed(sympy.sympify(ceil_div(total, size))))
    return [slice_of(memory, x, dim, i * size, (i + 1) * size) for i in range(count)]


@_rule("chunk unsafe_chunk")
def _chunk(memory: Memory, x: View, chunks: int, dim: int) -> list[View]:
    if chunks <= 0 or not x.shape:
        raise RuntimeError("chunk expects a positive number of chunks, and at least one dimension")
    total = x.shape[axis_of(dim, len(x.shape))]
    if equal(total, 0, memory.builder.holds):
        return [x] * chunks
    return _split(memory, x, ceil_div(total, chunks), dim)


@_rule("unbind.int")
def _unbind(memory: Memory, x: View, dim: int) -> list[View]:
    count = memory.sizes.fixed(sympy.sympify(x.shape[axis_of(dim, len(x.shape))]))
    return [select(memory, x, dim, index) for index in range(int(count))]


@_rule("diagonal")
def _diagonal(memory: Memory, x: View, offset: int, dim1: int, dim2: int) -> View:
    a, b = axis_of(dim1, len(x.shape)), axis_of(dim2, len(x.shape))
    old = x.layout.strides
    strides = [*(stride for axis, stride in enumerate(old) if axis not in (a, b)), old[a] + old[b]]
    return _step(memory, x, aten.diagonal.default, (offset, a, b), lambda _: strides)


@_rule("unfold")
def _unfold(memory: Memory, x: View, dim: int, size: int, step: int) -> View:
    axis, old = axis_of(dim, len(x.shape)), x.layout.strides
    strides = [stride * (step if a == axis else 1) for a, stride in enumerate(old)]
    strides.append(old[axis] if old else 1)
    return _step(memory, x, aten.unfold.default, (axis, size, step), lambda _: strides)


def view_as_real_type(memory: Memory, x: View, dtype: torch.dtype) -> View:
    """`x.view(dtype)`, where neither type is complex."""
    if dtype == x.type.dtype:
        return x
    own, wanted, strides = x.type.dtype.itemsize, dtype.itemsize, x.layout.strides
    if own != wanted:
        holds, count = memory.builder.holds, max(wanted // own, 1)
        if not x.shape or (x.layout.certain and not equal(strides[-1], 1, holds)):
            raise RuntimeError(f"a view as {dtype} needs a last dimension with a stride of 1")
        if not equal(modulo(x.shape[-1], count), 0, holds):
            raise RuntimeError(f"a view as {dtype} needs a last size that is a multiple of {count}")
        strides = (*(floor_div(stride * own, wanted) for stride in strides[:-1]), 1)
    return _step(memory, x, aten.view.dtype, (dtype,), lambda _: strides)


@_rule("as_strided")
def _as_strided(memory: Memory, x: View, sizes: Shape, strides: Shape, offset: Size) -> View:
    def is_plain(view: View) -> bool:
        return view.layout.certain and _has_order(
            view, range(len(view.shape)), memory.builder.holds
        )

    starts_at_zero = all(s.op in (aten.view.default, aten.permute.default) for s in x.steps)
    stored = x.storage.stored
    is_inside = stored is not None and stored.tensor.storage_offset() != 0
    is_retyped = x.type.dtype != x.root.type.dtype
    if (starts_at_zero or offset is not None) and not (is_inside or is_retyped):
        x = x.root
    elif offset is not None:
        refuse("as_strided with an offset into shared memory is not supported", "clone it first")
    if not is_plain(x):
        refuse("as_strided needs memory that is known to be contiguous", "call .contiguous() first")
    placement = (list(sizes), list(strides), offset or 0)
    return _step(memory, x, aten.as_strided.default, placement, lambda _: strides)


def _has_order(x: View, order: Sequence[int], judge: Judge) -> bool:
    return is_dense(x.shape, x.layout.strides, order, judge)


def _reshaped(memory: Memory, x: View, sizes: Sequence[Size], must_alias: bool) -> View:
    builder, args = memory.builder, (list(sizes),)
    value = memory.read_view(aten.view.default, memory.read(x), args)
    step = Step(aten.view.default, (list(value.shape),), value.type)

    def strides_if(judge: Judge) -> Shape | None:
        return view_strides(x.shape, x.layout.strides, value.shape, judge)

    strides, certain = strides_if(builder.proves), x.layout.certain
    if strides is None and certain and must_alias:
        strides = strides_if(builder.holds)
        if strides is None:
            raise RuntimeError("view size is not compatible with the strides: use .reshape(...)")
    if not must_alias:
        memory.aliased_by_strides.add(x.storage)
    aliases = strides is not None and (certain or only_splits(x.shape, value.shape, builder.proves))
    if aliases or must_alias:
        layout = Layout(dense_strides(value.shape) if strides is None else strides, certain)
        return memory.derive(x, step, layout, value)
    copy = memory.fresh(value, Layout(dense_strides(value.shape), certain))
    is_shared = (lambda: strides_if(builder.holds) is not None) if certain else None
    reason = "whether this reshape copies depends on strides that eager does not promise"
    memory.relate(x.storage, copy.storage, MayAlias(reason, user_position(), is_shared))
    return copy


@_rule("view _unsafe_view")
def view(memory: Memory, x: View, sizes: Sequence[Size]) -> View:
    return _reshaped(memory, x, sizes, must_alias=True)


@_rule("reshape")
def reshape(memory: Memory, x: View, sizes: Sequence[Size]) -> View:
    return _reshaped(memory, x, sizes, must_alias=False)


@_rule("flatten.using_ints")
def _flatten(memory: Memory, x: View, first: int, last: int) -> View:
    a, b = axis_of(first, len(x.shape)), axis_of(last, len(x.shape))
    if a > b:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    merged = [*x.shape[:a], product(x.shape[a : b + 1]), *x.shape[b + 1 :]]
    return x if x.shape and a == b else reshape(memory, x, merged)


@_rule("reshape_as")
def _reshape_as(memory: Memory, x: View, other: View) -> View:
    return reshape(memory, x, other.shape)


@_rule("ravel")
def _ravel(memory: Memory, x: View) -> View:
    return view(memory, contiguous(memory, x), [product(x.shape)])


@_rule("contiguous")
def contiguous(memory: Memory, x: View, memory_format: torch.memory_format | None = None) -> View:
    is_plain = memory_format not in (torch.channels_last, torch.channels_last_3d)
    order = format_order(memory_format or torch.contiguous_format, len(x.shape))
    certain = x.layout.certain
    memory.aliased_by_strides.add(x.storage)
    if certain and _has_order(x, order, memory.builder.proves):
        return x
    copy = memory.fresh(memory.read(x), Layout(dense_strides(x.shape, order), certain or is_plain))
    is_shared = (lambda: _has_order(x, order, memory.builder.holds)) if certain else None
    reason = "whether .contiguous() copies depends on strides that eager does not promise"
    memory.relate(x.storage, copy.storage, MayAlias(reason, user_position(), is_shared))
    return copy
