"""Drives a `for` statement: its body runs once as a trial, then once for each path through it."""

from __future__ import annotations

import copy
import itertools
import operator
import sys
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any, NoReturn

import sympy
import torch

from ...base.context import active
from ...base.errors import Refusal, Retrace, describe, rethrow, throw
from ...base.source_lines import Position, library_position, raised_at, user_position
from ...heap.referrers import Variable, is_unset
from ...heap.snapshots import Snapshot
from ...ir.nodes import Region, Type, Value
from ...ir.origins import ModuleStack
from ...lowering.array import Array
from ...sizes.arithmetic import Condition, Size, plain
from ...sizes.domain import Domain
from ...sizes.oracle import MOST_ENUMERATED
from ...sizes.symbols import index_symbol
from ...tracer.data_dependent_shapes import ValueSizes
from ...tracer.memory import Memory
from ...tracer.tensors import next_serial
from .. import jumps
from ..state import ControlState
from ..values import forks
from . import carried, resizing
from .alias_analysis import AliasAnalysis
from .carrier import Carrier
from .growth import Growth
from .guess import Iteration
from .plans import MOST_UNROLLED, Mismatch, Plan, Site
from .series import Endless, Iterations, Series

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
        self._is_fixed = isinstance(series.count, int) and not isinstance(series, Endless)
        self._key = site.key, self._is_fixed
        is_long = site.key[:2] in (self.control.marks.long_loops or ())
        self._plan = self.control.plans.by_site.get(self._key, Plan(is_open_ended=is_long))
        if self._plan.is_open_ended and isinstance(series, Iterations):
            self.series = Endless()
        elif active(ValueSizes).applies_to(series.count):
            self.series = copy.copy(series)
            self.series.count = active(ValueSizes).size(series.count)
        self._late_sizes = len(self.sizes.late)
        self._is_open = False
        self._first = 0
        self._lists = 0
        self._conditions: tuple[Condition, ...] = ()
        self._pending: list[tuple[Condition, ...]] = []
        self._outer_error = sys.exception()
        self._position = site.position or library_position(frame or sys._getframe())

    @property
    def is_open_ended(self) -> bool:
        return self._plan.is_open_ended

    def __iter__(self) -> Iterator[Any]:
        if self.is_open_ended:
            return self._until_stopped()
        if not isinstance(self.series, Iterations | Endless):
            return self._items()
        first = self._items() if isinstance(self.series, Iterations) else ()
        return itertools.chain(first, self._one_by_one())

    def _one_by_one(self) -> Iterator[Any]:
        for position in itertools.count():
            self._notice_jumps()
            yield self.series.item(position)

    def _notice_jumps(self) -> None:
        if not self.is_open_ended and jumps.may_have_jumped(self.frame):
            self._replan(Plan(is_open_ended=True))

    def _check_depth(self) -> None:
        if len(self.sizes.loops) == MOST_NESTED:
            self.unroll(f"loops nest more than {MOST_NESTED} deep", "merge some of them")

    def _until_stopped(self) -> Iterator[Any]:
        self._check_depth()
        self._first, _ = self._plan.peeling
        for position in range(self._first):
            if not self.builder.holds(self.series.count > position):
                return
            yield self.series.item(position)
        if jumps.flag(self.frame) is not True:
            yield from self._repeated(plain(self.series.count - self._first))

    def _items(self) -> Iterator[Any]:
        series, plan, builder = self.series, self._plan, self.builder
        is_short = self._is_fixed and (series.count <= MOST_UNROLLED or self.control.unrolls_fixed)
        if plan.unrolled or is_short:
            yield from () if isinstance(series, Iterations) else series
            return
        self._check_depth()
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
        goes_on = self._goes_on(0, count)
        variables, outputs = self._variables(count, goes_on)
        if self.builder.proves(count <= 0):
            return True
        roots = [
            ("", root)
            for root in (*self.roots, *self.control.mapped, self.frame and self.frame.f_globals)
        ]
        snapshot = self.control.libraries.snapshot(roots, variables)
        self._iteration = iteration = self._new_iteration(count, snapshot)
        aliasing, carrier = iteration.aliasing, Carrier(iteration, snapshot, outputs)
        self.control.snapshots.append((snapshot, self))

        trial = self._open(())
        jumps.clear(self.frame)
        yield self.series.item(self._first)
        self._notice_jumps()
        if self._is_fixed and not trial.nodes and not iteration.is_open_ended:
            self._close(trial)
            self.control.snapshots.pop()
            return False
        self.control.plans.kept_fixed |= self._is_fixed
        self._attempt(carrier.learn)
        carrier.undo()
        self._close(trial)

        iteration.at = self.index
        for _ in range(_MOST_ROUNDS):
            iteration.is_stale = aliasing.learned = False
            initial = carrier.first()
            parameters = [Value(iteration.declared.get(value, value.type)) for value in initial]
            paths: list[_Path] = []
            self._pending = [()]
            while self._pending and not (iteration.is_stale or aliasing.learned):
                if len(paths) == MOST_PATHS:
                    self.unroll(f"its body has over {MOST_PATHS} paths", "use torch.where")
                region = self._open(self._pending.pop())
                carrier.install(parameters, self.index)
                aliasing.begin_iteration(iteration.storages)
                jumps.clear(self.frame)
                yield self.series.item(plain(self._first + self.index))
                self._notice_jumps()
                self._attempt(carrier.learn)
                if not iteration.is_stale:
                    results = zip(self._attempt(carrier.last), parameters, strict=True)
                    region.results = [iteration.conformed(v, p.type) for v, p in results]
                    if iteration.is_open_ended:
                        step = plain(self.index + 1)
                        region.results[:0] = self._steering(self._goes_on(step, count), step)
                paths.append(_Path(self._conditions, region))
                carrier.undo()
                self._close(region)
            if not (iteration.is_stale or aliasing.learned):
                break
        else:
            self.retry(
                "what it carries from iteration to iteration never settles", "carry only tensors"
            )

        self.control.snapshots.pop()
        self.builder.origin = active(ModuleStack).origin(self.site.position)
        body = self._joined(paths, 0)
        body.parameters, iteration.has_ended = parameters, True
        if iteration.is_open_ended:
            carrier.install(self._emit_while(goes_on, initial, body), self.index)
        else:
            body.symbols, types = [self.index], [parameter.type for parameter in parameters]
            node = self.builder.emit_node("loop", initial, types, [count], regions=[body])
            carrier.install(list(node.results), count)
        aliasing.link(iteration.storages, has_run=self.builder.proves(goes_on))
        return True

    def _new_iteration(self, count: Size, snapshot: Snapshot) -> Iteration:
        is_open_ended = self.is_open_ended
        if is_open_ended:
            self._index_range = self.memory.late_size(count)
            self.index = self._index_range[0]
        guesses = resizing if is_open_ended else carried
        return Iteration(
            self.memory,
            self.index,
            count,
            AliasAnalysis(self.memory, next_serial(), self.site.position),
            snapshot,
            self,
            guesses.first_guess,
            guesses.final_guess,
            resizing.ResizedList if is_open_ended else self._growth,
            self._plan.computes_ints,
            self.sizes.newer_than_now(),
            is_open_ended,
        )

    def _goes_on(self, iterations: Size, count: Size) -> Condition:
        has_more = isinstance(self.series, Endless) or iterations < count
        return sympy.And(has_more, sympy.Not(self.sizes.expression(jumps.flag(self.frame))))

    def _steering(self, goes_on: Condition, iterations: Size) -> list[Value]:
        """What a `while` carries first: its flag, and its index as the size of an empty tensor."""
        truth = self.sizes.truth(goes_on)
        flag = Array.full(self.builder, goes_on if truth is None else truth, torch.bool)
        return [flag.value(), Array.full(self.builder, 0, torch.bool, (iterations, 0)).value()]

    def _emit_while(self, goes_on: Condition, initial: list[Value], body: Region) -> list[Value]:
        body.parameters.insert(0, Value(Type(torch.bool, (self.index, 0))))
        operands = [*self._steering(goes_on, 0), *initial]
        types = [parameter.type for parameter in body.parameters]
        node = self.builder.emit_node("while", operands, types, regions=[body])
        named = {size for each in types for size in each.shape}
        node.late = tuple(x for x in (self._index_range, *self._iteration.resized) if x[0] in named)
        return list(node.results[1:])

    def _variables(self, count: Size, runs: Condition) -> tuple[list[Variable], list[Variable]]:
        """Those that an iteration may read, and those that only the code after the loop does."""
        if self.frame is None:
            return [], []
        code = self.frame.f_code
        names = dict.fromkeys(code.co_varnames + code.co_cellvars + code.co_freevars)
        read = [Variable(self.frame, name) for name in names if name in self.site.at_start]
        later = self.site.at_end - self.site.at_start
        outputs = [Variable(self.frame, name) for name in names if name in later]
        if outputs and not self.builder.proves(runs):
            unset = [variable for variable in outputs if is_unset(variable.read()[0])]
            if self.is_open_ended or self.sizes.depends_on_values(runs):
                read, outputs = read + [x for x in outputs if x not in unset], unset
                if unset:
                    self.builder.require(
                        runs, f"{unset[0].name} is set only by a loop that did not run"
                    )
            elif all(hasattr(variable.read()[0], "dtype") for variable in outputs):
                return read + outputs, []
            else:
                self.builder.holds(count > 0)
        if self.is_open_ended and jumps.has_flags(self.frame):
            has_result = jumps.flag(self.frame, jumps.RETURNED) is not False
            (read if has_result else outputs).append(Variable(self.frame, jumps.RESULT))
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
            if mismatch.is_of_sizes and self._may_resize():
                self._replan(Plan(is_open_ended=True))
            self.retry(mismatch.reason, mismatch.remedy, self.site.position)

    def _may_resize(self) -> bool:
        """An open-ended loop has no backward pass and is slower, so it is the last resort."""
        if self.is_open_ended or self.builder.is_differentiated:
            return False
        if self.control.marks.levels:
            return self._plan.attempt > 0
        count = self.series.count
        is_short = isinstance(count, int) or self.sizes.domain.values(count, MOST_ENUMERATED)
        return not is_short and self._plan.peeled_more() is None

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
        is_counted = not self.is_open_ended
        if (
            is_counted
            and self._plan.stop is None
            and (iteration := self._stopping_iteration()) is not None
        ):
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
        plan = self._plan.peeled_more()
        has_late_sizes = len(self.sizes.late) > self._late_sizes
        if not self.is_open_ended and (has_late_sizes or (self.control.marks.levels and not plan)):
            plan = Plan(is_open_ended=True)
        if plan:
            self._replan(plan)
        self.unroll(reason, remedy, position)

    def unroll(self, reason: str, remedy: str, position: Position | None = None) -> NoReturn:
        count, sizes = self.series.count, self.sizes
        is_known = not isinstance(self.series, Endless) and not sizes.depends_on_values(count)
        if is_known and (isinstance(count, int) or sizes.domain.values(count, MOST_ENUMERATED)):
            self._replan(Plan(unrolled=True))
        position = position or user_position()
        where = "this loop" if position == self._position else f"the loop at {self._position}"
        refusal = Refusal(f"{where} cannot stay a loop: {reason}", remedy, position)
        if is_known:
            times = sizes.in_words(count)
            refusal.details.append(f"It runs {times} times; a fixed count is unrolled.")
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
    extend = forks.each_step(lambda item: results.extend(step(item)))
    _drive(series, site or _own_site("collect"), extend)
    return results


def folded(series: Series, step: Callable[[Any, Any], Any], start: Any) -> Any:
    total = [start]
    _drive(series, _own_site("fold"), lambda x: operator.setitem(total, 0, step(total[0], x)))
    return total[0]
