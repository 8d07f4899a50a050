"""A guess at how a Python value changes in a loop. Each traced iteration must confirm it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch

from ...heap.referrers import is_unset
from ...heap.snapshots import Snapshot, same_value
from ...ir.nodes import LateSize, Type, Value
from ...sizes.arithmetic import Condition, Size, plain
from ...sizes.symbols import plain_type
from ...tracer.memory import Memory
from ...tracer.tensors import Storage
from .alias_analysis import AliasAnalysis, AliasNode
from .plans import Mismatch
from .progress import Progress


@dataclass
class Iteration:
    """What the guesses share. `at` is 0 in the trial iteration, and then the symbolic `index`."""

    memory: Memory
    index: sympy.Symbol
    count: Size
    aliasing: AliasAnalysis
    snapshot: Snapshot
    loop: Any
    # These make the guess for a value that has changed, for one that only the code after the loop
    # reads, and for a list that has grown.
    first_guess: Callable[[Iteration, str, Any, Any], Guess]
    final_guess: Callable[[Iteration, str, Any], Guess]
    growth: Callable[[Iteration, str, Any, Any], Guess]
    # Whether the program is to compute the ints and bools that change.
    computes_ints: bool
    # Whether a size names a number or a late size that is made inside the loop, but its index.
    is_inner: Callable[[Size], bool]
    is_open_ended: bool = False
    at: Size = 0
    has_ended: bool = False
    # The sizes that change from iteration to iteration, and the types of what has such sizes.
    resized: list[LateSize] = field(default_factory=list)
    declared: dict[Value, Type] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
    # Whether a guess changed, so that the body must be traced again.
    is_stale: bool = False
    storages: dict[AliasNode, Storage] = field(default_factory=dict)
    # The computed ints that an iteration may branch on, with their first and their next values.
    ranges: dict[sympy.Symbol, tuple[int, int]] = field(default_factory=dict)

    @property
    def is_trial(self) -> bool:
        return self.at is not self.index

    def progress(self, step: Size, what: str) -> Progress:
        """The first guess for a count that has just changed by `step`."""
        self._check_step(step, what)
        progress = Progress(self.memory.builder, self.index, step if self.is_trial else 0)
        if not self.is_trial:
            progress.confirms(step, self.conditions, what)
        return progress

    def confirm(self, progress: Progress, step: Size, what: str) -> None:
        self._check_step(step, what)
        self.is_stale |= not progress.confirms(step, self.conditions, what)

    def _check_step(self, step: Size, what: str) -> None:
        if self.is_inner(step):
            raise Mismatch(
                f"{what} changes by a step that depends on values", "keep it in a tensor"
            )

    def new_size(self) -> sympy.Symbol:
        self.resized.append(self.memory.late_size())
        self.is_stale = True
        return self.resized[-1][0]

    def declaring(self, value: Value, parameter: Type) -> Value:
        """The first value of a parameter whose type has sizes that change."""
        own = self.memory.builder.emit("reshape", [value], value.type)
        self.declared[own] = parameter
        return own

    def conformed(self, value: Value, parameter: Type) -> Value:
        """The next value of a parameter, spelled as that is but for the sizes that change."""
        free = [symbol for symbol, _, _ in self.resized]
        following = {self.index: self.index + 1} if self.is_open_ended else {}
        shape = [
            own if size in free else plain(sympy.sympify(size).xreplace(following))
            for own, size in zip(value.shape, parameter.shape, strict=True)
        ]
        return self.memory.respelled(value, Type(parameter.dtype, shape))

    def equal(self, a: Size, b: Size) -> bool:
        return bool(a == b) or self.memory.builder.proves(plain(sympy.Eq(a, b)))


class Guess:
    """The guess that a value stays as it is, and the interface of the others.

    `first` gives the IR values that carry it into the loop, and `last` those after an iteration.
    `value` makes the Python value from such IR values, after some number of iterations.
    """

    def __init__(self, iteration: Iteration, name: str, old: Any) -> None:
        self.iteration, self.name, self.old = iteration, name, old
        self.memory = iteration.memory

    def learn(self, new: Any) -> Guess:
        """This guess, or a better one, given the value at the end of an iteration."""
        if same_value(self.old, new):
            return self
        self.iteration.is_stale = True
        return self.iteration.first_guess(self.iteration, self.name, self.old, new)

    def first(self) -> list[Value]:
        return []

    def value(self, carried: list[Value], iterations: Size) -> Any:
        """Takes its values from the front of `carried`."""
        return self.old

    def last(self, new: Any) -> list[Value]:
        return []

    def mismatch(self, new: Any) -> Mismatch:
        before, after = (in_words(self.memory, item) for item in (self.old, new))
        return Mismatch(
            f"{self.name} is {before} before an iteration and {after} after it",
            "carry only tensors of one type, counters, and lists that are appended to",
        )


def in_words(memory: Memory, item: Any) -> str:
    if isinstance(item, torch.Tensor):
        shape = ", ".join(map(memory.sizes.in_words, memory.view_of(item).shape))
        return f"{str(item.dtype).removeprefix('torch.')}[{shape}]"
    if is_unset(item) or isinstance(item, bool | None):
        return repr(item)
    name = plain_type(item).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"
