"""Writes at positions that a tensor or a mask gives."""

from typing import Any

import torch

from .arithmetic import add
from .array import Array, Operand
from .dtypes import highest, lowest
from .indexing import MASK_TYPES, Selection, at_least_vector, checked, cropped, segment_of
from .registry import Call, lowers
from .shapes import equal, match, replaced, wrap_axis

_MAX_MODE = 2
_COMBINERS = {
    "add": "add",
    "sum": "add",
    "mean": "add",
    "multiply": "mul",
    "prod": "mul",
    "amax": "max",
    "amin": "min",
}


def _combine(x: Array, axis: int, index: Array, values: Array, how: str) -> Array:
    """`scatter`, for the types that the primitive takes only with "set"."""
    if how == "set":
        return x.scatter(axis, index, values)
    if x.dtype == torch.bool:
        x, values = x.cast(torch.uint8), values.cast(torch.uint8)
        return x.scatter(axis, index, values, "max" if how in ("add", "max") else "min")
    return x.widen().scatter(axis, index, values.widen(), how)


def _reduce_into(
    x: Array, axis: int, index: Array, values: Array, reduction: str | None, with_self: bool = True
) -> Array:
    how = "set" if reduction is None else _COMBINERS[reduction]
    index = checked(index, x.shape[axis])
    if not with_self:
        identities = {"add": 0, "mul": 1, "max": lowest(x.dtype), "min": highest(x.dtype)}
        x = x.scatter(axis, index, x.filled(identities[how]))
    result = _combine(x, axis, index, values, how)
    if reduction != "mean":
        return result.cast(x.dtype)
    counts = index.filled(int(with_self), x.shape).scatter(axis, index, index.filled(1), "add")
    counts = counts.apply("max", 1).cast(result.dtype)
    if x.dtype.is_floating_point:
        return (result / counts).cast(x.dtype)
    return result / counts - (result.apply("fmod", counts) < 0).cast(result.dtype)


@lowers("scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_reduce.two")
def _scatter(
    call: Call,
    x: Array,
    dim: int,
    index: Array,
    source: Operand,
    reduction: str | None = None,
    with_self: bool = True,
) -> Array:
    if index.count == 0:
        return x
    x, index, axis = at_least_vector(x), at_least_vector(index), wrap_axis(dim, x.rank)
    values = call.array(source)
    if isinstance(source, Array):
        values = cropped(at_least_vector(values), index.shape)
    corner = _reduce_into(cropped(x, index.shape, axis), axis, index, values, reduction, with_self)
    return _with_corner(x, corner, 0).reshape(call.shape)


def _with_corner(x: Array, corner: Array, axis: int) -> Array:
    if axis == x.rank:
        return corner
    return x.update(axis, 0, _with_corner(x.slice(axis, 0, corner.shape[axis]), corner, axis + 1))


@lowers("scatter_add")
def _scatter_add(call: Call, x: Array, dim: int, index: Array, source: Array) -> Array:
    return _scatter(call, x, dim, index, source, "add")


@lowers("index_copy index_reduce")
def _write_rows(
    call: Call,
    x: Array,
    dim: int,
    index: Array,
    source: Array,
    reduction: str | None = None,
    with_self: bool = True,
) -> Array:
    x, axis = at_least_vector(x), wrap_axis(dim, x.rank)
    rows = index.along(axis, x.rank)
    return _reduce_into(x, axis, rows, source, reduction, with_self).reshape(call.shape)


@lowers("index_add")
def _add_rows(call: Call, x: Array, dim: int, index: Array, source: Array, alpha: Operand) -> Array:
    if alpha != 1:
        scale = call.operand(alpha)
        source = source & scale if x.dtype == torch.bool else source.widen() * scale
    return _write_rows(call, x, dim, index, source, "add")


@lowers("index_fill.int_Scalar index_fill.int_Tensor")
def _fill_rows(call: Call, x: Array, dim: int, index: Array, value: Operand) -> Array:
    x, axis = at_least_vector(x), wrap_axis(dim, x.rank)
    rows = checked(index, x.shape[axis], wrap=True).along(axis, x.rank)
    return x.scatter(axis, rows, call.array(value)).reshape(call.shape)


@lowers("put")
def _put(call: Call, x: Array, index: Array, values: Array, accumulate: bool) -> Array:
    places = checked(index, x.count, wrap=True).flatten()
    how = "add" if accumulate else "set"
    return _combine(x.flatten(), 0, places, values.flatten(), how).reshape(x.shape)


@lowers("index_put _unsafe_index_put _index_put_impl", infers_types=True)
def _index_put(
    call: Call, x: Array, indices: list[Array | None], values: Operand, accumulate: bool, *_: Any
) -> Array:
    values = call.array(values, x.dtype)
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(given) == 1 and given[0][1].dtype in MASK_TYPES:
        return _put_where(x, *given[0], values, accumulate).cast(x.dtype)
    selection = Selection.of(x, indices)
    merged, axis, index = selection.merge(x), selection.axis, selection.index
    shape = replaced(merged.shape, axis, *index.shape)
    values = _with_rank(values, len(shape)).broadcast(shape).flatten(axis, axis + index.rank)
    how = "add" if accumulate else "set"
    written = _combine(merged, axis, index.along(axis, merged.rank), values, how)
    return selection.unmerge(written, x.shape).cast(x.dtype)


def _with_rank(values: Array, rank: int) -> Array:
    """Adds or drops leading axes of size 1."""
    extra = values.rank - rank
    for size in values.shape[: max(extra, 0)]:
        match(values.builder, size, 1, "the shapes of an indexed tensor and its new values")
    return values.reshape((1,) * -extra + values.shape[max(extra, 0) :])


def _put_where(x: Array, axis: int, mask: Array, values: Array, accumulate: bool) -> Array:
    stop = axis + mask.rank
    if stop > x.rank:
        raise IndexError(f"a mask of rank {mask.rank} does not fit a tensor of rank {x.rank}")
    for size, expected in zip(mask.shape, x.shape[axis:stop], strict=True):
        match(x.builder, size, expected, "the shapes of a mask and the tensor that it indexes")
    mask = mask.cast(torch.bool)
    values = _with_rank(values, x.rank - mask.rank + 1)
    rows = values.shape[axis]
    if x.builder.proves(equal(rows, 1)):
        values = values.reshape(replaced(values.shape, axis, *[1] * mask.rank))
    else:
        chosen = mask.cast(torch.int64).flatten().reduce("sum", [0])
        (chosen.eq(rows) | chosen.filled(rows).eq(1)).check("the values do not fit the mask")
        values = _nth_rows(values, axis, mask)
    values = values.broadcast(x.shape)
    if accumulate:
        values = add(x.widen(), values.widen()).cast(x.dtype)
    return mask.reshape(mask.shape + (1,) * (x.rank - stop)).select(values, x)


def _nth_rows(values: Array, axis: int, mask: Array) -> Array:
    """At the mask's n-th true element, row n of `values`."""
    if not values.builder.proves(values.shape[axis] > 0):
        values = values.pad(axis, 0, 1 - values.builder.min(values.shape[axis], 1))
    flags = mask.cast(torch.int64).flatten()
    ranks = flags.emit("scan", [], flags.shape, [0], "add") - 1
    return values.take(axis, ranks.reshape(mask.shape))


@lowers("masked_scatter")
def _masked_scatter(call: Call, x: Array, mask: Array, source: Array) -> Array:
    mask = mask.cast(torch.bool).broadcast(call.shape)
    chosen = mask.cast(torch.int64).flatten().reduce("sum", [0])
    (chosen <= source.count).check("the source has fewer elements than the mask selects")
    return mask.select(_nth_rows(source.flatten(), 0, mask), x)


@lowers("_embedding_bag _embedding_bag_forward_only")
def _embedding_bag(
    call: Call, table: Array, ids: Array, offsets: Array, *arguments: Any
) -> list[Array]:
    _, mode, _, shares, has_end, ignored = arguments
    bags, count = call.shape[0], ids.shape[0]
    ids, offsets = checked(ids, table.shape[0]), checked(offsets, count + 1)
    bag = segment_of(offsets, count) - 1
    (bag >= 0).check("offsets[0] has to be 0")
    if has_end:
        (bag < bags).check("the last offset has to be the number of indices")
    # Ignored rows go to a spare bag.
    owner = ids.eq(ignored).select(bags, bag).unsqueeze(1)
    rows = table.take(0, ids).widen()
    if shares is not None:
        rows *= shares.widen().unsqueeze(1)
    zeros = rows.filled(0, (bags + 1, table.shape[1]))
    pooled = _reduce_into(zeros, 0, owner, rows, ("sum", "mean", "amax")[mode], with_self=False)
    sizes = owner.filled(0, (bags + 1, 1)).scatter(0, owner, owner.filled(1), "add").flatten()
    winners = sizes
    if mode == _MAX_MODE:
        places = rows.eq(pooled.gather(0, owner)).select(owner.positions(0), count)
        first = owner.filled(count, zeros.shape).scatter(0, owner, places, "min")
        winners = ids.pad(0, 0, 1).take(0, first)
    # How much of the last three results eager keeps depends on its code path.
    results = (pooled, bag.pad(0, 0, 1), sizes, winners)
    return [x.slice(0, 0, kept.shape[0]) for x, kept in zip(results, call.out, strict=True)]
