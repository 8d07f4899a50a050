"""ATen's three Fourier transforms, to which all of `torch.fft` comes down."""

from collections.abc import Sequence

import torch

from ..sizes.arithmetic import Size, floor_div, product
from .array import Array, concat
from .registry import Call, lowers
from .shapes import wrap_axis
from .views import as_complex, as_pairs

# Up to this many elements, f64 costs about as much as eager spends on a call.
_MOST_IN_F64 = 2048


def _along(x: Array, axis: int, is_inverse: bool, count: Size, parts: int) -> Array:
    """The last axis holds the parts. The result has `count` elements along `axis`."""
    x = x.move(axis, -2)
    rows = x.reshape([product(x.shape[:-2]), *x.shape[-2:]])
    result = rows.emit("fft", [], [rows.shape[0], count, parts], [int(is_inverse)])
    return result.reshape([*x.shape[:-2], count, parts]).move(-2, axis)


def _along_each(x: Array, axes: Sequence[int], is_inverse: bool) -> Array:
    for axis in sorted(axes, reverse=True):
        x = _along(x, axis, is_inverse, x.shape[axis], 2)
    return x


def _axes(x: Array, dims: Sequence[int]) -> list[int]:
    if x.dtype.to_real() not in (torch.float32, torch.float64):
        raise RuntimeError(f"a Fourier transform is not defined for tensors of {x.dtype}")
    return [wrap_axis(dim, x.rank) for dim in dims]


def _parts(x: Array) -> Array:
    parts = as_pairs(x) if x.dtype.is_complex else x.unsqueeze(x.rank)
    return parts.cast(torch.float64) if x.builder.proves(x.count <= _MOST_IN_F64) else parts


def _finished(x: Array, dtype: torch.dtype, normalization: int, lengths: Sequence[Size]) -> Array:
    """ATen's modes divide by nothing, by the root of the length, and by the length."""
    if normalization:
        length = Array.full(x.builder, product(lengths), torch.float64)
        x *= (1 / (length.apply("sqrt") if normalization == 1 else length)).cast(x.dtype)
    return x.cast(dtype.to_real())


@lowers("_fft_c2c", infers_types=True)
def _complex_to_complex(
    call: Call, x: Array, dims: list[int], normalization: int, is_forward: bool
) -> Array:
    axes = _axes(x, dims)
    result = _along_each(_parts(x), axes, not is_forward)
    return as_complex(_finished(result, x.dtype, normalization, [x.shape[axis] for axis in axes]))


@lowers("_fft_r2c", infers_types=True)
def _real_to_complex(
    call: Call, x: Array, dims: list[int], normalization: int, is_onesided: bool
) -> Array:
    *others, last = axes = _axes(x, dims)
    half = _along(_parts(x), last, False, floor_div(x.shape[last], 2) + 1, 2)
    half = _along_each(half, others, False)
    result = _finished(half, x.dtype, normalization, [x.shape[axis] for axis in axes])
    if not is_onesided:
        missing = x.shape[last] - result.shape[last]
        mirrored = result.slice(last, missing, missing, -1)
        for axis in others:
            size = x.shape[axis]
            mirrored = mirrored.take(axis, (size - Array.iota(x.builder, size)).apply("fmod", size))
        conjugates = mirrored.positions(x.rank).eq(0).select(mirrored, -mirrored)
        result = concat([result, conjugates], last)
    return as_complex(result)


@lowers("_fft_c2r", infers_types=True)
def _complex_to_real(
    call: Call, x: Array, dims: list[int], normalization: int, length: Size
) -> Array:
    *others, last = _axes(x, dims)
    half = _along_each(_parts(x).slice(last, 0, floor_div(length, 2) + 1), others, True)
    result = _along(half, last, True, length, 1)
    lengths = [length, *(x.shape[axis] for axis in others)]
    return _finished(result.squeeze([x.rank]), x.dtype, normalization, lengths)
