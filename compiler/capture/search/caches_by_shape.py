"""Proves that what calls keep for their sizes, such as a mask, is only a cache.

Each case is traced again in every state that calls can lead to. There the earlier calls' sizes are
symbols of their own, so that the model's test of its cache is traced both ways.
"""

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import sympy

from ..base.errors import Interrupt
from ..base.structure import with_children
from ..heap.snapshots import Snapshot, is_immutable, same_content
from ..ir.analysis import Numbering
from ..model.subject import Subject
from ..sizes.arithmetic import Condition, Size, plain
from ..sizes.domain import Domain
from ..sizes.oracle import Undecided
from ..sizes.symbols import SYMBOLIC, earlier_symbol
from ..tracer.memory import Memory
from ..tracer.retained_values import Formulas
from ..tracer.tensors import Traced
from .table_prefixes import shorten_tables
from .trace import Trace, trace

_MOST_TRACES_PER_CASE = 64


def are_only_caches(subject: Subject, originals: Sequence[Trace]) -> bool:
    base, numbering, formulas = subject.snapshot, Numbering(), Formulas(subject.inventory)
    states, budget = [_State(base, base, formulas)], _MOST_TRACES_PER_CASE * len(originals)
    try:
        for state in states:
            subject.snapshot = state.snapshot
            state.snapshot.restore()
            for original in originals:
                for again in state.traces(subject, original):
                    budget -= 1
                    if budget < 0 or not original.agrees_with(again, numbering):
                        return False
                    for change in again.effects:
                        change.referrer.write(change.new)
                    after = _State(subject.look(), base, formulas)
                    state.snapshot.restore()
                    if all(after.description != known.description for known in states):
                        states.append(after)
    except (Interrupt, Exception):
        return False
    finally:
        subject.snapshot = base
        base.restore()
    return True


class _State:
    """Python's state after some calls. Two with equal descriptions act alike."""

    def __init__(self, snapshot: Snapshot, base: Snapshot, formulas: Formulas) -> None:
        self.snapshot, self._formulas = snapshot, formulas
        self._limits: dict[sympy.Symbol, tuple[Size, Size]] = {}
        self._symbols: dict[tuple[int, sympy.Symbol], sympy.Symbol] = {}
        first = {(type(h), id(h.target)): content for h, content in base.contents.items()}
        self._changed = {
            referrer: content
            for referrer, content in snapshot.contents.items()
            if (key := (type(referrer), id(referrer.target))) not in first
            or not same_content(first[key], content)
        }
        # What a call made is known by its place in this order, and not by its address.
        self._made = {id(h.target): i for i, h in enumerate(self._changed)}
        self._made = {key: place for key, place in self._made.items() if key not in base.seen}
        self.description = (
            [
                (
                    self._described(referrer.target),
                    [self._described(item) for item in _items(content)],
                )
                for referrer, content in self._changed.items()
            ],
            self._limits,
        )

    def _renamed(self, oracle: Any, size: Any) -> Size | None:
        if not isinstance(size, sympy.Basic):
            return cast(int, size)
        if not size.free_symbols <= oracle.domain.limits.keys():
            return None
        for symbol in sorted(size.free_symbols, key=str):
            if (id(oracle), symbol) not in self._symbols:
                ends = oracle.domain.limits[symbol]
                earlier = earlier_symbol(len(self._symbols), ends[0])
                self._symbols[id(oracle), symbol], self._limits[earlier] = earlier, ends
        return sympy.sympify(size).xreplace(
            {s: self._symbols[id(oracle), s] for s in size.free_symbols}
        )

    def _described(self, item: Any) -> Hashable:
        if isinstance(item, SYMBOLIC):
            return type(item), self._renamed(item.node.shape_env, item.node._expr)
        if isinstance(item, Traced):
            rename = functools.partial(self._renamed, item.traced_sizes)
            formula = self._formulas.of(item.traced_view, rename)
            strides = formula and tuple(map(rename, item.traced_view.layout.strides))
            return formula, strides, self._made.setdefault(id(item), -1 - len(self._made))
        if isinstance(item, tuple):
            return type(item), *map(self._described, item)
        if is_immutable(item):
            return repr(item)
        place = self._made.get(id(item), self._made.get(id(getattr(item, "__dict__", item))))
        if place is None or callable(item) and hasattr(item, "__code__"):
            return id(item)
        return type(item), place

    def traces(self, subject: Subject, original: Trace) -> Iterator[Trace]:
        """One for each way in which the case's sizes can relate to the earlier ones."""
        case = original.case
        names = case.names | dict.fromkeys(self._limits, "an earlier size")
        whole = Domain(case.domain.limits | self._limits, case.domain.facts)
        pending: list[tuple[Domain, dict[Size, Size]]] = [(whole, {})]
        while pending:
            domain, equals = pending.pop()
            part = replace(case, domain=domain, names=names)
            install = functools.partial(self._install, equals)
            try:
                again = trace(subject, part, original.settings.copy(), install)
            except Undecided as fork:
                if len(domain.facts) + len(pending) > _MOST_TRACES_PER_CASE:
                    raise
                for side in (fork.condition, sympy.Not(fork.condition)):
                    pending.append((domain.assuming(side), equals | self._solved(side)))
                continue
            if self.snapshot.lasting_change():
                raise Interrupt
            shorten_tables(again, self._limits)
            yield again

    def _solved(self, condition: Condition) -> dict[Size, Size]:
        """A term of the earlier sizes that the condition makes equal to one of the present."""
        if isinstance(condition, sympy.And):
            return {a: b for part in condition.args for a, b in self._solved(part).items()}
        if not isinstance(condition, sympy.Eq):
            return {}
        present, earlier = (condition.lhs - condition.rhs).as_independent(
            *self._limits, as_Add=True
        )
        sign, term = earlier.as_coeff_Mul()
        return {term: -sign * present} if sign in (1, -1) else {}

    def _install(self, equals: dict[Size, Size], memory: Memory) -> None:
        """Replaces what earlier traces left by objects of this one, where that can be done."""
        tensors: dict[int, Any] = {}
        present = {earlier: symbol for (_, symbol), earlier in self._symbols.items()}

        def rename(oracle: Any, old: Any) -> Size | None:
            size = self._renamed(oracle, old)
            if not isinstance(size, sympy.Basic):
                return size
            return plain(as_now(size.xreplace(equals)))

        @functools.cache
        def as_now(size: sympy.Expr) -> sympy.Expr:
            """Where the finer grid has the same size as before, so has the coarser."""
            now = size.xreplace(present)
            if now == size or (size.is_integer and memory.sizes.domain.proves(sympy.Eq(size, now))):
                return now
            return sympy.sympify(size.func(*map(as_now, size.args))) if size.args else size

        def revived(item: Any) -> Any:
            if isinstance(item, SYMBOLIC):
                size = rename(item.node.shape_env, item.node._expr)
                is_int = item.node.pytype is int
                return memory.sizes.number(size) if size is not None and is_int else item
            if not isinstance(item, Traced):
                return _mapped(revived, item)
            if id(item) not in tensors:
                renaming = functools.partial(rename, item.traced_sizes)
                is_usable = self._described(item)[0] is not None  # type: ignore[index]
                view = is_usable and memory.revived(item.traced_view, renaming)
                tensors[id(item)] = memory.tensor(view) if view else item
            return tensors[id(item)]

        for referrer, content in self._changed.items():
            is_dict = isinstance(content, dict)
            values = [revived(item) for item in (content.values() if is_dict else content)]
            referrer.write(dict(zip(content, values, strict=True)) if is_dict else values)


def _items(content: Any) -> list[Any]:
    return list(content.items() if isinstance(content, dict) else content)


def _mapped(function: Callable[[Any], Any], item: Any) -> Any:
    """A tuple with the function's results for its parts. Anything else stays as it is."""
    parts = [function(part) for part in item] if isinstance(item, tuple) else None
    if parts is None or same_content(parts, item):
        return item
    return with_children(item, dict(enumerate(parts)))
