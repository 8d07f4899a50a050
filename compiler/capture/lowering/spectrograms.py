"""What spectrograms need besides the Fourier transform: windows, and the way back to a signal."""

import math
from typing import Any

import torch

from ..sizes.arithmetic import Size, ceil_div
from .array import Array
from .decompositions import decomposes
from .movement import pad_or_crop
from .registry import Call, aten, lowers
from .shapes import replaced, wrap_axis

Tensor = torch.Tensor


@decomposes("hamming_window hamming_window.periodic")
@decomposes("hamming_window.periodic_alpha hamming_window.periodic_alpha_beta")
def hamming_window(
    window_length: Any,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: Any = None,
    **_: Any,
) -> Tensor:
    period = torch.sym_max(window_length - 1 + periodic, 1)
    steps = torch.arange(window_length, dtype=dtype or torch.get_default_dtype())
    window: Tensor = (steps * (2 * math.pi / period)).cos() * -beta + alpha
    return window.masked_fill(torch.full((), window_length) == 1, 1)


@decomposes("blackman_window blackman_window.periodic")
def _blackman_window(length: int, periodic: bool = True, *, dtype: Any = None, **_: Any) -> Tensor:
    steps = torch.arange(length, dtype=dtype or torch.get_default_dtype())
    if length <= 1:
        return steps + 1
    angles = steps * (math.pi / (length - 1 + periodic))
    return (angles * 4).cos() * 0.08 - (angles * 2).cos() * 0.5 + 0.42


@decomposes("bartlett_window bartlett_window.periodic")
def _bartlett_window(length: int, periodic: bool = True, *, dtype: Any = None, **_: Any) -> Tensor:
    steps = torch.arange(length, dtype=dtype or torch.get_default_dtype())
    if length <= 1:
        return steps + 1
    rising = steps * (2 / (length - 1 + periodic))
    return torch.minimum(rising, 2 - rising)


def inverse_stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Any = None,
    return_complex: bool = False,
) -> Tensor:
    """PyTorch's own Python for `istft` takes no odd `n_fft`, and does not check the window."""
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    if not input.is_complex() or input.dim() not in (2, 3) or input.numel() == 0:
        raise RuntimeError("istft expects a complex tensor of rank 2 or 3 that is not empty")
    onesided = input.shape[-2] != n_fft if onesided is None else onesided
    if input.shape[-2] != (n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(f"istft: the number of frequencies does not fit n_fft={n_fft}")
    window = input.real.new_ones(width) if window is None else window
    if not 0 < hop <= width <= n_fft or window.shape != (width,):
        raise RuntimeError("istft expects 0 < hop_length <= win_length == len(window) <= n_fft")
    if onesided if return_complex else window.is_complex():
        raise RuntimeError("istft: a complex signal or window needs all of the frequencies")

    window = torch.constant_pad_nd(window, [(n_fft - width) // 2, (n_fft - width + 1) // 2])
    inverse = torch.fft.ifft if return_complex else torch.fft.irfft
    frames = inverse(input.mT, n_fft, norm="ortho" if normalized else None) * window
    covered = n_fft + hop * (input.shape[-1] - 1)
    start = n_fft // 2 if center else 0
    end = covered - start if length is None else start + length

    def overlapped(x: Tensor) -> Tensor:
        sums: Tensor = aten.unfold_backward(x, [*x.shape[:-2], covered], x.dim() - 2, n_fft, hop)
        return sums[..., start:end]

    envelope = overlapped((window * window).expand(input.shape[-1], n_fft))
    has_gap = envelope.abs().min() < 1e-11
    torch._assert_async(~has_gap, "istft: the windows leave a gap (window overlap add min)")
    signal = overlapped(frames) / envelope
    return torch.constant_pad_nd(signal, [0, end - start - signal.shape[-1]])


@lowers("unfold_backward", infers_types=True)
def _overlap_add(call: Call, x: Array, shape: list[Size], dim: int, size: int, hop: int) -> Array:
    """Each result sums its own terms. A scatter would leave a whole signal to one thread."""
    if not shape:
        return x.reduce("sum", [0]).reshape(())
    axis, depth = wrap_axis(dim, len(shape)), max(ceil_div(size, hop), 1)
    pieces = x.widen().move(-1, axis + 1).pad(axis + 1, 0, depth * hop - size)
    pieces = pieces.pad(axis, depth - 1, depth - 1)
    count, padded = x.shape[axis] + depth - 1, pieces.shape[axis]
    pieces = pieces.reshape(replaced(shape, axis, padded * depth, hop))
    # One hop of the result has piece `i` of the frame that began `i` hops earlier.
    pieces = pieces.slice(axis, depth - 1, padded * depth - (depth - 1))
    sums = pieces.window(axis, count, depth, depth, depth - 1).reduce("sum", [axis + 1])
    sums = sums.flatten(axis, axis + 3).cast(x.dtype)
    return pad_or_crop(sums, axis, 0, shape[axis] - count * hop)
