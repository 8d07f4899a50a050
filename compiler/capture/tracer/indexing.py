"""`x[...]`, with none of the shortcuts that PyTorch's own indexing takes on sizes and values."""

from typing import Any

import numpy as np
import torch

from ..base.structure import flat
from ..lowering.array import Array
from ..lowering.registry import aten
from ..sizes.symbols import SYMBOLIC, is_numpys, plain_type
from . import aliasing
from .dispatch import Tracer
from .known_values import known_number
from .tensors import View


def is_ours(index: Any) -> bool:
    """False for the rare forms that are left to PyTorch: bools, and lists read as tuples."""
    if isinstance(index, list):
        return all(isinstance(item, int | np.integer | torch.SymInt) for item in index)
    items = index if isinstance(index, tuple) else (index,)
    return not any(isinstance(item, bool | np.bool_) or _is_flag(item) for item in items)


def _is_flag(item: Any) -> bool:
    return isinstance(item, torch.Tensor) and item.dim() == 0 and _is_mask(item)


def _is_mask(item: torch.Tensor) -> bool:
    return item.dtype in (torch.bool, torch.uint8)


def get_item(tracer: Tracer, tensor: torch.Tensor, index: Any) -> Any:
    view, advanced = _basic(tracer, tensor, index)
    result = tracer.memory.tensor(view)
    return tracer.call(aten.index.Tensor, (result, advanced), {}) if advanced else result


def set_item(tracer: Tracer, tensor: torch.Tensor, index: Any, value: Any) -> None:
    if _fill_by_mask(tracer, tensor, index, value):
        return
    view, advanced = _basic(tracer, tensor, index)
    target = tracer.memory.tensor(view)
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, torch.Tensor):
        if not isinstance(value, int | float | torch.SymInt | torch.SymFloat | torch.SymBool):
            raise TypeError(f"can't assign a {type(value).__name__} to a tensor")
        if not advanced:
            tracer.call(aten.fill_.Scalar, (target, value), {})
            return
        value = tracer.call(aten.full.default, ([], value), {"dtype": tensor.dtype})
    source = tracer.memory.view_of(value)
    rank = len(view.shape) + (_added_rank(advanced) if advanced else 0)
    while len(source.shape) > rank and tracer.sizes.number(source.shape[0]) == 1:
        source = aliasing.select(tracer.memory, source, 0, 0)
    value = tracer.memory.tensor(source)
    if advanced:
        tracer.call(aten.index_put_.default, (target, advanced, value), {})
    else:
        tracer.call(aten.copy_.default, (target, value), {})


def _fill_by_mask(tracer: Tracer, tensor: torch.Tensor, index: Any, value: Any) -> bool:
    """`x[i, :n] = 1`, where only the running program knows how long the slice is."""
    items = index if isinstance(index, tuple) else (index,)
    is_tensor = isinstance(value, torch.Tensor)
    is_number = value.dim() == 0 if is_tensor else isinstance(value, (int, float, *SYMBOLIC))
    if not is_number or not all(map(_is_basic, items)):
        return False
    masks = {n: ends for n, item in enumerate(items) if (ends := _computed_ends(tracer, item))}
    if not masks:
        return False
    whole = tuple(slice(None) if n in masks else item for n, item in enumerate(items))
    view, builder = _basic(tracer, tensor, whole)[0], tracer.builder
    kept = [n for n, item in enumerate(items) if item is None or isinstance(item, slice)]
    skipped = len(view.shape) - len(kept)
    inside = Array.full(builder, True, torch.bool, view.shape)
    for n, ends in masks.items():
        axis = kept.index(n) + skipped * any(item is Ellipsis for item in items[:n])
        for end, is_stop in zip(ends, (False, True), strict=True):
            if end is not None:
                place = Array.full(builder, end, torch.int64)
                place = place.apply("lt", 0).select(place + view.shape[axis], place)
                is_before = inside.positions(axis).apply("lt", place)
                inside = inside.apply("and", is_before if is_stop else ~is_before)
    target, mask = tracer.memory.tensor(view), tracer.memory.new_tensor(inside.value())
    op = aten.masked_fill_.Tensor if is_tensor else aten.masked_fill_.Scalar
    tracer.call(op, (target, mask, value), {})
    return True


def _is_basic(item: Any) -> bool:
    if isinstance(item, torch.Tensor):
        return item.dim() == 0
    return item is None or item is Ellipsis or isinstance(item, int | torch.SymInt | slice)


def _computed_ends(tracer: Tracer, item: Any) -> tuple[Any, Any] | None:
    if not isinstance(item, slice) or item.step is not None:
        return None
    ends = _bound(tracer, item.start), _bound(tracer, item.stop)
    return ends if any(map(tracer.builder.is_computed, ends)) else None


def _added_rank(advanced: list[torch.Tensor | None]) -> int:
    tensors = [item for item in advanced if item is not None]
    return max(1 if _is_mask(t) else t.dim() for t in tensors) - sum(map(_axes_taken, tensors))


def _axes_taken(item: Any) -> int:
    if isinstance(item, torch.Tensor) and _is_mask(item):
        return item.dim()
    return 0 if item is None or item is Ellipsis else 1


def _basic(tracer: Tracer, tensor: torch.Tensor, index: Any) -> tuple[View, list[Any]]:
    """Applies ints, slices and None. Returns the view, and the tensors that index it further."""
    memory = tracer.memory
    view = memory.view_of(tensor)
    items = [_prepared(tracer, item) for item in (index if isinstance(index, tuple) else (index,))]
    skipped = len(view.shape) - sum(map(_axes_taken, items))
    if skipped < 0:
        raise IndexError(f"too many indices for tensor of dimension {len(view.shape)}")
    advanced: list[torch.Tensor | None] = []
    axis = covered = 0
    for item in items:
        if item is Ellipsis:
            axis, skipped = axis + skipped, 0
        elif item is None:
            view, axis = aliasing.unsqueeze(memory, view, axis), axis + 1
        elif isinstance(item, slice):
            start, stop, step = (_bound(tracer, end) for end in (item.start, item.stop, item.step))
            view = aliasing.slice_of(memory, view, axis, start, stop, 1 if step is None else step)
            axis += 1
        elif not isinstance(item, torch.Tensor):
            view = aliasing.select(memory, view, axis, _bound(tracer, item))
        elif item.dim() or item.is_floating_point():
            advanced += [*[None] * (axis - covered), item]
            axis = covered = axis + _axes_taken(item)
        elif (number := known_number(memory, memory.value_of(item))) is not None:
            view = aliasing.select(memory, view, axis, tracer.sizes.expression(number))
        else:
            view = aliasing.select_by_value(memory, view, axis, memory.view_of(item))
    return view, advanced


def _prepared(tracer: Tracer, item: Any) -> Any:
    if not isinstance(item, list | tuple | range | np.ndarray):
        return item
    dtype = None if isinstance(item, np.ndarray) or flat(item) else torch.int64
    return tensor_from(tracer, list(item) if isinstance(item, range) else item, dtype)


def _bound(tracer: Tracer, item: Any) -> Any:
    if isinstance(item, torch.Tensor):
        item = tracer.call(aten.item.default, (item,), {})
    if item is None or isinstance(item, torch.SymInt):
        return tracer.sizes.expression(item)
    if not hasattr(item, "__index__"):
        raise IndexError(f"a {type(item).__name__} is not a valid index")
    return item.__index__()


def tensor_from(tracer: Tracer, data: Any, dtype: torch.dtype | None) -> Any:
    """`torch.tensor(data)`, where the data may hold symbolic numbers and traced tensors."""
    leaves = flat(data)
    if not any(isinstance(leaf, (torch.Tensor, *SYMBOLIC)) for leaf in leaves):
        with tracer:
            return torch.tensor(data, dtype=dtype)
    if dtype is None:
        dtype = torch.bool
        for leaf in leaves:
            like = plain_type(leaf)() if isinstance(leaf, SYMBOLIC) else leaf
            like = np.float64() if is_numpys(leaf) and isinstance(like, float) else like
            kind = like.dtype if isinstance(like, torch.Tensor) else torch.tensor(like).dtype
            dtype = torch.promote_types(dtype, kind)

    def built(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return tracer.call(aten.stack.default, ([built(part) for part in item],), {})
        if not isinstance(item, torch.Tensor):
            return tracer.call(aten.full.default, ([], item), {"dtype": dtype})
        item = tracer.call(aten._to_copy.default, (item,), {"dtype": dtype})
        return tracer.call(aten.reshape.default, (item, []), {})

    return built(data)
