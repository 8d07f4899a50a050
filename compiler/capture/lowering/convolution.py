"""Convolutions as windows and a matrix product; `unfold` and `fold`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from ..sizes.arithmetic import Size, floor_div, product
from .array import Array
from .products import matmul
from .registry import Call, lowers
from .shapes import match, per_axis
from .windows import Sliding, overlap_add, slidings, windows

# The compiler pads filters to a multiple of 16, which for a few long ones is too much memory.
_FEWEST_PADDED_FILTERS, _LONGEST_PADDED_FILTER = 8, 1 << 16


def _patches(x: Array, axes: Sequence[Sliding], groups: Size) -> Array:
    """`[batch, *counts, groups, channels of a group * window]`."""
    patches = windows(x, axes).move(1, len(axes) + 1)
    width = floor_div(x.shape[1], groups) * product(sliding.size for sliding in axes)
    return patches.reshape((*patches.shape[: len(axes) + 1], groups, width))


def _grouped_product(rows: Array, matrices: Array) -> Array:
    """`[…, groups, K]` by `[groups, K, N]` gives `[…, groups * N]`."""
    groups, _, columns = matrices.shape
    products = matmul(rows.flatten(0, -2).transpose(0, 1), matrices).transpose(0, 1)
    return products.reshape((*rows.shape[:-2], groups * columns))


def _convolve_image(x: Array, weight: Array, axes: Sequence[Sliding]) -> Array:
    if len(axes) == 1:
        line = [Sliding(1, 1, 0, 0, 1), *axes]
        return _convolve_image(x.unsqueeze(2), weight.unsqueeze(2), line).squeeze([2])
    counts = [s.count(x.builder, length) for s, length in zip(axes, x.shape[2:], strict=True)]
    sizes = [*(s.stride for s in axes), *(s.dilation for s in axes), *(s.before for s in axes)]
    shape = (x.shape[0], *counts, weight.shape[0])
    return x.move(1, -1).emit("convolution", [weight], shape, sizes).move(-1, 1)


def _convolve(x: Array, weight: Array, axes: Sequence[Sliding], groups: Size) -> Array:
    outputs, inputs = weight.shape[:2]
    match(x.builder, x.shape[1], inputs * groups, "the channels of a convolution and of its input")
    members = floor_div(outputs, groups)
    match(x.builder, members * groups, outputs, "the filters and a multiple of the groups")
    if inputs == 1 and members != 1 and isinstance(groups, int) and groups > 1:
        copies = x.unsqueeze(2).broadcast((*x.shape[:2], members, *x.shape[2:]))
        return _convolve(copies.reshape((x.shape[0], outputs, *x.shape[2:])), weight, axes, outputs)
    if inputs == 1 and members == 1:
        filters = weight.reshape((outputs, *[1] * len(axes), *weight.shape[2:]))
        taps = range(x.rank, x.rank + len(axes))
        return (windows(x, axes) * filters).reduce("sum", taps).squeeze(taps)
    is_long = not x.builder.proves(product(weight.shape[1:]) <= _LONGEST_PADDED_FILTER)
    if groups == 1 and is_long and x.builder.proves(outputs < _FEWEST_PADDED_FILTERS):
        filters = weight.reshape((outputs, inputs, *[1] * len(axes), *weight.shape[2:]))
        terms = [2, *range(x.rank + 1, x.rank + 1 + len(axes))]
        return (windows(x, axes).unsqueeze(1) * filters).reduce("sum", terms).squeeze(terms)
    # The IR tells the groups from the sizes.
    is_fixed = all(isinstance(size, int) and size > 0 for size in (x.shape[1], outputs, inputs))
    if (groups == 1 or (is_fixed and not is_long)) and x.dtype == torch.float32 and len(axes) <= 2:
        return _convolve_image(x, weight, axes)
    if groups == 1:
        patches = _patches(x, axes, groups)
        return matmul(patches.flatten(-2), weight.flatten(1).transpose()).move(-1, 1)
    # With a group's channels last, a patch is made of runs of memory.
    patches = windows(x, axes).move(1, -1)
    patches = patches.reshape((*patches.shape[:-1], groups, inputs)).move(-2, len(axes) + 1)
    patches = patches.flatten(len(axes) + 2)
    filters = weight.move(1, -1).reshape((groups, members, patches.shape[-1])).transpose()
    return _grouped_product(patches, filters).move(-1, 1)


def _spread(
    x: Array, weight: Array, axes: Sequence[Sliding], groups: Size, lengths: Sequence[Size]
) -> Array:
    """The transposed convolution: each input adds a weighted window to the output."""
    match(x.builder, x.shape[1], weight.shape[0], "the channels of a convolution and of its input")
    rows, members = x.move(1, -1), floor_div(x.shape[1], groups)
    match(x.builder, members * groups, x.shape[1], "the channels and a multiple of the groups")
    if groups == 1:
        # The channels stay last, as other convolutions have them.
        parts = matmul(rows, weight.move(1, -1).flatten(1))
        parts = parts.reshape((*rows.shape[:-1], *weight.shape[2:], weight.shape[1]))
        return overlap_add(parts.move(-1, 1), axes, lengths)
    filters = weight.reshape((groups, members, product(weight.shape[1:])))
    parts = _grouped_product(rows.reshape((*rows.shape[:-1], groups, members)), filters)
    parts = parts.reshape((*rows.shape[:-1], groups * weight.shape[1], *weight.shape[2:]))
    return overlap_add(parts.move(x.rank - 1, 1), axes, lengths)


def _convolution(
    x: Array,
    weight: Array,
    bias: Array | None,
    axes: Sequence[Sliding],
    groups: Size,
    output_padding: Sequence[Size] | None,
) -> Array:
    """Transposed if it has an `output_padding`."""
    if x.rank == weight.rank - 1:
        return _convolution(x.unsqueeze(0), weight, bias, axes, groups, output_padding).squeeze([0])
    if x.rank != weight.rank or any(p.dtype != x.dtype for p in (weight, bias) if p is not None):
        raise RuntimeError("a convolution's input and weights must agree in rank and type")
    if output_padding is None:
        result = _convolve(x.widen(), weight.widen(), axes, groups)
    else:
        extras = per_axis(output_padding, len(axes))
        lengths = [
            (count - 1) * sliding.stride + sliding.span - 2 * sliding.before + extra
            for sliding, count, extra in zip(axes, x.shape[2:], extras, strict=True)
        ]
        if not all(x.builder.holds(length > 0) for length in lengths):
            raise RuntimeError(f"a transposed convolution's output would have sizes {lengths}")
        result = _spread(x.widen(), weight.widen(), axes, groups, lengths)
    if bias is not None:
        match(x.builder, bias.count, result.shape[1], "a convolution's biases and filters")
        result += bias.widen().along(1, x.rank)
    return result.cast(x.dtype)


def _axes_of(weight: Array, *arguments: Any) -> list[Sliding]:
    if weight.rank < 3:
        raise RuntimeError("a convolution's weight needs at least three dimensions")
    return slidings(weight.rank - 2, weight.shape[2:], *arguments)


@lowers("convolution _convolution", infers_types=True)
def _any(call: Call, x: Array, weight: Array, bias: Array | None, *arguments: Any) -> Array:
    stride, padding, dilation, transposed, output_padding, groups = arguments[:6]
    axes = _axes_of(weight, stride, padding, dilation)
    return _convolution(x, weight, bias, axes, groups, output_padding if transposed else None)


@lowers("conv1d conv2d conv3d conv1d.padding conv2d.padding conv3d.padding", infers_types=True)
def _plain(call: Call, x: Array, weight: Array, bias: Array | None, *arguments: Any) -> Array:
    stride, padding, dilation, groups = arguments
    axes = _axes_of(weight, stride, [0] if isinstance(padding, str) else padding, dilation)
    if isinstance(padding, str) and padding != "valid":
        if padding != "same" or any(sliding.stride != 1 for sliding in axes):
            raise RuntimeError(f"padding={padding!r} is invalid for this convolution")
        axes = [dataclasses.replace(s, before=(s.span - 1) // 2, after=s.span // 2) for s in axes]
    return _convolution(x, weight, bias, axes, groups, None)


@lowers("conv_transpose1d conv_transpose2d.input conv_transpose3d.input", infers_types=True)
def _transposed(call: Call, x: Array, weight: Array, bias: Array | None, *arguments: Any) -> Array:
    stride, padding, output_padding, groups, dilation = arguments
    axes = _axes_of(weight, stride, padding, dilation)
    return _convolution(x, weight, bias, axes, groups, output_padding)


@lowers("convolution_backward")
def _gradients(call: Call, grad: Array, x: Array, weight: Array, *arguments: Any) -> list[Array]:
    _, stride, padding, dilation, transposed, _, groups, _ = arguments
    axes = _axes_of(weight, stride, padding, dilation)
    grad, x, weight = grad.widen(), x.widen(), weight.widen()
    if transposed:
        by_input = _convolve(grad, weight, axes, groups)
    else:
        by_input = _spread(grad, weight, axes, groups, x.shape[2:])
    large, small = (grad, x) if transposed else (x, grad)
    patches = _patches(large, axes, groups)
    for axis, size in enumerate(small.shape[2:], 1):
        patches = patches.slice(axis, 0, size)
        by_input = by_input.slice(axis + 1, 0, x.shape[axis + 1])
    rows = small.move(1, 0).flatten(1)
    rows = rows.reshape((groups, floor_div(rows.shape[0], groups), rows.shape[1]))
    by_weight = matmul(rows, patches.flatten(0, -2).transpose(0, 1)).reshape(weight.shape)
    return [by_input, by_weight, grad.reduce("sum", [0, *range(2, x.rank)]).flatten()]


@lowers("im2col")
def _unfold(call: Call, x: Array, size: Any, dilation: Any, padding: Any, stride: Any) -> Array:
    patches = windows(x, slidings(2, size, stride, padding, dilation))
    return patches.move(-4, -1).move(-4, -1).reshape(call.shape)


@lowers("col2im")
def _fold(call: Call, x: Array, lengths: Any, *arguments: Any) -> Array:
    size, dilation, padding, stride = arguments
    axes, lengths = slidings(2, size, stride, padding, dilation), call.shape[-2:]
    counts = [s.count(call.builder, length) for s, length in zip(axes, lengths, strict=True)]
    parts = x.reshape((*call.shape[:-2], *(sliding.size for sliding in axes), *counts))
    parts = parts.cast(torch.int64) if x.dtype == torch.bool else parts.widen()
    return overlap_add(parts.move(-4, -1).move(-4, -1), axes, lengths)
