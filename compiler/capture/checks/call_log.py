"""The PyTorch functions that an entry calls, in order, with the sizes and numbers it passes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy
import torch

from ..domain import Point, evaluate
from ..ir import Condition, Size
from ..loops.lists import Run, has_runs, length_of
from ..loops.series import Series
from ..symbols import SYMBOLIC
from ..tensors import Traced

# A loop over a tensor calls `unbind` in eager only. The others give tensors on only one side.
_UNLOGGED = (
    *(torch.unbind, torch.Tensor.unbind),
    *(torch.Tensor.tolist, torch._is_all_true, torch.Tensor._is_all_true),
)
_ANY = object()


class Call(NamedTuple):
    """`is_direct` says that the user's own code made it."""

    function: Any
    arguments: tuple[Any, ...]
    is_direct: bool

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", self.function)).strip("_")


class _Items(NamedTuple):
    """A list or tuple. The parts of one whose length is symbolic are not known."""

    length: Size
    parts: tuple[Any, ...] | None


@dataclass(frozen=True)
class Repeat:
    index: sympy.Symbol
    count: Size
    # The computed ints' first values. Each path has conditions, calls and their next values.
    starts: dict[sympy.Symbol, Size]
    paths: list[tuple[tuple[Condition, ...], list[Logged], dict[sympy.Symbol, Size]]]


@dataclass(frozen=True)
class Branches:
    """A statement's paths, each with its conditions and its calls."""

    paths: list[tuple[tuple[Condition, ...], list[Logged]]]

    def calls_at(self, point: Point) -> list[Logged]:
        return next(calls for tests, calls in self.paths if all(evaluate(t, point) for t in tests))


type Logged = Call | Repeat | Branches


class CallLog:
    """`lasting` holds the ids of the tensors that are the same objects in every run."""

    def __init__(
        self, lasting: Mapping[int, Any], sink: Callable[[Call], None] | None = None
    ) -> None:
        self.calls: list[Logged] = []
        self.muted = 0
        self._lasting = lasting
        self._sink = sink

    def summary(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        atoms: list[Any] = []
        for item in (*args, *kwargs.values()):
            self._summarise(item, atoms)
        return tuple(atoms)

    def _summarise(self, item: Any, atoms: list[Any]) -> None:
        if isinstance(item, Traced):
            atoms += (_ANY, item.traced_view.type.dtype, *item.traced_view.shape)
        elif isinstance(item, torch.Tensor):
            is_known = id(item) in self._lasting or self._sink is not None
            atoms += (f"at {id(item)}" if is_known else _ANY, item.dtype, *item.shape)
        elif isinstance(item, SYMBOLIC):
            atoms.append(item.node._expr)
        elif isinstance(item, slice):
            self._summarise((item.start, item.stop, item.step), atoms)
        elif isinstance(item, range | Series):
            atoms.append(item.count if isinstance(item, Series) else len(item))
        elif not isinstance(item, list | tuple):
            atoms.append(item if isinstance(item, int | float | torch.dtype | None) else _ANY)
        elif has_runs(item):
            atoms.append(_Items(length_of(item), None))
        else:
            parts: list[Any] = []
            for part in item:
                self._summarise(part, parts)
            atoms.append(_Items(len(item), tuple(parts)))

    def record(
        self, function: Any, arguments: tuple[Any, ...], result: Any, is_direct: bool
    ) -> None:
        """Questions, such as for a tensor's size, are left out."""
        first = result[0] if isinstance(result, tuple | list) and result else result
        acts = isinstance(first, torch.Tensor | Run) or function is torch.Tensor.__setitem__
        if acts and function not in _UNLOGGED:
            (self._sink or self.calls.append)(Call(function, arguments, is_direct))


def repeats(calls: Sequence[Logged]) -> Iterator[Repeat]:
    for call in calls:
        if isinstance(call, Repeat):
            yield call
            for _, inner, _ in call.paths:
                yield from repeats(inner)
        elif isinstance(call, Branches):
            yield from repeats([each for _, inner in call.paths for each in inner])


def count_at(calls: Sequence[Logged], point: Point) -> int:
    """About how many calls a run at these sizes makes."""
    total = 0
    for call in calls:
        turns = max(int(evaluate(call.count, point)), 0) if isinstance(call, Repeat) else 0
        if isinstance(call, Repeat):
            total += turns * count_at(call.paths[-1][1], point | {call.index: turns // 2})
        elif isinstance(call, Branches):
            total += count_at(call.paths[0][1], point)
        total += 1
    return total


def expanded(calls: Sequence[Logged], point: Point) -> Iterator[Call]:
    """The calls of a run at these sizes."""
    numbers: dict[Any, Any] = dict(point)

    def number(atom: Any) -> Any:
        if isinstance(atom, _Items):
            return _Items(number(atom.length), atom.parts and tuple(map(number, atom.parts)))
        if not isinstance(atom, sympy.Basic):
            return atom
        if atom not in numbers:
            try:
                numbers[atom] = evaluate(atom, point)
            except NotImplementedError:
                numbers[atom] = _ANY
        return numbers[atom]

    for call in calls:
        if isinstance(call, Call):
            yield Call(call.function, tuple(map(number, call.arguments)), call.is_direct)
            continue
        if isinstance(call, Branches):
            yield from expanded(call.calls_at(point), point)
            continue
        carried = {symbol: evaluate(start, point) for symbol, start in call.starts.items()}
        for turn in range(int(evaluate(call.count, point))):
            at = point | carried | {call.index: turn}
            for conditions, inner, updates in call.paths:
                if all(evaluate(condition, at) for condition in conditions):
                    yield from expanded(inner, at)
                    carried = {symbol: evaluate(updates[symbol], at) for symbol in carried}


def agree(a: Call, b: Call) -> bool:
    return bool(a.function == b.function) and _all_agree(a.arguments, b.arguments)


def _all_agree(ours: tuple[Any, ...], theirs: tuple[Any, ...]) -> bool:
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(
        a is _ANY or b is _ANY or a == b or _are_alike(a, b) for a, b in pairs
    )


def _are_alike(a: Any, b: Any) -> bool:
    if isinstance(a, _Items) and isinstance(b, _Items):
        return a.length == b.length and (
            a.parts is None or b.parts is None or _all_agree(a.parts, b.parts)
        )
    if not (isinstance(a, float) and isinstance(b, float)):
        return False
    return math.isclose(a, b, rel_tol=1e-9) or (math.isnan(a) and math.isnan(b))
