"""The Fourier transforms of complex and of real signals along one axis, at any length.

Each takes `[batch, length, columns, parts]` and gives the same layout. None divides by the length.
"""

from collections.abc import Sequence

from ..sizes.arithmetic import Size, floor_div, product
from .array import Array
from .fft_radices import exact_runs, padded_runs
from .fft_stages import Stages, multiplied, rotations


def transform(x: Array, sign: int) -> Array:
    """The sums of `x[t] * exp(sign * 2 pi i f t / length)`."""
    batch, length, columns, _ = x.shape
    runs = exact_runs(x.builder, length, columns, is_halved=False)
    if runs is None:
        return _by_convolution(x, sign, length, length)
    stages = Stages(x.builder, [batch, 2, length, columns], runs, sign)
    result = stages.forward(x.move(3, 1)).transpose()
    return result if _is_direct(runs) else _taken(result, stages.positions())


def half_transform(x: Array) -> Array:
    """The first `length // 2 + 1` frequencies of a real signal."""
    batch, length, columns, _ = x.shape
    wanted, signs = Array.iota(x.builder, floor_div(length, 2) + 1), x.filled(1)
    runs = exact_runs(x.builder, length, columns, is_halved=True)
    if runs is None:
        result = _by_convolution(x, -1, length, wanted.count)
    else:
        stages = Stages(x.builder, [batch, 1, length, columns], runs, -1, is_halved=True)
        result = stages.forward(x).transpose()
        if not _is_direct(runs):
            is_kept = wanted.apply("fmod", runs[0][0]) * 2 <= runs[0][0]
            places = stages.positions().take(0, is_kept.select(wanted, length - wanted))
            result, signs = _taken(result, places), is_kept.select(signs, -1)
    # The real frequencies get an imaginary part of +0, whose sign `angle` would show.
    return _scaled(result, x.filled(1), _is_real(wanted, length).select(0, signs))


def half_inverse(x: Array, length: Size) -> Array:
    """The real signal that has these first `length // 2 + 1` frequencies."""
    batch, count, columns, _ = x.shape
    runs = exact_runs(x.builder, length, columns, is_halved=True)
    if runs is None:
        is_real = _is_real(Array.iota(x.builder, count), length)
        weights = is_real.select(x.filled(1), 2)
        x = _scaled(x, weights, is_real.select(0, weights))
        return _by_convolution(x, 1, length, length).slice(3, 0, 1)
    stages = Stages(x.builder, [batch, 1, length, columns], runs, -1, is_halved=True)
    needed = stages.frequencies()
    is_given = needed * 2 <= length
    if not _is_direct(runs):
        x = _taken(x, is_given.select(needed, length - needed))
    # A frequency counts twice if the stages skip its conjugate.
    weights = _is_real(needed, runs[0][0]).select(x.filled(1), 2)
    x = _scaled(x, weights, _is_real(needed, length).select(0, is_given.select(weights, -weights)))
    return stages.adjoint(x.transpose()).move(1, 3)


def _is_direct(runs: Sequence[Sequence[Size]]) -> bool:
    """One stage leaves the frequencies in order."""
    return sum(map(len, runs)) == 1


def _is_real(frequencies: Array, length: Size) -> Array:
    return (frequencies * 2).apply("fmod", length).eq(0)


def _taken(x: Array, places: Array) -> Array:
    if x.shape[2] != 1:
        return x.transpose().take(1, places).transpose()
    # One long loop over all the parts is quicker than a loop of two for each frequency.
    return x.flatten(1).take(1, places.along(0, 3) * 2 + Array.iota(x.builder, 2))


def _scaled(x: Array, real: Array, imaginary: Array) -> Array:
    """Scales each part of each frequency. A factor of 0 gives +0, even for a NaN."""
    is_real_part = Array.iota(x.builder, 2).eq(0)
    factors = is_real_part.select(real.along(0, 3), imaginary.along(0, 3))
    flat = x
    if x.shape[2] == 1:
        flat, factors = x.flatten(1), factors.flatten()
    return factors.eq(0).select(0, flat * factors).reshape(x.shape)


def _by_convolution(x: Array, sign: int, period: Size, count: Size) -> Array:
    """The first `count` sums by Bluestein's method, which pads to a length that factors well."""
    builder, (batch, given, columns, _) = x.builder, x.shape
    runs = padded_runs(builder, given + count - 1, columns)
    padded = product(radix for run in runs for radix in run)
    times = Array.iota(builder, period)
    chirp = rotations((times * times).apply("fmod", 2 * period).along(2, 4), 1, 2 * period, sign)

    lags = Array.iota(builder, padded).along(2, 4)
    is_used = (lags < count) | (padded - lags < given)
    kernel = is_used.select(chirp.gather(2, (lags < count).select(lags, padded - lags)), 0)
    kernel *= kernel.positions(1).eq(0).select(kernel.filled(1), -1) / padded
    response = Stages(builder, kernel.shape, runs, -1).forward(kernel)

    stages = Stages(builder, [batch, 2, padded, columns], runs, -1)
    x = multiplied(x.move(3, 1), chirp.slice(2, 0, given), 1).pad(2, 0, padded - given)
    x = stages.adjoint(multiplied(stages.forward(x), response, 2))
    return multiplied(x.slice(2, 0, count), chirp.slice(2, 0, count), 1).move(1, 3)
