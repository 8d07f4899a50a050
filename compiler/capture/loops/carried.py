"""Guesses at how a Python value changes from turn to turn. Each turn that is traced must confirm them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import sympy
import torch

from ..ir import Condition, Size, Type, Value
from ..ir_sizes import plain
from ..layout import Layout, dense_strides
from ..lowering.array import Array
from ..lowering.scalars import as_array
from ..lowering.shapes import replaced
from ..python_state import UNBOUND, Snapshot, same_content, same_value
from ..structure import children, with_children
from ..tensors import Storage
from .plans import Mismatch
from .progress import Progress
from .sharing import Sharer, Sharing

if TYPE_CHECKING:
    from ..dispatch import Tracer


@dataclass
class Turn:
    """What the guesses share. `at` is 0 in the trial turn, and then the symbolic `index`."""

    tracer: Tracer
    index: sympy.Symbol
    count: Size
    sharing: Sharing
    snapshot: Snapshot
    # Makes the guess for a list that grows, which depends on this module.
    growth: Any
    at: Size = 0
    conditions: tuple[Condition, ...] = ()
    # Whether a guess changed, so that the body must be traced again.
    is_stale: bool = False
    storages: dict[Sharer, Storage] = field(default_factory=dict)

    @property
    def is_trial(self) -> bool:
        return self.at is not self.index

    def progress(self, step: Size, what: str) -> Progress:
        """The first guess for a count that has just changed by `step`."""
        progress = Progress(self.tracer.builder, self.index, step if self.is_trial else 0)
        if not self.is_trial:
            progress.confirms(step, self.conditions, what)
        return progress

    def confirm(self, progress: Progress, step: Size, what: str) -> None:
        self.is_stale |= not progress.confirms(step, self.conditions, what)

    def equal(self, a: Size, b: Size) -> bool:
        return bool(a == b) or self.tracer.builder.proves(plain(sympy.Eq(a, b)))


class Guess:
    """The guess that a value stays as it is, and the interface of the others.

    `first` gives the IR values that carry it into the loop, and `last` those at the end of a turn.
    `value` makes the Python value from such IR values, after some number of turns.
    """

    def __init__(self, turn: Turn, name: str, old: Any) -> None:
        self.turn, self.name, self.old = turn, name, old
        self.memory = turn.tracer.memory

    def learn(self, new: Any) -> Guess:
        """This guess, or a better one, given the value at the end of a turn."""
        if same_value(self.old, new):
            return self
        self.turn.is_stale = True
        return _guess(self.turn, self.name, self.old, new)

    def first(self) -> list[Value]:
        return []

    def value(self, carried: list[Value], turns: Size) -> Any:
        """Takes its values from the front of `carried`."""
        return self.old

    def last(self, new: Any) -> list[Value]:
        return []

    def mismatch(self, new: Any) -> Mismatch:
        before, after = (_in_words(self.turn.tracer, item) for item in (self.old, new))
        return Mismatch(
            f"{self.name} is {before} before a turn and {after} after it",
            "carry only tensors of one type, counters, and lists that are appended to",
        )


def _in_words(tracer: Tracer, item: Any) -> str:
    if isinstance(item, torch.Tensor):
        shape = ", ".join(map(tracer.sizes.in_words, tracer.memory.view_of(item).shape))
        return f"{str(item.dtype).removeprefix('torch.')}[{shape}]"
    if item is UNBOUND or isinstance(item, bool | None):
        return repr(item)
    return "an int" if _is_int(item) else f"a {type(item).__name__}"


def _is_int(item: Any) -> bool:
    return type(item) in (int, torch.SymInt)


def _is_float(item: Any) -> bool:
    return type(item) in (float, torch.SymFloat)


def _guess(turn: Turn, name: str, old: Any, new: Any) -> Guess:
    if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor):
        return CarriedTensor(turn, name, old).learn(new)
    if _is_int(old) and _is_int(new):
        return Counter(turn, name, old, new)
    if _is_float(old) and _is_float(new):
        return CarriedFloat(turn, name, old)
    if type(old) is type(new) and type(old) in (list, tuple) and len(new) > len(old):
        return turn.growth(turn, name, old, new)  # type: ignore[no-any-return]
    if type(old) is type(new) and children(old) is not None:
        return Container(turn, name, old).learn(new)
    raise Guess(turn, name, old).mismatch(new)


class Container(Guess):
    """One of the same class and keys. `is_content` says that it stands for another's contents."""

    def __init__(self, turn: Turn, name: str, old: Any, part_name: Any = None) -> None:
        super().__init__(turn, name, old)
        self.is_content = part_name is not None
        part_name = part_name or (lambda key: f"{name}[{key!r}]")
        self.parts = {key: Guess(turn, part_name(key), part) for key, part in children(old) or []}
        self._made: tuple[Any, Any] | None = None

    def learn(self, new: Any) -> Guess:
        parts = dict(children(new) or [])
        if type(new) is not type(self.old) or list(parts) != list(self.parts):
            if isinstance(new, dict) and parts.keys() - self.parts.keys():
                raise Mismatch(f"each turn adds a key to {self.name}", "append to a list instead")
            raise self.mismatch(new)
        if not isinstance(new, tuple) and id(new) in self.turn.snapshot.seen:
            raise Mismatch(f"{self.name} becomes a container from before the loop", "copy it")
        if self._made and not self.is_content:
            # At first it is the object from before the loop, which others may hold too.
            made, content = self._made
            if not same_content(content, dict(children(made) or [])):
                raise Mismatch(f"the loop both changes {self.name} and replaces it", "do only one")
        self.parts = {key: guess.learn(parts[key]) for key, guess in self.parts.items()}
        return self

    def first(self) -> list[Value]:
        return [value for guess in self.parts.values() for value in guess.first()]

    def value(self, carried: list[Value], turns: Size) -> Any:
        parts = {key: guess.value(carried, turns) for key, guess in self.parts.items()}
        self._made = with_children(self.old, parts), parts
        return self._made[0]

    def last(self, new: Any) -> list[Value]:
        parts = dict(children(new) or [])
        return [value for key, guess in self.parts.items() for value in guess.last(parts[key])]


class Counter(Guess):
    def __init__(self, turn: Turn, name: str, old: Any, new: Any) -> None:
        super().__init__(turn, name, old)
        self.start = turn.tracer.sizes.expression(old)
        self.progress = turn.progress(plain(turn.tracer.sizes.expression(new) - self.start), name)

    def learn(self, new: Any) -> Guess:
        if not _is_int(new):
            raise self.mismatch(new)
        before = self.start + self.progress.after(self.turn.at)
        step = plain(sympy.expand(self.turn.tracer.sizes.expression(new) - before))
        self.turn.confirm(self.progress, step, self.name)
        return self

    def value(self, carried: list[Value], turns: Size) -> Any:
        return self.turn.tracer.sizes.number(self.start + self.progress.after(turns))


class FinalInt(Guess):
    """An int that each turn sets before it reads it, such as the loop's own variable."""

    def __init__(self, turn: Turn, name: str) -> None:
        super().__init__(turn, name, 0)
        self.formula: Size | None = None

    def learn(self, new: Any) -> Guess:
        if not self.turn.is_trial:
            formula = (
                sympy.sympify(self.turn.tracer.sizes.expression(new)) if _is_int(new) else None
            )
            if formula is None or self.formula not in (None, formula):
                raise self.mismatch(new)
            self.formula = formula
        return self

    def value(self, carried: list[Value], turns: Size) -> Any:
        if turns is self.turn.index or self.formula is None:
            return 0
        last = sympy.sympify(turns - 1)
        return self.turn.tracer.sizes.number(self.formula.xreplace({self.turn.index: last}))


class CarriedFloat(Guess):
    def learn(self, new: Any) -> Guess:
        if not _is_float(new):
            raise self.mismatch(new)
        return self

    def first(self) -> list[Value]:
        return self.last(self.old)

    def value(self, carried: list[Value], turns: Size) -> Any:
        tracer = self.turn.tracer
        symbol = tracer.sizes.computed_float()
        tracer.builder.scalars[symbol] = carried.pop(0)
        return tracer.sizes.number(symbol)

    def last(self, new: Any) -> list[Value]:
        tracer = self.turn.tracer
        return [as_array(tracer.builder, tracer.sizes.expression(new), torch.float64).value()]


class CarriedTensor(Guess):
    """One axis may grow by a fixed step. It is then the front of a buffer of the final size."""

    def __init__(self, turn: Turn, name: str, old: Any) -> None:
        super().__init__(turn, name, old)
        self.view = self.memory.view_of(old)
        self.layout: Layout | None = self.view.layout
        self.sharer = Sharer(name, [self.view.storage])
        self.axis, self.step = 0, 0

    def _type(self, turns: Size) -> Type:
        shape = self.view.shape
        if self.step:
            shape = replaced(shape, self.axis, shape[self.axis] + self.step * turns)
        return Type(self.view.type.dtype, shape)

    def learn(self, new: Any) -> Guess:
        if not isinstance(new, torch.Tensor):
            raise self.mismatch(new)
        view, expected = self.memory.view_of(new), self._type(self.turn.at + 1)
        if view.type.dtype != expected.dtype or len(view.shape) != len(expected.shape):
            raise self.mismatch(new)
        pairs = enumerate(zip(view.shape, expected.shape, strict=True))
        steps = {axis: plain(a - b) for axis, (a, b) in pairs if not self.turn.equal(a, b)}
        if steps:
            axis, step = steps.popitem()
            if steps or self.step or not isinstance(step, int) or step < 0:
                raise self.mismatch(new)
            self.axis, self.step, self.turn.is_stale = axis, step, True
        if self.layout is not None and (self.step or view.layout != self.layout):
            self.layout, self.turn.is_stale = None, True
        return self

    def first(self) -> list[Value]:
        value = self.memory.read(self.view)
        if not self.step:
            return [value]
        start = Array.of(self.memory.builder, value)
        return [
            start.filled(0, self._type(self.turn.count).shape).update(self.axis, 0, start).value()
        ]

    def value(self, carried: list[Value], turns: Size) -> Any:
        value = self._buffer = carried.pop(0)
        if self.step:
            count = self._type(turns).shape[self.axis]
            value = Array.of(self.memory.builder, value).slice(self.axis, 0, count).value()
        view = self.memory.fresh(value, self.layout or Layout(dense_strides(value.shape), False))
        self.turn.storages[self.sharer] = view.storage
        return self.memory.tensor(view)

    def last(self, new: Any) -> list[Value]:
        view = self.memory.view_of(new)
        self.turn.sharing.ends_as(self.sharer, view.storage)
        value = self.memory.respelled(self.memory.read(view), self._type(self.turn.index + 1))
        if not self.step:
            return [value]
        buffer, front = (Array.of(self.memory.builder, each) for each in (self._buffer, value))
        return [buffer.update(self.axis, 0, front).value()]


def final_guess(turn: Turn, name: str, sample: Any) -> Guess:
    """For a variable that no turn reads before it sets it. `sample` is from the trial turn."""
    if _is_int(sample):
        return FinalInt(turn, name)
    if _is_float(sample):
        return CarriedFloat(turn, name, 0.0)
    if isinstance(sample, torch.Tensor):
        return _FinalTensor(turn, name, sample)
    if children(sample) is None:
        return Guess(turn, name, sample)
    container = Container(turn, name, sample)
    container.parts = {key: final_guess(turn, g.name, g.old) for key, g in container.parts.items()}
    return container


class _FinalTensor(CarriedTensor):
    def __init__(self, turn: Turn, name: str, sample: Any) -> None:
        super().__init__(turn, name, sample)
        self.sharer.first.clear()

    def first(self) -> list[Value]:
        wanted = self._type(self.turn.count)
        return [Array.full(self.memory.builder, 0, wanted.dtype, wanted.shape).value()]
