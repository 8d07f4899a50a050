"""ATen's views, as a way to read each from its base and a way to write it back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from ..base.errors import Unsupported
from ..ir.builder import Builder
from ..ir.nodes import Type, Value
from ..sizes.arithmetic import Size, ceil_div, choose, floor_div, modulo
from .array import Array
from .bits import reinterpreted
from .gradients import detached, in_place_of, needs_gradient
from .movement import diagonal, inverse, with_diagonal
from .registry import Call, Op, bind, lowers
from .shapes import equal, resolve_shape, wrap_axis

# Python's slices spell "to the end" as the largest int64.
_OPEN_END = 2**62


@dataclass(frozen=True)
class View:
    read: Callable[[], Array]
    write: Callable[[Array], Array]


# `rule(base, *arguments)`.
VIEWS: dict[str, Callable[..., View]] = {}


def _rule[F: Callable[..., View]](names: str) -> Callable[[F], F]:
    def register(rule: F) -> F:
        VIEWS.update({name if "::" in name else f"aten::{name}": rule for name in names.split()})
        return rule

    return register


def _overlapping() -> Unsupported:
    return Unsupported(
        "a write goes through a view whose elements share memory", "clone() the view first"
    )


@_rule("detach")
def _detach(x: Array) -> View:
    return View(lambda: detached(x), lambda new: in_place_of(new, x))


@_rule("alias lift_fresh prims::view_of")
def _same(x: Array) -> View:
    return View(lambda: x, lambda new: new)


def _reshaped(x: Array, shape: Sequence[Size]) -> View:
    return View(lambda: x.reshape(shape), lambda new: new.reshape(x.shape))


@_rule("view _unsafe_view _reshape_alias reshape")
def _view(x: Array, shape: list[Size], *_: Any) -> View:
    return _reshaped(x, resolve_shape(x.builder, shape, x.shape))


@_rule("view.dtype")
def _reinterpret(x: Array, dtype: torch.dtype) -> View:
    def write(new: Array) -> Array:
        if needs_gradient(new):
            raise Unsupported("a value with a gradient is written through it", "detach() the value")
        return in_place_of(reinterpreted(new, x.dtype).reshape(x.shape), x)

    return View(lambda: reinterpreted(detached(x), dtype), write)


def _retyped(x: Array, dtype: torch.dtype, shape: Sequence[Size]) -> Array:
    return Array.of(x.builder, x.builder.emit("reshape", [x.value()], Type(dtype, shape)))


def as_pairs(x: Array) -> Array:
    return _retyped(x, x.dtype.to_real(), (*x.shape, 2))


def as_complex(x: Array) -> Array:
    return _retyped(x, x.dtype.to_complex(), x.shape[:-1])


@_rule("view_as_real")
def _view_as_real(x: Array) -> View:
    return View(lambda: as_pairs(x), lambda new: _retyped(new, x.dtype, x.shape))


@_rule("view_as_complex")
def _view_as_complex(x: Array) -> View:
    return View(lambda: as_complex(x), lambda new: _retyped(new, x.dtype, x.shape))


@_rule("unsqueeze")
def _unsqueeze(x: Array, dim: int) -> View:
    axis = wrap_axis(dim, x.rank + 1)
    return _reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:]))


@_rule("squeeze squeeze.dim squeeze.dims")
def _squeeze(x: Array, dims: int | list[int] | None = None) -> View:
    listed = range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims
    axes = [wrap_axis(dim, x.rank) for dim in listed]
    gone = [axis for axis in axes if x.rank and x.builder.holds(equal(x.shape[axis], 1))]
    return _reshaped(x, [size for axis, size in enumerate(x.shape) if axis not in gone])


@_rule("permute")
def _permute(x: Array, dims: Sequence[int]) -> View:
    order = [wrap_axis(dim, x.rank) for dim in dims]
    if sorted(order) != list(range(x.rank)):
        raise RuntimeError(f"{list(dims)} is not an order of {x.rank} dimensions")
    return View(lambda: x.permute(order), lambda new: new.permute(inverse(order)))


@_rule("transpose.int")
def _transpose(x: Array, dim0: int, dim1: int) -> View:
    a, b = wrap_axis(dim0, x.rank), wrap_axis(dim1, x.rank)
    return _permute(x, [{a: b, b: a}.get(axis, axis) for axis in range(x.rank)])


@_rule("t")
def _transpose_matrix(x: Array) -> View:
    if x.rank > 2:
        raise RuntimeError(f"t() expects at most 2 dimensions, but got {x.rank}")
    return _transpose(x, 0, -1)


@_rule("expand")
def _expand(x: Array, sizes: list[Size], *_: Any) -> View:
    own = (1,) * (len(sizes) - x.rank) + x.shape
    if len(own) != len(sizes) or -1 in sizes[: len(sizes) - x.rank]:
        raise RuntimeError(f"cannot expand {list(x.shape)} to {sizes}")
    shape = [old if new == -1 else new for old, new in zip(own, sizes, strict=True)]

    def write(new: Array) -> Array:
        if not all(x.builder.holds(equal(a, b)) for a, b in zip(own, shape, strict=True)):
            raise _overlapping()
        return new.reshape(x.shape)

    return View(lambda: x.broadcast(shape), write)


def _sliced(x: Array, axis: int, start: Size, count: Size, step: Size = 1) -> View:
    return View(
        lambda: x.slice(axis, start, count, step), lambda new: x.update(axis, start, new, step)
    )


def _axis_of(x: Array, dim: int) -> int:
    if not x.rank:
        raise IndexError("cannot index a tensor of 0 dimensions")
    return wrap_axis(dim, x.rank)


def clamped(builder: Builder, bound: Size, size: Size) -> Size:
    """One end of a Python slice."""
    if isinstance(bound, int) and abs(bound) >= _OPEN_END:
        return size if bound > 0 else 0
    if builder.proves(bound >= 0):
        return builder.min(bound, size)
    if builder.proves(bound < 0):
        return builder.max(bound + size, 0)
    return choose(bound < 0, builder.max(bound + size, 0), builder.min(bound, size))


@_rule("slice.Tensor")
def _slice(x: Array, dim: int, start: Size | None, end: Size | None, step: Size) -> View:
    axis = _axis_of(x, dim)
    if not x.builder.holds(step > 0):
        raise ValueError("step must be greater than zero")
    size = x.shape[axis]
    first = 0 if start is None else clamped(x.builder, start, size)
    stop = size if end is None else clamped(x.builder, end, size)
    return _sliced(x, axis, first, ceil_div(x.builder.max(stop - first, 0), step), step)


@_rule("select.int")
def _select(x: Array, dim: int, index: Size) -> View:
    builder, axis = x.builder, _axis_of(x, dim)
    size = x.shape[axis]
    inside = sympy.And(-size <= index, index < size)
    if inside is sympy.false:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    builder.require(inside, "index out of range")
    if builder.proves(index < 0):
        index += size
    elif not builder.proves(index >= 0):
        index = modulo(index, builder.max(size, 1))
    return View(
        lambda: x.slice(axis, index, 1).squeeze([axis]),
        lambda new: x.update(axis, index, new.unsqueeze(axis)),
    )


@_rule("diagonal")
def _diagonal(x: Array, offset: Size, dim1: int, dim2: int) -> View:
    axes = _axis_of(x, dim1), _axis_of(x, dim2)
    if axes[0] == axes[1]:
        raise RuntimeError("diagonal dimensions cannot be identical")
    return View(
        lambda: diagonal(x, offset, *axes), lambda new: with_diagonal(x, new, offset, *axes)
    )


@_rule("unfold")
def _unfold(x: Array, dim: int, size: Size, step: Size) -> View:
    axis, source = wrap_axis(dim, x.rank), x if x.rank else x.reshape([1])
    if not (x.builder.holds(size <= source.shape[axis]) and x.builder.holds(step > 0)):
        raise RuntimeError(
            f"cannot unfold a dimension of {source.shape[axis]} by {size} and {step}"
        )
    count = floor_div(source.shape[axis] - size, step) + 1

    def read() -> Array:
        if not x.rank:
            return source.slice(0, 0, size)
        return source.window(axis, count, size, step).move(axis + 1, -1)

    def write(new: Array) -> Array:
        if count != 1 and not x.builder.holds(size <= step):
            raise _overlapping()
        places = _strided_places(x, [count, size], [step, 1], 0).along(axis, source.rank)
        values = new.move(-1, axis + 1).flatten(axis, axis + 2) if x.rank else new
        return source.scatter(axis, places, values).reshape(x.shape)

    return View(read, write)


def _strided_places(
    x: Array, shape: Sequence[Size], strides: Sequence[Size], offset: Size
) -> Array:
    places = Array.full(x.builder, offset, torch.int64, tuple(shape))
    for axis, stride in enumerate(strides):
        places += places.positions(axis) * stride
    return places


@_rule("as_strided")
def _as_strided(x: Array, shape: list[Size], strides: list[Size], offset: Size | None) -> View:
    """`x` must be the whole of a contiguous storage."""
    builder, start = x.builder, offset or 0
    last = start + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    empty = [equal(size, 0) for size in shape]
    builder.require(sympy.Or(last < x.count, *empty), "as_strided reaches outside its tensor")

    def write(new: Array) -> Array:
        moving = [(stride, size) for stride, size in zip(strides, shape, strict=True) if size != 1]
        while moving and 0 not in shape:
            stride, size = next(
                a for a in moving if all(builder.holds(a[0] >= b[0]) for b in moving)
            )
            moving.remove((stride, size))
            if not builder.holds(stride > sum((n - 1) * step for step, n in moving)):
                raise _overlapping()
        places = _strided_places(x, shape, strides, start).flatten()
        return x.flatten().scatter(0, places, new.flatten()).reshape(x.shape)

    return View(lambda: x.flatten().take(0, _strided_places(x, shape, strides, start)), write)


@lowers("slice_scatter select_scatter diagonal_scatter")
def _scatter_into_view(call: Call, x: Array, values: Array, *arguments: Any) -> Array:
    rules: dict[str, Callable[..., View]] = {
        "slice": _slice,
        "select": _select,
        "diagonal": _diagonal,
    }
    return rules[call.name.removesuffix("_scatter")](x, *arguments).write(values.cast(x.dtype))


def read(builder: Builder, op: Op, args: Sequence[Any]) -> Value:
    """The view's value. It adds no guard where min and max will do."""
    return _bound_view(builder, op, args).read().value()


def write_back(builder: Builder, op: Op, args: Sequence[Any], value: Value) -> Value:
    """The base, after its view has become `value`."""
    return _bound_view(builder, op, args).write(Array.of(builder, value)).value()


def _bound_view(builder: Builder, op: Op, args: Sequence[Any]) -> View:
    return VIEWS[op.name()](*bind(builder, op, args, {}))
