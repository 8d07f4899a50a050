"""Guesses at what an open-ended loop carries, whose sizes need be no formula of the index."""

from __future__ import annotations

import itertools
from typing import Any

import sympy
import torch

from ...heap.referrers import is_unset
from ...ir.nodes import Type, Value
from ...lowering.array import Array, concat
from ...sizes.arithmetic import Size, plain
from ...tracer.layout import Layout, dense_strides
from ...tracer.tensors import Storage, View
from . import carried, columns
from .alias_analysis import AliasNode
from .carried import CarriedTensor
from .counters import CarriedInt, Counter, is_int
from .forms import Ragged, form_of
from .growth import GrowingList
from .guess import Guess, Iteration
from .plans import Mismatch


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
    """An axis that grows by a fixed step is a formula of the index, so it stays related to others.

    Any other axis that changes has a late size of its own.
    """

    def __init__(self, iteration: Iteration, name: str, old: Any) -> None:
        with iteration.memory.taking_either_rank():
            super().__init__(iteration, name, old)
        self.sizes: dict[int, sympy.Symbol] = {}
        self.steps: dict[int, int] = {}
        self.may_be_scalar = self.view.may_be_scalar

    def _view(self, tensor: torch.Tensor) -> View:
        with self.memory.taking_either_rank():
            return self.memory.view_of(tensor)

    def _type(self, iterations: Size) -> Type:
        shape = [
            self.sizes.get(axis, plain(size + self.steps.get(axis, 0) * iterations))
            for axis, size in enumerate(self.view.shape)
        ]
        return Type(self.view.type.dtype, shape)

    def _resize(self, axis: int) -> None:
        self.steps.pop(axis, None)
        self.sizes[axis] = self.iteration.new_size()

    def _learn_size(self, axis: int, size: Size) -> None:
        expected = self._type(self.iteration.at + 1).shape[axis]
        if axis in self.sizes or self.iteration.equal(expected, size):
            return
        step = plain(sympy.expand(size - expected))
        if self.iteration.is_trial and isinstance(step, int) and step > 0:
            self.steps[axis] = step
        else:
            self._resize(axis)

    @property
    def _changes_size(self) -> bool:
        return bool(self.sizes or self.steps)

    def learn(self, new: Any) -> Guess:
        view, own = self._view(new) if isinstance(new, torch.Tensor) else None, self.view.type
        if view is None or view.type.dtype != own.dtype or len(view.shape) != len(own.shape):
            raise self.mismatch(new)
        self._notice(new, view)
        if view.may_be_scalar and not self.may_be_scalar:
            self.may_be_scalar = self.iteration.is_stale = True
        for axis, size in enumerate(view.shape):
            self._learn_size(axis, size)
        is_dense = _is_dense(view) and _is_dense(self.view)
        is_alike = is_dense if self._changes_size else view.layout == self.layout
        if self.layout is not None and not is_alike:
            self.layout, self.iteration.is_stale = None, True
        return self

    def _initial(self) -> Value:
        return self.memory.read(self.view)

    def first(self) -> list[Value]:
        value = self._initial()
        parameter = self._type(self.iteration.index)
        return [self.iteration.declaring(value, parameter) if self._changes_size else value]

    def value(self, carried: list[Value], iterations: Size) -> Any:
        if self._changes_size and self.layout is not None:
            self.layout = Layout(dense_strides(carried[0].shape))
        tensor = super().value(carried, iterations)
        tensor.traced_view.may_be_scalar = self.may_be_scalar
        return tensor

    def last(self, new: Any) -> list[Value]:
        view = self._view(new)
        self.iteration.aliasing.ends_as(self.alias_node, view.storage)
        return [self.memory.read(view)]


class _FinalTensor(ResizedTensor):
    def __init__(self, iteration: Iteration, name: str, sample: Any) -> None:
        super().__init__(iteration, name, sample)
        self.alias_node.first.clear()
        for axis, size in enumerate(self.view.shape):
            if iteration.is_inner(size) or sympy.sympify(size).has(iteration.index):
                self._resize(axis)

    def _initial(self) -> Value:
        shape = tuple(0 if a in self.sizes else size for a, size in enumerate(self.view.shape))
        return Array.full(self.memory.builder, 0, self.view.type.dtype, shape).value()


class ResizedList(GrowingList):
    """Its columns are as long as it is, and the program appends to them in place."""

    def __init__(self, iteration: Iteration, name: str, old: Any, new: Any) -> None:
        super().__init__(iteration, name, old, new)
        if self.blank is not None:
            raise self._irregular()
        self._samples = self._between(new)
        self._choose_form()
        # With the items before it in the columns too, reading the last item needs no branch.
        self._absorbed: list[Any] = []
        while not self.tail and self.head and self._form.fits(self.head[-1]):
            self._absorbed.insert(0, self.head.pop())
        self._samples += self._absorbed

    def _choose_form(self) -> None:
        iteration = self.iteration

        def is_varying(size: Size) -> bool:
            return iteration.is_inner(size) or sympy.sympify(size).has(iteration.index)

        self._form = form_of(self.memory, self.name, self._samples, is_varying)
        count, types = (
            iteration.new_size(),
            [Type(x.dtype, x.shape[1:]) for x in self._form.stacked([])],
        )
        lengths = (
            [iteration.new_size(), count]
            if isinstance(self._form, Ragged)
            else [count] * len(types)
        )
        self._types = [Type(t.dtype, (n, *t.shape)) for n, t in zip(lengths, types, strict=True)]
        self._alias_nodes = [AliasNode(self.name, [], is_collected=True) for _ in types]

    def _held(self, items: list[Any]) -> list[Storage]:
        return [self.memory.view_of(x).storage for item in items for x in columns.held_by(item)]

    def learn(self, new: Any) -> Guess:
        added = self._added(new)
        if self._between(new)[0] is not self._run:
            raise self._irregular()
        if not all(map(self._form.fits, added)):
            self._samples += added
            self._choose_form()
        return self

    def first(self) -> list[Value]:
        for alias_node in self._alias_nodes:
            alias_node.first = self._held(self._absorbed)
        pairs = zip(self._form.stacked(self._absorbed), self._types, strict=True)
        return [self.iteration.declaring(column.value(), each) for column, each in pairs]

    def value(self, carried: list[Value], iterations: Size) -> Any:
        self._buffers = [carried.pop(0) for _ in self._types]
        wholes = [columns.column(self.memory, buffer) for buffer in self._buffers]
        for alias_node, whole in zip(self._alias_nodes, wholes, strict=True):
            self.iteration.storages[alias_node] = self.memory.view_of(whole).storage
        self._run = self._form.run(wholes)
        return type(self.old)([*self.head, self._run, *self.tail])

    def last(self, new: Any) -> list[Value]:
        added = self._added(new)
        for alias_node, storage in itertools.product(self._alias_nodes, self._held(added)):
            self.iteration.aliasing.ends_as(alias_node, storage)
        pairs = zip(self._buffers, self._form.stacked(added), strict=True)
        return [
            concat([Array.of(self.memory.builder, old), part], 0).value() for old, part in pairs
        ]
