"""A fast Fourier transform as a few stages of small matrix products.

A signal is `[batch, parts, length, columns]`, with one part if it is real and two if it is complex.
Each stage turns the leading digit of the times into one more digit of the frequencies. Tables come
from `iota`, so at a fixed length the compiler derives them once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ..ir.builder import Builder
from ..sizes.arithmetic import Size, floor_div, product
from .array import Array


def _cosine(steps: Array, period: Size, quarters: Array | int) -> Array:
    """Of `steps / period + quarters / 4` turns, in f64 and with exact zeros."""
    phase = (steps * 4 + (steps.filled(6) + quarters) * period).apply("fmod", 4 * period)
    rise = (period - abs(phase - 2 * period)).cast(torch.float64)
    return (rise / period * (math.pi / 2)).apply("sin")


def rotations(steps: Array, axis: int, period: Size, sign: int) -> Array:
    """`exp(sign * 2 pi i * steps / period)`, with its parts along `axis`. No step is negative."""
    return _cosine(steps, period, Array.iota(steps.builder, 2).along(axis, steps.rank) * -sign)


def multiplied(x: Array, factors: Array, axis: int, is_conjugate: bool = False) -> Array:
    """The product by complex factors. Both have their parts along `axis`."""
    factors = factors.cast(x.dtype)
    signs = factors.positions(axis).eq(int(is_conjugate)).select(x.filled(-1), 1)
    if x.shape[axis] == 1:
        return x * (factors * signs if is_conjugate else factors)
    return x * factors.slice(axis, 0, 1) + x.flip(axis) * (factors.slice(axis, 1, 1) * signs)


@dataclass(frozen=True)
class _Product:
    """Of `[batch, groups, depth, width]`, by matrices of `[groups, rows, depth]`."""

    matrices: Array
    batch: Size
    width: Size

    def apply(self, x: Array, is_adjoint: bool) -> Array:
        matrices = (self.matrices.transpose() if is_adjoint else self.matrices).cast(x.dtype)
        batch, (groups, rows, depth) = self.batch, matrices.shape
        if self.width != 1:
            left = matrices.unsqueeze(0).broadcast([batch, groups, rows, depth])
            right = x.reshape([batch, groups, depth, self.width])
            return left.emit("matmul", [right], [batch, groups, rows, self.width])
        # One column would leave the panels empty, so the signals become the rows.
        left = x.reshape([batch, groups, depth]).transpose(0, 1)
        return left.emit("matmul", [matrices.transpose()], [groups, batch, rows]).transpose(0, 1)


@dataclass(frozen=True)
class _Twiddle:
    """Of `[batch, groups, 2, times, columns]`. It makes each group a signal of its own."""

    factors: Array
    shape: Sequence[Size]

    def apply(self, x: Array, is_adjoint: bool) -> Array:
        return multiplied(x.reshape(self.shape), self.factors, 2, is_adjoint)


class Stages:
    """For signals of `shape`, whose length is the product of all the radices.

    Within a run of radices, the twiddle factors are part of the matrices. If the signal is real
    and `is_halved`, the first stage skips the frequencies that are conjugates of its others.
    """

    def __init__(
        self,
        builder: Builder,
        shape: Sequence[Size],
        runs: Sequence[Sequence[Size]],
        sign: int,
        is_halved: bool = False,
    ) -> None:
        self._builder, self._shape, self._sign = builder, shape, sign
        self._radices = [radix for run in runs for radix in run]
        self._digits = list(self._radices)
        if is_halved:
            self._digits[0] = floor_div(self._radices[0], 2) + 1
        self._steps: list[_Product | _Twiddle] = []
        first = 0
        for run in runs:
            self._add_run(first, first + len(run))
            first += len(run)

    def forward(self, x: Array) -> Array:
        """`[batch, frequencies, 2, columns]`, in the order of `frequencies()`."""
        for step in self._steps:
            x = step.apply(x, is_adjoint=False)
        return x.reshape([self._shape[0], product(self._digits), 2, self._shape[3]])

    def adjoint(self, x: Array) -> Array:
        """From what `forward` gives back to a signal, with the opposite sign."""
        for step in reversed(self._steps):
            x = step.apply(x, is_adjoint=True)
        return x.reshape(self._shape)

    def frequencies(self, first: int = 0, stop: int | None = None) -> Array:
        """Those that the stages `first:stop` leave, which have their digits reversed."""
        found = Array.full(self._builder, 0, torch.int64, (1,))
        for stage in range(first, len(self._radices) if stop is None else stop):
            digits = self._iota(self._digits[stage]) * product(self._radices[first:stage])
            found = (found.unsqueeze(1) + digits).flatten()
        return found

    def positions(self) -> Array:
        """Where `forward` leaves each frequency that it does not skip."""
        places = self._iota(self._radices[0])
        for radix in self._radices[1:]:
            places = (places * radix + self._iota(radix).unsqueeze(1)).flatten()
        return places

    def _iota(self, count: Size) -> Array:
        return Array.iota(self._builder, count)

    def _add_run(self, first: int, stop: int) -> None:
        batch, columns = product([self._shape[0], *self._digits[:first]]), self._shape[3]
        for stage in range(first, stop):
            width = product([*self._radices[stage + 1 :], columns])
            self._steps.append(_Product(self._matrices(first, stage), batch, width))
        if later := self._radices[stop:]:
            # A product of two small tables spares most calls of `sin`.
            frequencies, low = self.frequencies(first, stop).along(1, 5), product(later[1:])
            times = (self._iota(later[0]) * low).along(3, 5), self._iota(low)
            period = product(self._radices[first:])
            coarse, fine = (rotations(frequencies * t, 2, period, self._sign) for t in times)
            factors = multiplied(coarse, fine, 2).flatten(3).unsqueeze(4)
            self._steps.append(_Twiddle(factors, [batch, *factors.shape[1:4], columns]))

    def _matrices(self, first: int, stage: int) -> Array:
        """For each group, a real matrix from (part, time) to (frequency, part)."""
        shape = [product(self._digits[first:stage]), self._digits[stage], 1, 1, 1]
        steps = self.frequencies(first, stage + 1).reshape(shape) * self._iota(self._radices[stage])
        given = self._iota(2 if stage else self._shape[1]).along(3, 5)
        quarters = (given - self._iota(2).along(2, 5)) * self._sign
        entries = _cosine(steps, product(self._radices[first : stage + 1]), quarters)
        return entries.flatten(3).flatten(1, 3)
