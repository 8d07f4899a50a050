"""Means and variances that stay accurate where the mean dwarfs the spread."""

import math
from collections.abc import Callable, Sequence

from ..sizes.arithmetic import Size, product
from .array import Array
from .gradients import detached


def mean_and_variance(x: Array, axes: Sequence[int], was_widened: bool) -> tuple[Array, Array]:
    """The variance is the biased one. The axes stay, with size 1."""
    count = product(x.shape[axis] for axis in axes)
    return moments_of_groups(x, lambda y: y.reduce("sum", axes), lambda y: y, count, was_widened)


def moments_of_groups(
    x: Array,
    total: Callable[[Array], Array],
    repeat: Callable[[Array], Array],
    count: Size,
    was_widened: bool,
) -> tuple[Array, Array]:
    """`total` sums each group of `count` elements; `repeat` makes such sums broadcast to `x`."""
    if was_widened:
        # The sum has bits to spare.
        mean = total(x) / count
        deviations = x - repeat(mean)
        return mean, total(deviations * deviations) / count
    # A first mean is some units in the last place off, which may be the whole spread. The
    # deviations from it are exact where that matters, and their own mean is its error.
    is_fixed = isinstance(count, int) and count > 0
    guess = detached(total(x) * (1 / count) if is_fixed else total(x) / count)
    deviations = x - repeat(guess)
    error, square = total(deviations) / count, total(deviations * deviations) / count
    is_finite = square < math.inf
    variance = is_finite.select(abs(square - error * error), square)
    return is_finite.select(guess + error, guess), variance
