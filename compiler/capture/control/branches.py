"""Traces every side of an `if` on sizes within one variant, and joins what they leave.

A network that pads or resizes in each layer "if need be" would otherwise have a variant for each
combination of answers.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

import sympy
import torch
from torch.utils._sympy import functions as symbolic

from ..base.context import active
from ..base.errors import Interrupt, rethrow, throw
from ..base.source_lines import user_position
from ..heap.referrers import UNBOUND, UNSET, Referrer, Variable, is_unset
from ..heap.snapshots import Snapshot, same_value
from ..ir.nodes import Region, Type
from ..ir.origins import ModuleStack
from ..sizes.arithmetic import Condition, Size, choose, plain
from ..sizes.domain import Domain
from ..sizes.quotients import without_choices
from ..sizes.symbols import index_symbol, plain_type
from ..tracer.layout import Layout, dense_strides
from ..tracer.memory import Memory
from ..tracer.tensors import MayAlias, next_serial
from .joinable import Line
from .state import ControlState

_MOST_PATHS = 8
_OURS = ("__choice__", "__path__", "__ingot_")


class Unjoinable(Interrupt):
    """The statement has to split the sizes after all."""

    def __init__(self, line: Line) -> None:
        super().__init__(line)
        self.line = line


@dataclass
class _Path:
    conditions: tuple[Condition, ...]
    domain: Domain
    region: Region
    contents: dict[Referrer, Any]


class Choice:
    """The statement runs once for each item. To the oracle of sizes it is an open loop."""

    def __init__(self, line: Line, frame: FrameType) -> None:
        self.line, self.frame, self.memory = line, frame, active(Memory)
        self.builder, self.sizes = self.memory.builder, self.memory.sizes
        self.index = index_symbol(len(self.sizes.loops))
        self._conditions: tuple[Condition, ...] = ()
        self._pending: list[tuple[Condition, ...]] = [()]
        self._paths: list[_Path] = []
        self._is_open = False
        # What the `if` node is to give: each one's type, and its tensor on every path.
        self._results: list[tuple[Type, Sequence[torch.Tensor]]] = []

    def __iter__(self) -> Iterator[None]:
        memory, code = self.memory, self.frame.f_code
        names = dict.fromkeys(code.co_varnames + code.co_cellvars + code.co_freevars)
        variables = [Variable(self.frame, name) for name in names if not name.startswith(_OURS)]
        snapshot = active(ControlState).libraries.snapshot([("", self.frame.f_globals)], variables)
        start = next_serial()
        written, rebound = len(memory.journal), len(memory.rebound)
        while self._pending:
            region = self._open(self._pending.pop())
            yield
            rethrow()
            domain = self.sizes.domain
            self._close(region)
            if not self._conditions:
                self.builder.current.nodes += region.nodes
                return
            changed = [storage for storage, _ in memory.journal[written:]] + memory.rebound[
                rebound:
            ]
            if snapshot.lasting_change() or any(storage.serial < start for storage in changed):
                self._give_up()
            contents = {change.referrer: change.new for change in snapshot.changes()}
            self._paths.append(_Path(self._conditions, domain, region, contents))
            snapshot.restore()
            for variable in variables:
                if snapshot.contents[variable][0] is UNBOUND and variable in contents:
                    variable.write([UNSET])
        self._join(snapshot)

    def _open(self, conditions: tuple[Condition, ...]) -> Region:
        self._conditions, self._is_open, region = conditions, True, Region()
        self.memory.enter_path(self, region)
        return region

    def _close(self, region: Region) -> None:
        self.memory.leave_path(region)
        self._is_open = False

    def close(self) -> None:
        """Runs however the statement ends. In the middle of a path, that is an error."""
        if self._is_open:
            self._give_up()

    def owns(self, size: sympy.Basic) -> bool:
        return True

    def narrowed(self, domain: Domain) -> Domain:
        for condition in self._conditions:
            domain = domain.assuming(condition)
        return domain

    def branch(self, condition: Condition) -> bool:
        if len(self._paths) + len(self._pending) + 1 == _MOST_PATHS:
            self._give_up()
        self._pending.append((*self._conditions, sympy.Not(condition)))
        self._conditions = (*self._conditions, condition)
        self.memory.enter_loops()
        return True

    def _give_up(self, *why: str) -> NoReturn:
        throw(Unjoinable(self.line))

    retry = unroll = _give_up

    def _join(self, snapshot: Snapshot) -> None:
        makers: dict[Referrer, Callable[[list[Any]], Any]] = {}
        for referrer in {referrer: None for path in self._paths for referrer in path.contents}:
            sides = [
                path.contents.get(referrer, snapshot.contents[referrer]) for path in self._paths
            ]
            makers[referrer] = self._container(sides)
        tensors = self._emit()
        for referrer, make in makers.items():
            referrer.write(make(tensors))

    def _container(self, sides: Sequence[Any]) -> Callable[[list[Any]], Any]:
        """What makes a list, tuple or dict of the joined parts, given the `if` node's tensors."""
        keys = [list(side if isinstance(side, dict) else range(len(side))) for side in sides]
        if any(each != keys[0] for each in keys):
            self._give_up()
        parts = {key: self._part([side[key] for side in sides]) for key in keys[0]}
        if isinstance(sides[0], dict):
            return lambda tensors: {key: make(tensors) for key, make in parts.items()}
        return lambda tensors: type(sides[0])([make(tensors) for make in parts.values()])

    def _part(self, sides: Sequence[Any]) -> Callable[[list[Any]], Any]:
        # Eager cannot read a variable on a path that leaves it unset.
        given = [side for side in sides if not is_unset(side)]
        kinds = {plain_type(side) for side in given}
        if len(given) == len(sides) and all(same_value(side, sides[0]) for side in sides):
            return lambda tensors: sides[0]
        if kinds in ({int}, {bool}):
            number = self._number([given[0] if is_unset(s) else s for s in sides])
            return lambda tensors: number
        if len(given) < len(sides):
            self._give_up()
        if kinds in ({tuple}, {torch.Size}):
            return self._container(sides)
        if not all(isinstance(side, torch.Tensor) for side in sides):
            self._give_up()
        types = [self.memory.view_of(side).type for side in sides]
        if len({(each.dtype, len(each.shape)) for each in types}) > 1:
            self._give_up()
        shape = [self._size(sizes) for sizes in zip(*(each.shape for each in types), strict=True)]
        place = len(self._results)
        self._results.append((Type(types[0].dtype, shape), sides))
        return lambda tensors: tensors[place]

    def _number(self, sides: Sequence[Any]) -> Any:
        oracle = self.sizes
        sizes = list(map(oracle.expression, sides))
        if not all(oracle.expressible(size) and self._is_defined(size) for size in sizes):
            self._give_up()
        if plain_type(sides[0]) is int:
            return oracle.number(self._size(sizes))
        pairs = zip(self._paths, sizes, strict=True)
        condition = sympy.Or(*(sympy.And(*path.conditions, truth) for path, truth in pairs))
        truth = oracle.domain.truth(condition)
        return oracle.number(condition) if truth is None else truth

    def _size(self, sizes: Sequence[Size]) -> Size:
        """One that is each path's on that path. Often one path's own is such."""
        pairs = list(zip(self._paths, sizes, strict=True))
        if not all(map(self._is_defined, sizes)):
            self._give_up()
        for size in dict.fromkeys(sizes):
            if all(path.domain.proves(sympy.Eq(size, own)) for path, own in pairs):
                return size
        chosen = self._nested(pairs, 0, choose)
        return plain(without_choices(self.sizes.domain, sympy.sympify(chosen)))

    def _is_defined(self, size: Size) -> bool:
        """Whether it can be computed on the other paths too."""
        divisions = sympy.sympify(size).atoms(symbolic.FloorDiv, symbolic.Mod, symbolic.PythonMod)
        return all(self.sizes.domain.proves(sympy.Ne(d.args[1], 0)) for d in divisions)

    def _nested[T](
        self, pairs: list[tuple[_Path, T]], depth: int, pick: Callable[[Condition, T, T], T]
    ) -> T:
        if len(pairs) == 1:
            return pairs[0][1]
        condition = pairs[0][0].conditions[depth]
        taken = [pair for pair in pairs if pair[0].conditions[depth] == condition]
        yes, no = (self._nested(side, depth + 1, pick) for side in (taken, pairs[len(taken) :]))
        return pick(condition, yes, no)

    def _emit(self) -> list[Any]:
        memory = self.memory
        types = [wanted for wanted, _ in self._results]
        for number, path in enumerate(self._paths):
            self._conditions = path.conditions
            self.memory.enter_path(self, path.region)
            values = [memory.value_of(sides[number]) for _, sides in self._results]
            path.region.results = list(map(memory.respelled, values, types))
            self._close(path.region)

        def either(condition: Condition, yes: Region, no: Region) -> Region:
            with self.builder.inside(Region()) as region:
                node = self.builder.emit_node("if", [], types, [condition], regions=[yes, no])
            region.results = list(node.results)
            return region

        self.builder.origin = active(ModuleStack).origin(user_position())
        whole = self._nested([(path, path.region) for path in self._paths], 0, either)
        self.builder.current.nodes += whole.nodes
        may_alias = MayAlias("this line may leave a tensor as it was", user_position())
        tensors = []
        for value, (_, sides) in zip(whole.results, self._results, strict=True):
            views = list(map(memory.view_of, sides))
            is_dense = all(view.layout == Layout(dense_strides(view.shape)) for view in views)
            joined = memory.fresh(value, Layout(dense_strides(value.shape), is_dense))
            for view in views:
                memory.choose(joined.storage, view.storage, may_alias)
            tensors.append(memory.tensor(joined))
        return tensors
