"""Makes one Python value of those that the paths through a branch leave."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import sympy
import torch

from ...base.source_lines import user_position
from ...base.structure import with_children
from ...heap.referrers import is_unset, own_attributes
from ...heap.snapshots import Snapshot, is_immutable, same_value
from ...ir.nodes import Value
from ...lowering.scalars import as_array
from ...sizes.arithmetic import Condition, Size
from ...sizes.symbols import SYMBOLIC, is_numpys, plain_type
from ...tracer.known_values import computed_number
from ...tracer.layout import Layout, dense_strides
from ...tracer.memory import Memory
from ...tracer.tensors import MayAlias, Traced, refuse_expanded
from ..loops import columns
from ..loops.carried import differ_beside_parts, parts_of
from ..loops.forms import form_of
from ..loops.guess import in_words
from ..loops.lists import Run
from ..loops.plans import Mismatch
from .paths import Path, Slot

# A value on each path after which it may be read.
type Sides = dict[Path, Any]
# Gives the joined value, once the slots have theirs.
type Maker = Callable[[], Any]

_NUMBER_TYPES: dict[type, torch.dtype] = {bool: torch.bool, int: torch.int64, float: torch.float64}


def _shared(name: str) -> Mismatch:
    return Mismatch(
        f"{name} is shared with another name on only one side of this branch", "copy it there"
    )


def _remedy(kinds: set[type]) -> str:
    if kinds == {int, float}:
        return "make it a float on both sides, as by starting from 0.0"
    if (
        len(kinds) > 1
        and any(issubclass(kind, torch.Tensor) for kind in kinds - {torch.nn.Parameter})
        and kinds & {int, float, type(None)}
    ):
        return "make it a tensor on both sides, as by starting from torch.zeros"
    return "give it one type on both sides"


class Merger:
    """`conditions` has each path's, if the branch is one test of what is known outside it."""

    def __init__(
        self,
        memory: Memory,
        snapshot: Snapshot,
        is_inner: Callable[[Size], bool],
        conditions: dict[Path, Condition],
    ) -> None:
        self.slots: list[Slot] = []
        self._memory, self._snapshot = memory, snapshot
        self._is_inner, self._conditions = is_inner, conditions
        self._makers: dict[tuple[tuple[Path, int], ...], Maker] = {}
        # By id: the new containers that are being joined, and the objects that stay as they are.
        self._containers: dict[int, str] = {}
        self._kept: set[int] = set()

    def check_aliases(self) -> None:
        """Once all is joined. A joined container is a copy, which other referrers would not see."""
        for held in self._kept & self._containers.keys():
            raise _shared(self._containers[held])

    def slot(self, makers: dict[Path, Callable[[], Value]]) -> Callable[[], Value]:
        self.slots.append(slot := Slot(makers))

        def joined() -> Value:
            assert slot.joined is not None
            return slot.joined

        return joined

    def value(self, name: str, sides: Sides) -> Maker:
        """Two names for one object stay that."""
        key = tuple((path, id(side)) for path, side in sides.items())
        if key not in self._makers:
            self._makers[key] = functools.cache(self._value(name, sides))
        return self._makers[key]

    def _value(self, name: str, sides: Sides) -> Maker:
        first, *others = sides.values()
        is_one = all(same_value(first, other) for other in others)
        if (
            is_one
            and self._is_outer(first)
            and (others or is_immutable(first) or id(first) in self._snapshot.seen)
        ):
            return lambda: first
        if not others and not is_unset(first) and not self._holds_stand_ins(first):
            self._kept.update(Snapshot([("", first)]).seen)
            return lambda: first
        kinds = {torch.Tensor if torch.is_tensor(x) else plain_type(x) for x in sides.values()}
        if len(kinds) == 1 and not any(map(is_numpys, sides.values())):
            (kind,) = kinds
            if kind is torch.Tensor:
                return self._tensor(name, sides)
            if kind in _NUMBER_TYPES:
                return self._number(kind, sides)
            if parts_of(first) is not None:
                return self._container(name, sides)
        raise self._mismatch(name, sides)

    def _is_outer(self, item: Any) -> bool:
        if isinstance(item, SYMBOLIC):
            return not self._is_inner(self._memory.sizes.expression(item))
        if id(item) in self._snapshot.seen:
            return True
        if isinstance(item, tuple):
            return all(map(self._is_outer, item))
        return parts_of(item) is None and not self._holds_stand_ins(item)

    @staticmethod
    def _holds_stand_ins(item: Any) -> bool:
        found = Snapshot([("", item)])
        parts = [x for c in found.contents.values() for x in (c.values() if type(c) is dict else c)]
        return any(isinstance(x, (Traced, Run, *SYMBOLIC)) for x in (*found.seen.values(), *parts))

    def _mismatch(self, name: str, sides: Sides) -> Mismatch:
        words = list(dict.fromkeys(in_words(self._memory, side) for side in sides.values()))
        if any(map(is_unset, sides.values())):
            return Mismatch(f"{name} is set on only one side of this branch", "set it before that")
        first, second = words[0], words[1] if words[1:] else "another"
        return Mismatch(
            f"{name} is {first} on one side of this branch and {second} on the other",
            _remedy({plain_type(side) for side in sides.values()}),
        )

    def _tensor(self, name: str, sides: Sides) -> Maker:
        memory = self._memory
        with memory.taking_either_rank():
            views = {path: memory.view_of(side) for path, side in sides.items()}
        if any(map(own_attributes, sides.values())):
            raise Mismatch(f"{name} has attributes of its own", "keep them in variables")
        if len({(view.type.dtype, len(view.shape)) for view in views.values()}) > 1:
            raise self._mismatch(name, sides)
        joined = self.slot({path: functools.partial(memory.read, v) for path, v in views.items()})

        def make() -> torch.Tensor:
            is_dense = all(
                view.layout == Layout(dense_strides(view.shape)) for view in views.values()
            )
            view = memory.fresh(joined(), Layout(dense_strides(joined().shape), is_dense))
            if any(each.is_expanded for each in views.values()):
                view.storage.before_write = refuse_expanded
            view.may_be_scalar = any(each.may_be_scalar for each in views.values())
            with memory.taking_either_rank():
                return self._aliasing(memory.tensor(view), list(sides.values()))

        return make

    def _aliasing(self, tensor: torch.Tensor, sources: list[torch.Tensor]) -> torch.Tensor:
        memory = self._memory
        may_alias = MayAlias("this branch may leave two names for one tensor", user_position())
        for source in sources:
            memory.choose(memory.view_of(tensor).storage, memory.view_of(source).storage, may_alias)
        return tensor

    def _number(self, kind: type, sides: Sides) -> Maker:
        memory = self._memory
        if self._conditions and all(type(side) is bool for side in sides.values()):
            condition = sympy.Or(*(self._conditions[path] for path, side in sides.items() if side))
            return lambda: memory.sizes.number(condition)

        def emitted(number: Any) -> Value:
            return as_array(
                memory.builder, memory.sizes.operand(number), _NUMBER_TYPES[kind]
            ).value()

        joined = self.slot({path: functools.partial(emitted, x) for path, x in sides.items()})
        return lambda: memory.sizes.number(computed_number(memory, joined()))

    def _container(self, name: str, sides: Sides) -> Maker:
        first = next(iter(sides.values()))
        if any(differ_beside_parts(first, side) for side in sides.values()):
            raise self._mismatch(name, sides)
        for side in () if isinstance(first, tuple) else sides.values():
            if id(side) in self._snapshot.seen or id(side) in self._containers:
                raise _shared(name)
            self._containers |= dict.fromkeys((id(side), id(getattr(side, "__dict__", side))), name)
        if type(first) in (list, tuple):
            items = self.items(name, sides)
            return lambda: type(first)(items())
        parts = self.parts(
            name,
            {path: dict(parts_of(side) or []) for path, side in sides.items()},
            lambda key: f"{name}[{key!r}]",
        )
        return lambda: with_children(first, parts())

    def parts(self, name: str, sides: Sides, part_name: Callable[[Any], str]) -> Maker:
        """For dicts."""
        keys, *others = (list(side) for side in sides.values())
        kinds = list(map(type, keys))
        for other in others:
            if odd := [key for key in (*keys, *other) if (key in keys) != (key in other)]:
                reason = f"{part_name(odd[0])} is set on only one side of this branch"
                raise Mismatch(reason, "set it before that")
            if other != keys or list(map(type, other)) != kinds:
                reason = f"the sides of this branch fill {name} in different orders"
                raise Mismatch(reason, "set its items before that")
        makers = {
            key: self.value(part_name(key), {path: side[key] for path, side in sides.items()})
            for key in keys
        }
        return lambda: {key: make() for key, make in makers.items()}

    def items(self, name: str, sides: Sides) -> Maker:
        """For lists. From where their lengths part, the items become one run."""
        makers: list[Maker] = []
        for row in zip(*sides.values(), strict=False):
            has_runs = any(isinstance(item, Run) for item in row)
            if has_runs and not all(item is row[0] and self._is_outer(item) for item in row):
                break
            makers.append(self.value(f"{name}[{len(makers)}]", dict(zip(sides, row, strict=True))))
        rests = {path: list(side[len(makers) :]) for path, side in sides.items()}
        if any(rests.values()):
            makers.append(self._run(name, rests))
        return lambda: [make() for make in makers]

    def _run(self, name: str, rests: Sides) -> Maker:
        memory, added = self._memory, [item for rest in rests.values() for item in rest]
        form = form_of(memory, name, added, self._is_inner)
        stacks = {
            path: functools.cache(functools.partial(form.stacked, x)) for path, x in rests.items()
        }

        def emitted(path: Path, number: int) -> Value:
            return stacks[path]()[number].value()

        joined = [
            self.slot({path: functools.partial(emitted, path, number) for path in rests})
            for number in range(len(form.stacked([])))
        ]
        sources = [tensor for item in added for tensor in columns.held_by(item)]
        return lambda: form.run(
            [self._aliasing(columns.column(memory, x()), sources) for x in joined]
        )
