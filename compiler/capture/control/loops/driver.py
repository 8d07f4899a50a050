"""Drives a `for` statement: its body runs once as a trial, then once for each path through it."""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any, NoReturn

import sympy

from ...base.context import active
from ...base.errors import (
    Position,
    Refusal,
    Retrace,
    describe,
    raised_at,
    rethrow,
    throw,
    user_position,
)
from ...heap.referrers import Variable
from ...ir.nodes import Region, Value
from ...ir.origins import ModuleStack
from ...sizes.arithmetic import Condition, Size, plain
from ...sizes.domain import Domain
from ...sizes.oracle import MOST_ENUMERATED
from ...sizes.symbols import LATE_NAME, index_symbol
from ...tracer.memory import Memory
from ...tracer.tensors import next_serial
from ..state import ControlState
from .carried import first_guess
from .carrier import Carrier
from .growth import Growth
from .guess import Iteration
from .plans import MOST_UNROLLED, Mismatch, Plan, Site
from .series import Iterations, Series
from .sharing import Sharing

MOST_PATHS = 64
MOST_NESTED = 8
_MOST_ROUNDS = 12


@dataclass
class _Path:
    conditions: tuple[Condition, ...]
    region: Region


class Loop:
    """The body's Python state is that of `frame`, or else what `roots` reach."""

    def __init__(
        self, series: Series, site: Site, frame: FrameType | None, roots: tuple[Any, ...] = ()
    ) -> None:
        self.memory, self.control = active(Memory), active(ControlState)
        self.builder, self.sizes = self.memory.builder, self.memory.sizes
        self.series, self.site, self.frame, self.roots = series, site, frame, roots
        self.index = index_symbol(len(self.sizes.loops))
        self._is_fixed = isinstance(series.count, int)
        self._key = site.key, self._is_fixed
        self._plan = self.control.plans.by_site.get(self._key, Plan())
        self._is_open = False
        self._first = 0
        self._lists = 0
        self._conditions: tuple[Condition, ...] = ()
        self._pending: list[tuple[Condition, ...]] = []
        self._outer_error = sys.exception()

    def __iter__(self) -> Iterator[Any]:
        if not isinstance(self.series, Iterations):
            return self._items()
        return itertools.chain(self._items(), itertools.repeat(None))

    def _items(self) -> Iterator[Any]:
        series, plan, builder = self.series, self._plan, self.builder
        is_short = self._is_fixed and (series.count <= MOST_UNROLLED or self.control.unrolls_fixed)
        if plan.unrolled or is_short:
            yield from () if isinstance(series, Iterations) else series
            return
        if self.sizes.is_late(series.count):
            throw(Refusal(f"this loop's length is {LATE_NAME}", "use tensor operations"))
        if len(self.sizes.loops) == MOST_NESTED:
            self.unroll(f"loops nest more than {MOST_NESTED} deep", "merge some of them")
        first, last = plan.peeling
        for position in range(first + last):
            if not builder.holds(series.count > position):
                return
            if position < first:
                yield series.item(position)
        stop = plain(series.count - last)
        if plan.stop is not None and self.sizes.expressible(plan.stop):
            stop = builder.min(stop, builder.max(plan.stop, first))
        self._first = first
        if not (yield from self._repeated(plain(stop - first))):
            yield from map(series.item, range(first + 1, series.count))
            return
        for later in (stop, stop + 1):
            if not builder.holds(series.count > later):
                return
            yield series.item(plain(later))
        if builder.holds(series.count > stop + 2):
            self.retry("it does not always stop at the same iteration", "remove the break")

    def _repeated(self, count: Size) -> Generator[Any, None, bool]:
        """Returns False after one real iteration, if that shows a fixed loop to be plain Python."""
        if not self.sizes.expressible(count) or self.builder.is_computed(count):
            self.sizes.needs_fixed(count)
        if self.builder.proves(count <= 0):
            return True
        variables, outputs = self._variables(count)
        if self.builder.proves(count <= 0):
            return True
        roots = [
            ("", root)
            for root in (*self.roots, *self.control.mapped, self.frame and self.frame.f_globals)
        ]
        snapshot = self.control.libraries.snapshot(roots, variables)
        sharing = Sharing(self.memory, next_serial(), self.site.position)
        self._iteration = iteration = Iteration(
            self.memory,
            self.index,
            count,
            sharing,
            snapshot,
            self,
            first_guess,
            self._growth,
            self._plan.computes_ints,
        )
        carrier = Carrier(iteration, snapshot, outputs)
        self.control.snapshots.append((snapshot, self))

        trial = self._open(())
        yield self.series.item(self._first)
        if self._is_fixed and not trial.nodes:
            self._close(trial)
            self.control.snapshots.pop()
            return False
        self.control.plans.kept_fixed |= self._is_fixed
        self._attempt(carrier.learn)
        carrier.undo()
        self._close(trial)

        iteration.at = self.index
        for _ in range(_MOST_ROUNDS):
            iteration.is_stale = sharing.learned = False
            initial = carrier.first()
            parameters = [Value(value.type) for value in initial]
            paths: list[_Path] = []
            self._pending = [()]
            while self._pending and not (iteration.is_stale or sharing.learned):
                if len(paths) == MOST_PATHS:
                    self.unroll(f"its body has over {MOST_PATHS} paths", "use torch.where")
                region = self._open(self._pending.pop())
                carrier.install(parameters, self.index)
                sharing.begin_iteration(iteration.storages)
                yield self.series.item(plain(self._first + self.index))
                self._attempt(carrier.learn)
                if not iteration.is_stale:
                    results = zip(self._attempt(carrier.last), parameters, strict=True)
                    region.results = [self.memory.respelled(v, p.type) for v, p in results]
                paths.append(_Path(self._conditions, region))
                carrier.undo()
                self._close(region)
            if not (iteration.is_stale or sharing.learned):
                break
        else:
            self.retry(
                "what it carries from iteration to iteration never settles", "carry only tensors"
            )

        self.control.snapshots.pop()
        self.builder.origin = active(ModuleStack).origin(self.site.position)
        body = self._joined(paths, 0)
        body.parameters, body.symbols = parameters, [self.index]
        types = [parameter.type for parameter in parameters]
        node = self.builder.emit_node("loop", initial, types, [count], regions=[body])
        carrier.install(list(node.results), count)
        sharing.link(iteration.storages, has_run=self.builder.proves(count > 0))
        return True

    def _variables(self, count: Size) -> tuple[list[Variable], list[Variable]]:
        """Those that an iteration may read, and those that only the code after the loop does."""
        if self.frame is None:
            return [], []
        code = self.frame.f_code
        names = dict.fromkeys(code.co_varnames + code.co_cellvars + code.co_freevars)
        read = [Variable(self.frame, name) for name in names if name in self.site.at_start]
        later = self.site.at_end - self.site.at_start
        outputs = [Variable(self.frame, name) for name in names if name in later]
        if outputs and not self.builder.proves(count > 0):
            if all(hasattr(variable.read()[0], "dtype") for variable in outputs):
                return read + outputs, []
            self.builder.holds(count > 0)
        return read, outputs

    def _growth(self, iteration: Iteration, name: str, old: Any, new: Any) -> Growth:
        number, self._lists = self._lists, self._lists + 1

        def prefer(axis: int) -> None:
            plan = self.control.plans.by_site.get(self._key, Plan())
            if number not in dict(plan.axes):
                self._replan(replace(plan, axes=(*plan.axes, (number, axis))))

        return Growth(iteration, name, old, new, dict(self._plan.axes).get(number, 0), prefer)

    def _open(self, conditions: tuple[Condition, ...]) -> Region:
        region = Region()
        self._is_open = True
        self._conditions = self._iteration.conditions = conditions
        self.memory.enter_path(self, region)
        return region

    def _close(self, region: Region) -> None:
        self.memory.leave_path(region)
        self._is_open = False

    def narrowed(self, domain: Domain) -> Domain:
        domain = domain.with_index(self.index, self._iteration.count).with_symbols(
            self._iteration.ranges
        )
        for condition in self._conditions:
            domain = domain.assuming(condition)
        return domain

    def owns(self, size: sympy.Basic) -> bool:
        return bool(size.has(self.index, *self._iteration.ranges))

    def branch(self, condition: Condition) -> bool:
        if len(self._conditions) == MOST_PATHS:
            self.unroll(f"its body has over {MOST_PATHS} paths", "use torch.where")
        self._pending.append((*self._conditions, sympy.Not(condition)))
        self._conditions = self._iteration.conditions = (*self._conditions, condition)
        self.memory.enter_loops()
        return True

    def _joined(self, paths: list[_Path], depth: int) -> Region:
        if len(paths) == 1:
            return paths[0].region
        condition, region = paths[0].conditions[depth], Region()
        taken = [path for path in paths if path.conditions[depth] == condition]
        sides = [self._joined(side, depth + 1) for side in (taken, paths[len(taken) :])]
        with self.builder.inside(region):
            types = [value.type for value in sides[0].results]
            node = self.builder.emit_node("if", [], types, [condition], regions=sides)
        region.results = list(node.results)
        return region

    def _attempt[T](self, action: Callable[[], T]) -> T:
        rethrow()
        try:
            return action()
        except Mismatch as mismatch:
            self.retry(mismatch.reason, mismatch.remedy, self.site.position)

    def close(self) -> None:
        """Runs however the statement ends. Inside an iteration, that is a break or an error."""
        if not self._is_open:
            return
        rethrow()
        error = sys.exception()
        if error is not self._outer_error and error is not None:
            iterations = [
                c.xreplace({self.index: self.index - self._first}) for c in self._conditions
            ]
            where = " and ".join(map(self.sizes.in_words, iterations))
            reason = f"{describe(error)}{f' where {where}' if where else ''}"
            if isinstance(error, Exception):
                self.retry(reason, "", raised_at(error))
            return
        if self._plan.stop is None and (iteration := self._stopping_iteration()) is not None:
            self._replan(replace(self._plan, stop=plain(self._first + iteration)))
        self.retry("it ends early, by break or return", "put the limit in its range")

    def _stopping_iteration(self) -> Size | None:
        """The first iteration that meets the latest condition, if that is linear in the index."""
        condition = self._conditions[-1] if self._conditions else sympy.true
        gap = (
            sympy.expand(condition.lhs - condition.rhs)
            if condition.is_Relational
            else self.index**2
        )
        slope = gap.coeff(self.index)
        root: sympy.Expr = self.index - gap * slope
        if slope not in (1, -1) or self.owns(root):
            return None
        return root + int(condition.rel_op in ("<", ">"))

    def _replan(self, plan: Plan) -> NoReturn:
        self.control.plans.by_site[self._key] = plan
        throw(Retrace())

    def retry(self, reason: str, remedy: str, position: Position | None = None) -> NoReturn:
        if plan := self._plan.peeled_more():
            self._replan(plan)
        self.unroll(reason, remedy, position)

    def unroll(self, reason: str, remedy: str, position: Position | None = None) -> NoReturn:
        count, sizes = self.series.count, self.sizes
        if isinstance(count, int) or sizes.domain.values(count, MOST_ENUMERATED):
            self._replan(Plan(unrolled=True))
        position = position or user_position()
        where = (
            "this loop" if position == self.site.position else f"the loop at {self.site.position}"
        )
        refusal = Refusal(f"{where} cannot stay a loop: {reason}", remedy, position)
        refusal.details.append(f"It runs {sizes.in_words(count)} times; a fixed count is unrolled.")
        throw(refusal)


def _own_site(purpose: str) -> Site:
    position = user_position()
    return Site((purpose, position), position)


def _drive(series: Series, site: Site, step: Callable[[Any], None]) -> None:
    loop = Loop(series, site, None, (step,))
    try:
        for item in loop:
            step(item)
    finally:
        loop.close()


def collected(
    series: Series, step: Callable[[Any], list[Any]], site: Site | None = None
) -> list[Any]:
    """`[part for item in series for part in step(item)]`."""
    results: list[Any] = []
    _drive(series, site or _own_site("collect"), lambda item: results.extend(step(item)))
    return results


def folded(series: Series, step: Callable[[Any, Any], Any], start: Any) -> Any:
    total = [start]
    _drive(series, _own_site("fold"), lambda x: operator.setitem(total, 0, step(total[0], x)))
    return total[0]
