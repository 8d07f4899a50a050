"""Guesses at the Python numbers that a loop carries."""

from typing import Any

import sympy
import torch

from ...ir.nodes import Value
from ...lowering.array import Array
from ...lowering.scalars import as_array
from ...sizes.arithmetic import Indicator, Size, plain
from .guess import Guess, Iteration

# A carried int must stay below this, so that the product of two cannot overflow.
LARGEST_CARRIED = 2**31 - 1


def is_int(item: Any) -> bool:
    return type(item) in (int, torch.SymInt)


def is_bool(item: Any) -> bool:
    return type(item) in (bool, torch.SymBool)


def is_float(item: Any) -> bool:
    return type(item) in (float, torch.SymFloat)


class Counter(Guess):
    """An int that is a formula of the index, so that it can serve as a size."""

    def __init__(self, iteration: Iteration, name: str, old: Any, new: Any) -> None:
        super().__init__(iteration, name, old)
        self.start = iteration.memory.sizes.expression(old)
        self.progress = iteration.progress(self._step(new, self.start), name)

    def _step(self, new: Any, before: Size) -> Size:
        step = plain(sympy.expand(self.memory.sizes.expression(new) - before))
        if self.memory.builder.is_computed(step) or self.iteration.is_inner(step):
            raise self.mismatch(new)
        return step

    def learn(self, new: Any) -> Guess:
        if not is_int(new):
            raise self.mismatch(new)
        step = self._step(new, self.start + self.progress.after(self.iteration.at))
        self.iteration.confirm(self.progress, step, self.name)
        return self

    def value(self, carried: list[Value], iterations: Size) -> Any:
        return self.memory.sizes.number(self.start + self.progress.after(iterations))


class FinalInt(Guess):
    """An int that each iteration sets before it reads it, such as the loop's own variable."""

    def __init__(self, iteration: Iteration, name: str) -> None:
        super().__init__(iteration, name, 0)
        self.formula: Size | None = None

    def learn(self, new: Any) -> Guess:
        if not self.iteration.is_trial:
            formula = sympy.sympify(self.memory.sizes.expression(new)) if is_int(new) else None
            if (
                formula is None
                or self.formula not in (None, formula)
                or self.memory.builder.is_computed(formula)
                or self.iteration.is_inner(formula)
            ):
                raise self.mismatch(new)
            self.formula = formula
        return self

    def value(self, carried: list[Value], iterations: Size) -> Any:
        if not self.iteration.has_ended or self.formula is None:
            return 0
        last = sympy.sympify(iterations - 1)
        return self.memory.sizes.number(
            sympy.sympify(self.formula).xreplace({self.iteration.index: last})
        )


class CarriedInt(Guess):
    """An int or a bool that the program computes. The body may test it if no tensor feeds it."""

    def __init__(self, iteration: Iteration, name: str, old: Any) -> None:
        super().__init__(iteration, name, old)
        self.is_kind = is_bool if is_bool(old) else is_int
        carrier = None if iteration.is_open_ended else iteration.loop
        self.symbol = iteration.memory.sizes.computed_int(name, carrier)
        if not (
            iteration.is_open_ended
            or self.memory.sizes.depends_on_values(self._size(old))
            or self.memory.builder.is_computed(self._size(old))
        ):
            ends = (0, 1) if is_bool(old) else (-LARGEST_CARRIED, LARGEST_CARRIED)
            iteration.ranges[self.symbol] = ends

    def _size(self, number: Any) -> Size:
        size = self.memory.sizes.operand(number)
        return plain(Indicator(sympy.sympify(size))) if is_bool(number) else size

    def learn(self, new: Any) -> Guess:
        if not self.is_kind(new):
            raise self.mismatch(new)
        sizes, size = self.memory.sizes, self._size(new)
        is_open = not sizes.expressible(size) or sizes.is_late(size)
        if is_open and self.symbol in self.iteration.ranges:
            del self.iteration.ranges[self.symbol]
            self.iteration.is_stale = True
        return self

    def first(self) -> list[Value]:
        return self.last(self.old)

    def value(self, carried: list[Value], iterations: Size) -> Any:
        value = carried.pop(0)
        sizes = self.memory.sizes
        symbol = sizes.computed_int(self.name) if self.iteration.has_ended else self.symbol
        self.memory.builder.integers[symbol] = lambda: Array.of(self.memory.builder, value)
        return self.memory.sizes.number(sympy.Eq(symbol, 1) if self.is_kind is is_bool else symbol)

    def last(self, new: Any) -> list[Value]:
        builder, size = self.memory.builder, self._size(new)
        bits = 62 if self.iteration.is_open_ended else LARGEST_CARRIED.bit_length()
        if self.is_kind is is_int:
            fits = sympy.And(size > -(2**bits), size < 2**bits)
            builder.require(fits, f"a Python int that a loop carries grew past {bits} bits")
        return [as_array(builder, size, torch.int64).value()]


class CarriedFloat(Guess):
    def learn(self, new: Any) -> Guess:
        if not is_float(new):
            raise self.mismatch(new)
        return self

    def first(self) -> list[Value]:
        return self.last(self.old)

    def value(self, carried: list[Value], iterations: Size) -> Any:
        symbol = self.memory.sizes.computed_float(self.name)
        self.memory.builder.scalars[symbol] = carried.pop(0)
        return self.memory.sizes.number(symbol)

    def last(self, new: Any) -> list[Value]:
        return [
            as_array(self.memory.builder, self.memory.sizes.expression(new), torch.float64).value()
        ]
