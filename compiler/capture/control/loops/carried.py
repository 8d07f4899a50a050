"""Guesses at the tensors and containers that a loop carries."""

from __future__ import annotations

import dataclasses
from types import SimpleNamespace
from typing import Any

import torch

from ...base.packages import globals_of, is_users
from ...base.structure import children, with_children
from ...heap.referrers import own_attributes
from ...heap.snapshots import has_same_extras, same_content
from ...ir.nodes import Type, Value
from ...lowering.array import Array
from ...lowering.shapes import replaced
from ...sizes.arithmetic import Size, plain
from ...tracer.layout import Layout, dense_strides
from ...tracer.tensors import View, refuse_expanded
from .alias_analysis import AliasNode
from .counters import CarriedFloat, CarriedInt, Counter, FinalInt, is_bool, is_float, is_int
from .guess import Guess, Iteration
from .plans import Mismatch


def _is_record(item: Any) -> bool:
    kind = type(item)
    if dataclasses.is_dataclass(kind) and children(item) is not None:
        return hasattr(item, "__dict__") and not isinstance(item, dict)
    is_plain = kind.__bases__ == (object,) and is_users(globals_of(kind))
    return kind is SimpleNamespace or (is_plain and not hasattr(kind, "__slots__"))


def parts_of(item: Any) -> list[tuple[Any, Any]] | None:
    """Like `children`, but a dataclass or a plain object of the user's has all its attributes."""
    return list(vars(item).items()) if _is_record(item) else children(item)


def differ_beside_parts(a: Any, b: Any) -> bool:
    return not _is_record(a) and not has_same_extras(a, b)


def first_guess(iteration: Iteration, name: str, old: Any, new: Any) -> Guess:
    if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor):
        return CarriedTensor(iteration, name, old).learn(new)
    if iteration.computes_ints and any(kind(old) and kind(new) for kind in (is_int, is_bool)):
        return CarriedInt(iteration, name, old).learn(new)
    if is_int(old) and is_int(new):
        return Counter(iteration, name, old, new)
    if is_float(old) and is_float(new):
        return CarriedFloat(iteration, name, old)
    if type(old) is type(new) and type(old) in (list, tuple) and len(new) > len(old):
        return iteration.growth(iteration, name, old, new)
    if type(old) is type(new) and parts_of(old) is not None:
        return Container(iteration, name, old).learn(new)
    raise Guess(iteration, name, old).mismatch(new)


class Container(Guess):
    """One of the same class and keys. `is_content` says that it stands for another's contents."""

    def __init__(self, iteration: Iteration, name: str, old: Any, part_name: Any = None) -> None:
        super().__init__(iteration, name, old)
        self.is_content = part_name is not None
        part_name = part_name or (lambda key: f"{name}[{key!r}]")
        self.parts = {
            key: Guess(iteration, part_name(key), part) for key, part in parts_of(old) or []
        }
        self._made: tuple[Any, Any] | None = None

    def learn(self, new: Any) -> Guess:
        parts = dict(parts_of(new) or [])
        is_alike = type(new) is type(self.old) and not differ_beside_parts(new, self.old)
        if not is_alike or list(parts) != list(self.parts):
            if isinstance(new, dict) and parts.keys() - self.parts.keys():
                raise Mismatch(
                    f"each iteration adds a key to {self.name}", "append to a list instead"
                )
            raise self.mismatch(new)
        if not isinstance(new, tuple) and id(new) in self.iteration.snapshot.seen:
            raise Mismatch(f"{self.name} becomes a container from before the loop", "copy it")
        if self._made and not self.is_content:
            # At first it is the object from before the loop, which others may hold too.
            made, content = self._made
            if not same_content(content, dict(parts_of(made) or [])):
                raise Mismatch(f"the loop both changes {self.name} and replaces it", "do only one")
        self.parts = {key: guess.learn(parts[key]) for key, guess in self.parts.items()}
        return self

    def first(self) -> list[Value]:
        return [value for guess in self.parts.values() for value in guess.first()]

    def value(self, carried: list[Value], iterations: Size) -> Any:
        parts = {key: guess.value(carried, iterations) for key, guess in self.parts.items()}
        self._made = with_children(self.old, parts), parts
        return self._made[0]

    def last(self, new: Any) -> list[Value]:
        parts = dict(parts_of(new) or [])
        return [value for key, guess in self.parts.items() for value in guess.last(parts[key])]


class CarriedTensor(Guess):
    """One axis may grow by a fixed step. It is then the front of a buffer of the final size."""

    def __init__(self, iteration: Iteration, name: str, old: Any) -> None:
        super().__init__(iteration, name, old)
        self.view = self.memory.view_of(old)
        self.layout: Layout | None = self.view.layout
        self.alias_node = AliasNode(name, [self.view.storage])
        self.axis, self.step = 0, 0
        self.is_expanded = False

    def _type(self, iterations: Size) -> Type:
        shape = self.view.shape
        if self.step:
            shape = replaced(shape, self.axis, shape[self.axis] + self.step * iterations)
        return Type(self.view.type.dtype, shape)

    def learn(self, new: Any) -> Guess:
        if not isinstance(new, torch.Tensor):
            raise self.mismatch(new)
        view, expected = self.memory.view_of(new), self._type(self.iteration.at + 1)
        self._notice(new, view)
        if view.type.dtype != expected.dtype or len(view.shape) != len(expected.shape):
            raise self.mismatch(new)
        pairs = enumerate(zip(view.shape, expected.shape, strict=True))
        steps = {axis: plain(a - b) for axis, (a, b) in pairs if not self.iteration.equal(a, b)}
        if steps:
            axis, step = steps.popitem()
            if steps or self.step or not isinstance(step, int) or step < 0:
                mismatch = self.mismatch(new)
                raise Mismatch(mismatch.reason, mismatch.remedy, is_of_sizes=True)
            self.axis, self.step, self.iteration.is_stale = axis, step, True
        if self.layout is not None and (self.step or view.layout != self.layout):
            self.layout, self.iteration.is_stale = None, True
        return self

    def _notice(self, new: torch.Tensor, view: View) -> None:
        """What a carried tensor, which is made anew from its values, would lose."""
        if own_attributes(self.old) or own_attributes(new):
            raise Mismatch(f"{self.name} has attributes of its own", "keep them in variables")
        if view.is_expanded and not self.is_expanded:
            self.is_expanded = self.iteration.is_stale = True

    def first(self) -> list[Value]:
        value = self.memory.read(self.view)
        if not self.step:
            return [value]
        start = Array.of(self.memory.builder, value)
        return [
            start.filled(0, self._type(self.iteration.count).shape)
            .update(self.axis, 0, start)
            .value()
        ]

    def value(self, carried: list[Value], iterations: Size) -> Any:
        value = self._buffer = carried.pop(0)
        if self.step:
            count = self._type(iterations).shape[self.axis]
            value = Array.of(self.memory.builder, value).slice(self.axis, 0, count).value()
        view = self.memory.fresh(value, self.layout or Layout(dense_strides(value.shape), False))
        self.iteration.storages[self.alias_node] = view.storage
        view.storage.before_write = refuse_expanded if self.is_expanded else None
        return self.memory.tensor(view)

    def last(self, new: Any) -> list[Value]:
        view = self.memory.view_of(new)
        self.iteration.aliasing.ends_as(self.alias_node, view.storage)
        value = self.memory.respelled(self.memory.read(view), self._type(self.iteration.index + 1))
        if not self.step:
            return [value]
        buffer, front = (Array.of(self.memory.builder, each) for each in (self._buffer, value))
        return [buffer.update(self.axis, 0, front).value()]


def final_guess(iteration: Iteration, name: str, sample: Any) -> Guess:
    """For a variable that no iteration reads before it sets it. `sample` is from the trial."""
    if iteration.computes_ints and (is_int(sample) or is_bool(sample)):
        return CarriedInt(iteration, name, 0 if is_int(sample) else False)
    if is_int(sample):
        return FinalInt(iteration, name)
    if is_float(sample):
        return CarriedFloat(iteration, name, 0.0)
    if isinstance(sample, torch.Tensor):
        return _FinalTensor(iteration, name, sample)
    if parts_of(sample) is None:
        return Guess(iteration, name, sample)
    container = Container(iteration, name, sample)
    container.parts = {
        key: iteration.final_guess(iteration, g.name, g.old) for key, g in container.parts.items()
    }
    return container


class _FinalTensor(CarriedTensor):
    def __init__(self, iteration: Iteration, name: str, sample: Any) -> None:
        super().__init__(iteration, name, sample)
        self.alias_node.first.clear()

    def first(self) -> list[Value]:
        wanted = self._type(self.iteration.count)
        return [Array.full(self.memory.builder, 0, wanted.dtype, wanted.shape).value()]
