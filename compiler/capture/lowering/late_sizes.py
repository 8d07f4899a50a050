"""Sizes that the running program takes from tensors, and the positions that a mask selects."""

import torch

from ..ir.nodes import Type
from ..sizes.arithmetic import Size, product
from ..sizes.symbols import MOST_LATE
from .array import Array


def size_from(count: Array, most: Size = MOST_LATE) -> Size:
    """The only element of `count` as a size. It must lie in `0..most`."""
    if count.number is not None and count.number >= 0:
        return int(count.number)
    number = count.reshape(()).cast(torch.int64).value()
    late = count.builder.new_size(most)
    count.builder.emit_node("extent", [number], [Type(torch.bool, (late[0], 0))]).late = (late,)
    return late[0]


def selected(mask: Array) -> Array:
    """The flat positions of the elements that are not 0. One mask gives one size."""
    builder = mask.builder
    whole = mask.core if mask.core_shape == mask.shape and mask.number is None else None
    for region in (builder.current, builder.top):
        if found := builder.selections.get((whole, region)):  # type: ignore[arg-type]
            return Array.of(builder, found)
    flags = mask.cast(torch.bool).flatten()
    ones = flags.cast(torch.int64)
    count = size_from(ones.reduce("sum", [0]), flags.count)
    # The others go to a spare place at the end.
    places = flags.select(ones.emit("scan", [], ones.shape, [0], "add") - 1, count)
    positions = ones.filled(0, [count + 1]).scatter(0, places, ones.positions(0)).slice(0, 0, count)
    if whole is not None:
        builder.selections[whole, builder.current] = positions.value()  # type: ignore[index]
    return positions


def coordinates(positions: Array, of: Array) -> list[Array]:
    """Flat positions in an array, as one index for each of its axes."""
    strided = (positions / product(of.shape[axis + 1 :]) for axis in range(of.rank))
    return [x.apply("fmod", of.shape[axis]) if axis else x for axis, x in enumerate(strided)]
