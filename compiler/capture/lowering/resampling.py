"""`F.interpolate`: nearest, linear and cubic, of floats and of bytes, one axis at a time."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from ..base.errors import Unsupported
from ..sizes.arithmetic import Size, floor_div, simple_ratio
from .array import Array
from .movement import repeat_axis
from .registry import Call, lowers
from .scalars import as_array

_MOST_FRACTION_BITS = 22


@dataclass(frozen=True)
class _Axis:
    number: int
    source: Size
    target: Size
    # A float, an expression of floats, or None.
    factor: Any
    corners: bool

    def step(self, like: Array) -> Array:
        """The distance between outputs in the input, rounded as eager rounds it."""
        if self.corners:
            gaps = like.filled(like.builder.max(self.target - 1, 1))
            return like.filled((self.source - 1) * like.builder.min(self.target - 1, 1)) / gaps
        if isinstance(self.factor, sympy.Expr):
            return (1 / as_array(like.builder, self.factor, torch.float64)).cast(like.dtype)
        if self.factor:
            return like.filled(1 / self.factor)
        return like.filled(self.source) / like.filled(self.target)

    def outputs(self, like: Array) -> Array:
        return Array.iota(like.builder, self.target).cast(like.dtype)

    def centres(self, like: Array) -> Array:
        if self.corners:
            return self.outputs(like) * self.step(like)
        # Eager's builds fuse this multiply and add, which double arithmetic imitates.
        exact = (self.outputs(like) + 0.5).cast(torch.float64) * self.step(like).cast(torch.float64)
        return (exact - 0.5).cast(like.dtype)


def _scaled(size: Size, factor: float) -> Size:
    if isinstance(size, int):
        return int(size * factor)
    top, bottom = simple_ratio(factor) or float(factor).as_integer_ratio()
    if bottom > 2**16:
        raise Unsupported(
            f"a scale_factor of {factor} rounds unpredictably on a dynamic size",
            "pass size instead",
        )
    return floor_div(size * top, bottom)


def _axes(
    x: Array, sizes: Sequence[Size] | None, factors: Sequence[Any], corners: bool
) -> list[_Axis]:
    # The `.vec` overloads take one optional list of factors, and the others a factor for each axis.
    if len(factors) == 1 and not isinstance(factors[0], int | float):
        factors = factors[0] or [None] * (x.rank - 2)
    if not sizes and not all(
        factor is None or isinstance(factor, int | float) for factor in factors
    ):
        raise Unsupported("scale_factor depends on a dynamic size", "pass size instead")
    if len(sizes or factors) != x.rank - 2:
        raise RuntimeError(f"cannot interpolate a tensor of rank {x.rank} in this mode")
    axes = []
    for i, (source, factor) in enumerate(zip(x.shape[2:], factors, strict=True)):
        target = sizes[i] if sizes else _scaled(source, factor)
        if not (x.builder.holds(source > 0) and x.builder.holds(target > 0)):
            raise RuntimeError("input and output sizes should be greater than 0")
        axes.append(_Axis(i + 2, source, target, factor, corners))
    return axes


def _overloads(*names: str) -> str:
    return " ".join(f"{name} {name}.vec" for name in names)


@lowers(
    _overloads(
        *(f"{kind}{n}d" for kind in ("upsample_nearest", "_upsample_nearest_exact") for n in "123")
    ),
    infers_types=True,
)
def _nearest(call: Call, x: Array, sizes: list[Size] | None, *factors: Any) -> Array:
    exact = "exact" in call.name
    like = Array.full(call.builder, 0, torch.float32)
    for axis in _axes(x, sizes, factors, False):
        copies = [n for n in (1, 2, 4, 8) if axis.source * n == axis.target]
        if copies and axis.factor in (None, copies[0]):
            x = repeat_axis(x, axis.number, 1, copies[0])
            continue
        outputs = axis.outputs(like) + 0.5 if exact else axis.outputs(like)
        x = x.take(axis.number, (outputs * axis.step(like)).cast(torch.int64))
    return x


type _Taps = list[tuple[Array, Array]]


def _blend(x: Array, axis: _Axis, taps: _Taps) -> Array:
    terms = (x.take(axis.number, at) * share.along(axis.number, x.rank) for at, share in taps)
    return functools.reduce(operator.add, terms)


def _split(centres: Array, axis: _Axis) -> tuple[Array, Array]:
    whole = centres.apply("floor").cast(torch.int64).apply("min", axis.source - 1)
    return whole, (centres - whole.cast(centres.dtype)).clamp(0, 1)


def _linear(x: Array, axis: _Axis) -> Array:
    if axis.source == axis.target:
        return x
    centres = axis.centres(x).apply("max", 0)
    if axis.factor and not isinstance(axis.source - axis.target, int):
        unchanged = Array.full(x.builder, axis.source - axis.target, torch.int64).eq(0)
        centres = unchanged.select(axis.outputs(x), centres)
    whole, part = _split(centres, axis)
    return _blend(x, axis, [(whole, 1 - part), (whole + 1, part)])


def _cubic_weight(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return (distance < 1).select(near, (distance < 2).select(far, 0))


def _cubic(x: Array, axis: _Axis) -> Array:
    whole, part = _split(axis.centres(x), axis)
    return _blend(
        x, axis, [(whole + i, _cubic_weight(abs(part - i), -0.75)) for i in (-1, 0, 1, 2)]
    )


@dataclass(frozen=True)
class _Filter:
    """`weight` takes a distance, and is 0 from `radius` on."""

    radius: int
    weight: Callable[[Array], Array]
    is_antialiased: bool = False


def _stretched(step: Array, axis: _Axis, filter: _Filter) -> tuple[Array, Array, Array]:
    """The places that each output covers, their shares, and which of them count."""
    builder, stretch = step.builder, step.apply("max", 1)
    centres = ((axis.outputs(step) + 0.5) * step).unsqueeze(1)
    first = (centres - stretch * filter.radius + 0.5).cast(torch.int64).apply("max", 0)
    stop = (centres + stretch * filter.radius + 0.5).cast(torch.int64).apply("min", axis.source)
    widest = floor_div(axis.source, builder.max(axis.target - 1, 1)) + 1
    places = first + Array.iota(builder, 2 * filter.radius * widest + 1)
    shares = filter.weight(abs((places.cast(step.dtype) - centres + 0.5) / stretch))
    shares = (places < stop).select(shares, 0)
    total = shares.reduce("sum", [1])
    return places, total.eq(0).select(shares, shares / total), places < stop


def _antialiased(x: Array, axis: _Axis, filter: _Filter) -> Array:
    """Stretches the filter over all the inputs that one output covers."""
    if axis.source == axis.target:
        return x
    places, shares, is_covered = _stretched(axis.step(x), axis, filter)
    shape = places.shape + (1,) * (x.rank - axis.number - 1)
    terms = x.take(axis.number, places) * shares.reshape(shape)
    terms = is_covered.reshape(shape).select(terms, 0)
    return terms.reduce("sum", [axis.number + 1]).squeeze([axis.number + 1])


def _joined_at_edges(step: Array, axis: _Axis, filter: _Filter) -> tuple[Array, Array, Array]:
    """Places and shares, where taps past an edge join its own; and each sum on the way."""
    outputs = axis.outputs(step).unsqueeze(1)
    centres = outputs * step if axis.corners else (outputs + 0.5) * step - 0.5
    centres = centres.apply("max", 0) if filter.radius == 1 else centres
    # Eager takes the floor in f32.
    whole = centres.cast(torch.float32).apply("floor").cast(torch.int64)
    whole = whole.apply("min", axis.source - 1)
    part = (centres - whole.cast(step.dtype)).clamp(0, 1)
    taps = Array.iota(step.builder, 2 * filter.radius) + (1 - filter.radius)
    places = (whole + taps).clamp(0, axis.source - 1)
    shares = filter.weight(abs(taps.cast(step.dtype) - part))
    is_earlier = places.unsqueeze(2).eq(places.unsqueeze(1)) & (taps <= taps.unsqueeze(1))
    sums = is_earlier.select(shares.unsqueeze(1), 0).reduce("sum", [2]).squeeze([2])
    is_last = taps.eq(filter.radius) | places.ne((whole + taps + 1).clamp(0, axis.source - 1))
    return places, is_last.select(sums, 0), sums


def _of_bytes(x: Array, axis: _Axis, filter: _Filter) -> Array:
    """Eager rounds the shares to `i16`, with one binary point for the whole axis."""
    if axis.source == axis.target:
        return x
    like = Array.full(x.builder, 0, torch.float64)
    is_unchanged = Array.full(x.builder, axis.source - axis.target, torch.int64).eq(0)
    step = is_unchanged.select(1, axis.step(like))
    if filter.is_antialiased:
        places, shares, _ = _stretched(step, axis, filter)
        largest = shares.reduce("amax", [0, 1])
    else:
        places, shares, sums = _joined_at_edges(step, axis, filter)
        largest = sums.reduce("amax", [0, 1])
    one = Array.full(x.builder, 1, torch.int32)
    tried = one.apply("shl", Array.iota(x.builder, _MOST_FRACTION_BITS).cast(one.dtype) + 1)
    fits = largest * tried.cast(like.dtype) + 0.5 < 2**15
    point = fits.cast(one.dtype).reduce("sum", [1]).reshape(())
    scaled = shares * one.apply("shl", point).cast(like.dtype)
    weights = (scaled + like.filled(0.5).apply("copysign", scaled)).cast(one.dtype)
    weights = weights.reshape(places.shape + (1,) * (x.rank - axis.number - 1))
    terms = x.take(axis.number, places).cast(one.dtype) * weights
    total = terms.reduce("sum", [axis.number + 1]).squeeze([axis.number + 1])
    return (total + one.apply("shl", point - 1)).apply("shr", point).clamp(0, 255).cast(x.dtype)


def _refuse_one_column(x: Array, rows: _Axis, columns: _Axis) -> None:
    """There eager may give its first row throughout, as the memory format decides.

    Its AVX2 kernel, which takes bytes in up to 4 channels, does not.
    """
    is_safe = sympy.Or(
        sympy.Ne(columns.target, 1),
        sympy.Eq(rows.target, rows.source),
        sympy.Eq(rows.target, 1),
        x.dtype == torch.uint8 and x.shape[1] <= 4,
    )
    reason = "eager's result for a new height and a width of 1 depends on the memory format"
    if is_safe is sympy.false:
        raise Unsupported(reason, "transpose the image, so that its height is 1")
    x.builder.require(is_safe, f"interpolate: {reason}")


def _triangle_weight(distance: Array) -> Array:
    return (1 - distance).apply("max", 0)


_LINEAR = _Filter(1, _triangle_weight)
_FILTERS = {
    "upsample_linear1d": _LINEAR,
    "upsample_bilinear2d": _LINEAR,
    "upsample_trilinear3d": _LINEAR,
    "upsample_bicubic2d": _Filter(2, lambda d: _cubic_weight(d, -0.75)),
    "_upsample_bilinear2d_aa": _Filter(1, _triangle_weight, is_antialiased=True),
    "_upsample_bicubic2d_aa": _Filter(2, lambda d: _cubic_weight(d, -0.5), is_antialiased=True),
}


@lowers(_overloads(*_FILTERS), infers_types=True)
def _filtered(
    call: Call, x: Array, sizes: list[Size] | None, corners: bool, *factors: Any
) -> Array:
    is_image = x.dtype == torch.uint8 and "2d" in call.name
    if not (x.dtype.is_floating_point or is_image):
        raise Unsupported(f"interpolation of {x.dtype}", "convert the tensor to floats first")
    result, filter = x.widen(), _FILTERS[call.name]
    axes = _axes(x, sizes, factors, corners)
    if is_image or filter.is_antialiased:
        _refuse_one_column(x, *axes)
    for axis in reversed(axes):
        if is_image:
            result = _of_bytes(result, axis, filter)
        elif filter.is_antialiased:
            result = _antialiased(result, axis, filter)
        else:
            result = _linear(result, axis) if filter is _LINEAR else _cubic(result, axis)
    return result.cast(x.dtype)
