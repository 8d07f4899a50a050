"""What rewritten sources call. With no tracer running, each does what plain Python would."""

import contextlib
import functools
import itertools
import operator
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from ...base.callers import is_models
from ...base.context import active, is_tracing, lasting, user_files
from ...base.errors import describe, refuse, rethrow
from ...base.source_lines import Position
from ...base.text_flow import handler_uses_error
from ...control.branches import Choice
from ...control.joinable import JoinableStatements
from ...control.jumps import either as either
from ...control.jumps import has_flags
from ...control.jumps import negated as negated
from ...control.loops import lists
from ...control.loops.counters import is_int
from ...control.loops.driver import Loop, collected
from ...control.loops.lists import series_of
from ...control.loops.plans import Site
from ...control.loops.series import Endless, Iterations, Range, as_size
from ...control.state import ControlState
from ...control.values.forks import each_step
from ...lowering.computed import ComputingBuilder
from ...sizes.oracle import SizeOracle
from ...sizes.symbols import SYMBOLIC
from ...tracer.assumptions import Assumptions
from ...tracer.memory import Memory
from ...tracer.tensors import Traced
from .caught_errors import CaughtErrors
from .iteration import one_by_one
from .masked_updates import masked_update as masked_update
from .number_table import NumberTable
from .questions import eager_type, plain_number
from .substitutes import substitute as callee
from .value_hooks import ByValue, counted, skippable
from .value_hooks import endless as endless
from .value_hooks import key_number as key_number
from .value_hooks import paths as paths
from .value_hooks import sides as sides
from .value_hooks import truth as truth
from .value_hooks import unset as unset
from .value_tests import expected as expected

# A loop's file and line, its number in that file, and the variables that are live in it.
type _Site = tuple[Any, ...]


def _site(file: str, line: int, number: int, *names: frozenset[str]) -> Site:
    position = Position(user_files()[file], line) if file in user_files() else None
    return Site((file, line, number), position, *names)


def loop(iterable: Any, site: _Site) -> Any:
    if not is_tracing():
        return iterable
    frame = sys._getframe(1)
    series = series_of(iterable := counted(iterable, frame), consume=True)
    if series is not None:
        return Loop(series, _site(*site), frame)
    return skippable(each(iterable), frame) if has_flags(frame) else each(iterable)


def counting(function: Any) -> Any:
    """The `arange` or the progress bar that a `for` statement runs over."""
    if is_tracing() and str(getattr(function, "__module__", "")).startswith("tqdm."):
        if function.__name__ in ("trange", "tnrange"):
            return lambda *ends, **options: callee(range)(*ends)
        return lambda iterable, *args, **options: iterable
    if function is not np.arange or not is_tracing():
        return function
    return lambda *ends, **options: (
        callee(range)(*ends) if torch.SymInt in map(type, ends) else np.arange(*ends, **options)
    )


def choice(line: int, tests: tuple[int, ...]) -> Any:
    """Has an item for each time that a joinable statement is to run."""
    if not is_tracing():
        return (None,)
    frame = sys._getframe(1)
    start = frame.f_code.co_filename, line
    lasting(JoinableStatements).update({(start[0], test): start for test in tests})
    return Choice(start, frame) if start in active(ControlState).joined else (None,)


def leave(iterable: Any) -> None:
    if type(iterable) in (Loop, Choice):
        iterable.close()


def collect(iterable: Any, step: Callable[[Any], list[Any]], site: _Site) -> list[Any]:
    series = series_of(iterable, consume=True) if is_tracing() else None
    if series is None:
        results: list[Any] = []
        extend = functools.partial(_extend, results, step)
        for item in each(iterable):
            (each_step(extend) if is_tracing() else extend)(item)
        return results
    return collected(series, step, _site(*site))


def _extend(results: list[Any], step: Callable[[Any], list[Any]], item: Any) -> None:
    results.extend(step(item))


def each(iterable: Any) -> Any:
    """For a loop that has to take its items one at a time."""
    return iterable if not is_tracing() else one_by_one(iterable)


def iterations(guess: Callable[[], tuple[Any, Any, Any, int]]) -> Any:
    """For a `while` statement: its counter, limit and step, and whether the limit is included."""
    if not is_tracing():
        return itertools.repeat(None)
    try:
        first, limit, step, margin = guess()
    except Exception:
        return Endless()
    is_counted = all(map(is_int, (first, limit, step)))
    sizes = active(SizeOracle)
    if (
        not is_counted
        or any(sizes.depends_on_values(sizes.expression(x)) for x in (first, limit, step))
        or not step
    ):
        return Endless()
    return Iterations(Range.of(*map(as_size, (first, limit + margin, step))).count, lambda _: None)


def unpacked(items: Any, before: int, after: int | None) -> Any:
    """The right side of an assignment to several targets."""
    if is_tracing() and lists.has_runs(items):
        return lists.Spliced(items).unpacked(before, after)
    return items


def identical(a: Any, b: Any) -> bool:
    """`a is b`. A tensor that a loop carries may be any of several."""
    if not is_tracing():
        return a is b
    if eager_type(a) is eager_type(b) and {type(a), type(b)} & {*SYMBOLIC}:
        return plain_number(a) is plain_number(b)
    memory, assumptions = active(Memory), active(Assumptions)
    if a is not b and torch.is_tensor(a) and torch.is_tensor(b):
        assumptions.note_comparison(a, b)
        ours, theirs = (memory.origins(memory.view_of(x).storage) for x in (a, b))
        if (ours[0].sources or theirs[0].sources) and not set(ours).isdisjoint(theirs):
            reason = (
                "this line asks whether two tensors are one, which depends on a loop or a branch"
            )
            if memory.sizes.loops:
                memory.sizes.loops[-1].retry(reason, "test the loop's index instead")
            refuse(reason, "test the loop's length, or the branch's condition, instead")
    if type(a) is type(b) is Traced:
        # `contiguous` and `to` give their argument itself for some strides.
        assumptions.minds_strides |= bool(memory.aliased_by_strides)
    return a is b


def class_of(item: Any) -> Any:
    return callee(getattr)(item, "__class__")


def matched(subject: Any) -> Any:
    """The subject of a `match`. Patterns test truth by identity, and take sequences apart."""
    if not is_tracing():
        return subject
    if isinstance(subject, Range):
        return tuple(subject)
    if type(subject) not in (tuple, list, dict):
        return settled(subject)
    given = list(subject.values() if isinstance(subject, dict) else each(subject))
    parts = list(map(matched, given))
    if not lists.has_runs(subject) and all(map(operator.is_, parts, given)):
        return subject
    return type(subject)(zip(subject, parts, strict=True) if isinstance(subject, dict) else parts)


def plain(item: Any) -> Any:
    """An operand of a chain of comparisons that has `is` or `in`."""
    if type(item) is Traced:
        callee(id)(item)
    return compared(plain_number(item))


def entered(manager: Any) -> Any:
    """Of a `with` statement. `suppress` is a handler too."""
    if not is_tracing() or type(manager) is not contextlib.suppress:
        return manager
    return _suppressing(manager)


@contextlib.contextmanager
def _suppressing(manager: Any) -> Iterator[None]:
    with manager:
        try:
            yield
        except Exception as error:
            _check_cause(error)
            raise


def container(item: Any) -> Any:
    if not is_tracing():
        return item
    if isinstance(item, list | tuple | np.ndarray):
        if NumberTable.fits(item):
            return NumberTable(item)
        if lists.has_runs(item):
            return lists.Spliced(item)
        if id(item) in active(ControlState).parts:
            return active(ControlState).parts[id(item)]
    return ByValue(item) if ByValue.fits(item) else item


def index(positions: Any) -> Any:
    """A range between square brackets, as in `scores[range(len(scores)), labels]`."""
    if not is_tracing() or not isinstance(positions, range | Range):
        return positions
    return torch.tensor(positions, dtype=torch.int64)


def compared(item: Any) -> Any:
    """A side of a comparison. Lists compare by their lengths first, which a run would falsify."""
    return type(item)(each(item)) if lists.has_runs(item) else item


def members(collection: Any) -> Any:
    """The right side of `in`."""
    if not is_tracing():
        return collection
    if isinstance(collection, set | frozenset | dict | range):
        return _Members(collection)
    return tuple(each(collection)) if lists.has_runs(collection) else collection


class _Members:
    def __init__(self, collection: Any) -> None:
        self.collection = collection

    def __contains__(self, item: Any) -> bool:
        if not isinstance(item, torch.SymInt):
            return item in self.collection
        if isinstance(self.collection, range):
            ends = self.collection[:: 1 if self.collection.step > 0 else -1]
            return bool(ends.start <= item < ends.stop and (item - ends.start) % ends.step == 0)
        return any(
            item == key for key in sorted(k for k in self.collection if isinstance(k, int | float))
        )


def repeated(left: Any, right: Any) -> Any:
    """`left * right`, where one is a list or a tuple."""
    items, count = (right, left) if isinstance(left, torch.SymInt) else (left, right)
    if isinstance(count, torch.SymInt) and len(items) == 1 and not lists.has_runs(items):
        length = active(ComputingBuilder).max(active(SizeOracle).expression(count), 0)
        return type(items)([lists.Blank(items[0], length)])
    return left * right


def settled(item: Any) -> Any:
    """Before a test of truth or identity: a symbolic bool as a bool, and an empty list as such."""
    if isinstance(item, torch.SymBool):
        return bool(item)
    if is_tracing() and lists.has_runs(item):
        return item if active(ComputingBuilder).holds(lists.Spliced(item).count > 0) else item[:0]
    return item


def _check_cause(error: BaseException) -> None:
    """A handler must not hide an error that a plain int would not have caused."""
    rethrow()
    if active(CaughtErrors).is_stand_ins(error):
        reason = (
            f"this handler catches an error that a size with a range caused ({describe(error)})"
        )
        remedy = "remove the try, or list the entry once for each size"
        if loops := active(SizeOracle).loops:
            loops[-1].unroll(reason, remedy)
        refuse(reason, remedy)


def caught() -> None:
    """At the start of an `except` clause."""
    error = sys.exception()
    if not is_tracing() or error is None:
        return
    _check_cause(error)
    *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
    may_spell_sizes = active(SizeOracle).has_spelled or not is_models(raiser)
    if may_spell_sizes and handler_uses_error(sys._getframe(1)):
        refuse(
            "this handler reads an error whose text is not eager's while sizes have ranges",
            "decide by the error's class alone",
        )
