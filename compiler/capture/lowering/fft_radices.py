"""Into which stages the length of a Fourier transform is factored."""

import functools
import math
from collections.abc import Sequence

import sympy

from ..ir.builder import Builder
from ..sizes.arithmetic import Size, ceil_div

# Radices, in the runs that `Stages` takes.
type Runs = Sequence[Sequence[Size]]

# The columns that a product computes at once.
_PANEL = 16
# Longer sums would round worse than eager's butterflies. Only a prime radix may have more terms.
_MOST_TERMS = 40
_LARGEST_PRIME = 61
# The matrices of a longer run would not stay in the cache.
_LONGEST_RUN = 4096
# A stage's pass over memory, and the start of one product, in complex multiply-adds.
_PASS_COST, _START_COST = 12, 500
# A length that has a range is padded to a multiple of these stages, whose matrices are fixed.
_FIXED_RUN = (_PANEL, _PANEL)
_LONGEST_SIGNAL = 2**40


def exact_runs(builder: Builder, length: Size, columns: Size, is_halved: bool) -> Runs | None:
    """None if the length has a large prime factor, or may have one."""
    if not isinstance(length, int):
        return [[length]] if builder.proves(length <= _LARGEST_PRIME) else None
    if max(sympy.primefactors(length), default=1) > _LARGEST_PRIME:
        return None
    runs: list[list[int]] = [[]]
    for radix in _cheapest(length, columns if isinstance(columns, int) else _PANEL, is_halved)[1]:
        if math.prod(runs[-1]) * radix > _LONGEST_RUN:
            runs.append([])
        runs[-1].append(radix)
    return runs


def padded_runs(builder: Builder, least: Size, columns: Size) -> Runs:
    """For a length of at least `least`."""
    if isinstance(least, int):
        lengths = (odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5, 7, 9))
        runs = exact_runs(builder, min(lengths), columns, is_halved=False)
        assert runs is not None
        return runs
    # There are stages for the longest signal. A shorter one gives the first a radix of 1.
    covered, radices = math.prod(_FIXED_RUN), list[Size]()
    while covered * _PANEL < min(builder.ranges.bounds(least)[1], _LONGEST_SIGNAL):
        covered *= _PANEL
    while covered >= math.prod(_FIXED_RUN):
        radices.append(builder.min(ceil_div(least, covered * math.prod(radices)), _PANEL))
        covered //= _PANEL
    return [radices, _FIXED_RUN]


@functools.cache
def _cheapest(length: int, columns: int, is_halved: bool) -> tuple[float, tuple[int, ...]]:
    """The least cost for each element, and the radices that have it."""
    choices = []
    for radix in range(min(length, 2), min(length, _LARGEST_PRIME) + 1):
        terms = radix if is_halved else 2 * radix
        if length % radix or (terms > _MOST_TERMS and not sympy.isprime(radix)):
            continue
        rest = length // radix
        is_by_rows = rest * columns == 1
        width = 2 * radix if is_by_rows else max(rest * columns, 1)
        cost = terms / 2 * math.ceil(width / _PANEL) * _PANEL / width
        cost += _PASS_COST + (0 if is_by_rows else _START_COST / (radix * width))
        later_cost, later = _cheapest(rest, columns, False) if rest > 1 else (0, ())
        # Later stages have only the frequencies that a halved one keeps.
        later_cost *= (radix // 2 + 1) * 2 / radix if is_halved else 1
        choices.append((cost + later_cost, (radix, *later)))
    return min(choices)
