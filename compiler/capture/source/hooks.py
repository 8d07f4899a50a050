"""What rewritten sources call. With no tracer running, each does what plain Python would."""

import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .. import running
from ..choices import Choice
from ..errors import USER_FILES, Position, describe, refuse, rethrow
from ..loops import lists
from ..loops.counters import is_int
from ..loops.driver import Loop, collected
from ..loops.lists import series_of
from ..loops.plans import Site
from ..loops.series import Range, Turns, as_size
from ..symbols import SYMBOLIC
from ..tensors import Traced
from .iteration import one_by_one
from .liveness import Liveness
from .masked_updates import masked_update as masked_update
from .number_table import NumberTable
from .substitutes import substitute as callee
from .value_tests import expected as expected

_SITES: list[Site] = []


def new_site(filename: str, line: int, liveness: Liveness | None) -> int:
    position = Position(USER_FILES[filename], line) if filename in USER_FILES else None
    names = (liveness.at_start, liveness.at_end) if liveness else ()
    _SITES.append(Site(len(_SITES), position, *names))
    return len(_SITES) - 1


def loop(iterable: Any, site: int) -> Any:
    series = series_of(iterable, consume=True) if running.tracer else None
    return each(iterable) if series is None else Loop(series, _SITES[site], sys._getframe(1))


def counting(function: Any) -> Any:
    """The `arange` or the progress bar that a `for` statement runs over."""
    if running.log is not None and str(getattr(function, "__module__", "")).startswith("tqdm."):
        if function.__name__ in ("trange", "tnrange"):
            return lambda *ends, **options: callee(range)(*ends)
        return lambda iterable, *args, **options: iterable
    if function is not np.arange or running.tracer is None:
        return function
    return lambda *ends, **options: (
        callee(range)(*ends) if torch.SymInt in map(type, ends) else np.arange(*ends, **options)
    )


def choice(line: int) -> Any:
    """Has an item for each time that a joinable statement is to run."""
    if running.tracer is None or not running.tracer.joined:
        return (None,)
    frame = sys._getframe(1)
    start = frame.f_code.co_filename, line
    return Choice(start, frame) if start in running.tracer.joined else (None,)


def leave(iterable: Any) -> None:
    if type(iterable) in (Loop, Choice):
        iterable.close()


def collect(iterable: Any, step: Callable[[Any], list[Any]], site: int) -> list[Any]:
    series = series_of(iterable, consume=True) if running.tracer else None
    if series is None:
        return [part for item in each(iterable) for part in step(item)]
    return collected(series, step, _SITES[site])


def each(iterable: Any) -> Any:
    """For a loop that has to take its items one at a time."""
    return iterable if running.tracer is None else one_by_one(iterable)


def turns(guess: Callable[[], tuple[Any, Any, Any, int]]) -> Any:
    """For a `while` statement: its counter, limit and step, and whether the limit is included."""
    if running.tracer is None:
        return itertools.repeat(None)
    try:
        first, limit, step, margin = guess()
    except Exception:
        return itertools.repeat(None)
    if not all(map(is_int, (first, limit, step))) or not step:
        return itertools.repeat(None)
    return Turns(Range.of(*map(as_size, (first, limit + margin, step))).count, lambda _: None)


def unpacked(items: Any, before: int, after: int | None) -> Any:
    """The right side of an assignment to several targets."""
    if running.tracer is not None and lists.has_runs(items):
        return lists.Spliced(items).unpacked(before, after)
    return items


def identical(a: Any, b: Any) -> bool:
    """`a is b`. A tensor that a loop carries may be any of several."""
    tracer = running.tracer
    if tracer is not None and a is not b and torch.is_tensor(a) and torch.is_tensor(b):
        ours, theirs = (tracer.memory.origins(tracer.memory.view_of(x).storage) for x in (a, b))
        if (ours[0].sources or theirs[0].sources) and not set(ours).isdisjoint(theirs):
            reason = "this line asks whether two tensors are one, which depends on a loop's turns"
            if tracer.sizes.loops:
                tracer.sizes.loops[-1].retry(reason, "test the loop's index instead")
            refuse(reason, "test the loop's length instead")
    return a is b


def class_of(item: Any) -> Any:
    is_stand_in = running.tracer is not None and isinstance(item, (Traced, Range, *SYMBOLIC))
    return callee(type)(item) if is_stand_in else item.__class__


def container(item: Any) -> Any:
    if running.tracer is None or not isinstance(item, list | tuple | np.ndarray):
        return item
    if NumberTable.fits(item):
        return NumberTable(item)
    return lists.Spliced(item) if lists.has_runs(item) else running.tracer.parts.get(id(item), item)


def index(positions: Any) -> Any:
    """A range between square brackets, as in `scores[range(len(scores)), labels]`."""
    if running.log is None or not isinstance(positions, range | Range):
        return positions
    with running.unlogged():
        return torch.tensor(positions, dtype=torch.int64)


def compared(item: Any) -> Any:
    """A side of a comparison. Lists compare by their lengths first, which a run would falsify."""
    return type(item)(each(item)) if lists.has_runs(item) else item


def members(collection: Any) -> Any:
    """The right side of `in`."""
    if running.tracer is None:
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
        tracer = running.active()
        length = tracer.builder.max(tracer.sizes.expression(count), 0)
        return type(items)([lists.Blank(items[0], length)])
    return left * right


def settled(item: Any) -> Any:
    """Before a test of truth or identity: a symbolic bool as a bool, and an empty list as such."""
    if isinstance(item, torch.SymBool):
        return bool(item)
    if running.tracer is not None and lists.has_runs(item):
        return item if running.tracer.builder.holds(lists.Spliced(item).count > 0) else item[:0]
    return item


def caught() -> None:
    """A handler must not hide an error that a plain int would not have caused."""
    tracer, error = running.tracer, sys.exception()
    if tracer is None or error is None:
        return
    rethrow()
    if any(name in str(error) for name in (*(kind.__name__ for kind in SYMBOLIC), "symbolic")):
        reason = (
            f"this handler catches an error that a size with a range caused ({describe(error)})"
        )
        remedy = "remove the try, or list the entry once for each size"
        if tracer.sizes.loops:
            tracer.sizes.loops[-1].unroll(reason, remedy)
        refuse(reason, remedy)
