"""Guesses at what an open-ended loop carries, whose sizes need be no formula of the index."""

from __future__ import annotations

from typing import Any

import sympy
import torch

from ...heap.referrers import is_unset
from ...ir.nodes import Type, Value
from ...lowering.array import Array, concat
from ...sizes.arithmetic import Condition, Size
from ...tracer.layout import Layout, dense_strides
from ...tracer.tensors import View
from . import carried, columns
from .carried import CarriedTensor
from .counters import CarriedInt, Counter, is_int
from .growth import Growth
from .guess import Guess, Iteration
from .plans import Mismatch
from .progress import Progress


def first_guess(iteration: Iteration, name: str, old: Any, new: Any) -> Guess:
    if is_unset(old):
        return final_guess(iteration, name, new)
    if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor):
        return ResizedTensor(iteration, name, old).learn(new)
    if is_int(old) and is_int(new) and iteration.is_trial:
        try:
            return _Counter(iteration, name, old, new)
        except Mismatch:
            pass
    return carried.first_guess(iteration, name, old, new)


def final_guess(iteration: Iteration, name: str, sample: Any) -> Guess:
    if isinstance(sample, torch.Tensor):
        return _FinalTensor(iteration, name, sample)
    return carried.final_guess(iteration, name, sample)


class _Counter(Counter):
    """If it turns out to be no formula of the index, the program computes it."""

    def learn(self, new: Any) -> Guess:
        try:
            return super().learn(new)
        except Mismatch:
            self.iteration.is_stale = True
            return CarriedInt(self.iteration, self.name, self.old).learn(new)


def _is_dense(view: View) -> bool:
    return view.layout == Layout(dense_strides(view.shape))


class ResizedTensor(CarriedTensor):
    """Each axis that changes has a late size of its own."""

    def __init__(self, iteration: Iteration, name: str, old: Any) -> None:
        super().__init__(iteration, name, old)
        self.sizes: dict[int, sympy.Symbol] = {}

    def _type(self, iterations: Size) -> Type:
        shape = [self.sizes.get(axis, size) for axis, size in enumerate(self.view.shape)]
        return Type(self.view.type.dtype, shape)

    def _resize(self, axis: int) -> None:
        self.sizes[axis] = self.iteration.new_size()
        is_dense = self.layout is not None and _is_dense(self.view)
        self.layout = Layout(dense_strides(self._type(0).shape)) if is_dense else None

    def learn(self, new: Any) -> Guess:
        view = self.memory.view_of(new) if isinstance(new, torch.Tensor) else None
        if view is None or view.type.dtype != self.old.dtype or len(view.shape) != self.old.dim():
            raise self.mismatch(new)
        for axis, sizes in enumerate(zip(self.view.shape, view.shape, strict=True)):
            if axis not in self.sizes and not self.iteration.equal(*sizes):
                self._resize(axis)
        is_alike = _is_dense(view) if self.sizes else view.layout == self.layout
        if self.layout is not None and not is_alike:
            self.layout, self.iteration.is_stale = None, True
        return self

    def _initial(self) -> Value:
        return self.memory.read(self.view)

    def first(self) -> list[Value]:
        value = self._initial()
        return [self.iteration.declaring(value, self._type(0)) if self.sizes else value]

    def last(self, new: Any) -> list[Value]:
        view = self.memory.view_of(new)
        self.iteration.sharing.ends_as(self.sharer, view.storage)
        return [self.memory.read(view)]


class _FinalTensor(ResizedTensor):
    def __init__(self, iteration: Iteration, name: str, sample: Any) -> None:
        super().__init__(iteration, name, sample)
        self.sharer.first.clear()
        for axis, size in enumerate(self.view.shape):
            if iteration.is_inner(size) or sympy.sympify(size).has(iteration.index):
                self._resize(axis)

    def _initial(self) -> Value:
        shape = tuple(0 if a in self.sizes else size for a, size in enumerate(self.view.shape))
        return Array.full(self.memory.builder, 0, self.view.type.dtype, shape).value()


class _Length(Progress):
    """A count that the loop carries as a size, so that any step fits."""

    def after(self, iterations: Size) -> Size:
        return self.step

    def confirms(self, step: Size, conditions: tuple[Condition, ...], what: str) -> bool:
        return True


class ResizedList(Growth):
    """Its columns are as long as it is, and the program appends to them in place."""

    def __init__(self, iteration: Iteration, name: str, old: Any, new: Any) -> None:
        super().__init__(iteration, name, old, new, 0, lambda axis: None)
        if self.blank is not None or not self.types:
            raise self._irregular()

    def _progress(self, step: Size) -> Progress:
        return _Length(self.memory.builder, self.iteration.index, self.iteration.new_size())

    def _count(self, iterations: Size) -> Size:
        return self.progress.after(iterations)

    def learn(self, new: Any) -> Guess:
        added = self._added(new)
        self._check(added)
        if self._between(new)[0] is not self._run:
            raise self._irregular()
        return self

    def first(self) -> list[Value]:
        return [
            self.iteration.declaring(x.value(), Type(x.dtype, (self._count(0), *x.shape[1:])))
            for x in columns.stacked(self.memory, self.absorbed, self.types)
        ]

    def _appended(self, buffers: list[Array], added: list[Any]) -> list[Value]:
        pairs = zip(buffers, columns.stacked(self.memory, added, self.types), strict=True)
        return [concat(pair, 0).value() for pair in pairs]
