"""Functions that stand in for those which the user's code calls."""

import datetime
import functools
import os
import time
import types
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from .. import control_flow, old_habits, running
from ..errors import USER_FILES, refuse
from ..loops import lists
from ..loops.driver import folded
from ..loops.lists import series_of
from ..loops.series import Lazy, Range, Series
from ..structure import flat
from ..tensors import Traced
from .symbolic_numbers import NUMBER_FUNCTIONS, plain_type

_CLOCKS = [
    getattr(time, name + suffix)
    for name in ("time", "monotonic", "perf_counter", "process_time", "thread_time")
    for suffix in ("", "_ns")
]
_GENERATORS = {"Random", "SystemRandom", "RandomState", "Generator"}
_IMPURE_MODULES = {"random", "secrets", "uuid"}
_LIST_READERS = {"append", "extend", "copy", "clear"}


def substitute(function: Any) -> Any:
    if running.tracer is not None:
        if id(function) in _WHILE_TRACING:
            return _WHILE_TRACING[id(function)]
        if isinstance(function, types.BuiltinMethodType) and lists.has_runs(function.__self__):
            is_safe = function.__name__ in _LIST_READERS
            return (
                function if is_safe else lists.Spliced(function.__self__).method(function.__name__)
            )
        _check_repeatable(function)
    if running.log is not None:
        if isinstance(function, functools._lru_cache_wrapper):
            return functools.partial(_uncached, function)
        if replacement := control_flow.replacement(function):
            return replacement
    return _ALWAYS.get(id(function), function)


def _check_repeatable(function: Any) -> None:
    while isinstance(function, functools.partial):
        function = function.func
    if not isinstance(function, types.BuiltinMethodType | types.MethodType | types.FunctionType):
        if not type(function).__name__.startswith("cython"):
            return
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    is_calendar = owner in (datetime.datetime, datetime.date) if isinstance(owner, type) else False
    is_calendar |= owner is time and name in ("localtime", "gmtime", "ctime", "strftime")
    if function in _CLOCKS or (is_calendar and not name.startswith("from")):
        refuse("this line reads a clock, which a program cannot", "pass the time as an argument")
    library = type(owner).__module__.partition(".")[0]
    is_generator = library in ("random", "numpy") and type(owner).__name__ in _GENERATORS
    if is_generator or function is os.urandom or function.__module__ in _IMPURE_MODULES:
        refuse_randomness()


def refuse_randomness() -> NoReturn:
    refuse(
        "this line draws a random number in Python, which would freeze in the program",
        "draw it in the caller, and pass it as an argument",
    )


def _uncached(function: Any, *args: Any, **kwargs: Any) -> Any:
    """A cache would keep this call's tensors for the next. Skipping it is right if none changes."""
    if getattr(function.__wrapped__, "__code__", _uncached.__code__).co_filename not in USER_FILES:
        return function(*args, **kwargs)
    result = function.__wrapped__(*args, **kwargs)
    for tensor in flat(result):
        if isinstance(tensor, Traced):
            tensor.traced_view.storage.before_write = lambda: refuse(
                f"this line changes a tensor that {function.__name__} caches", "clone() it first"
            )
    return result


def check_iterator(iterator: Any) -> None:
    """An iterator that is older than the loop, or than the call, gives other items each time."""
    tracer = running.active()
    for snapshot, loop in reversed(tracer.snapshots):
        if id(iterator) not in snapshot.iterators:
            continue
        if loop is None:
            refuse(
                "this line takes an item from an iterator that lasts from call to call",
                "pass the item as an argument",
            )
        loop.unroll(
            "this line takes an item from an iterator that was made before the loop",
            "index a tensor with the loop's index, or zip() it into the loop",
        )


def _next(iterator: Any, *default: Any) -> Any:
    check_iterator(iterator)
    return next(iterator, *default)


def _range(*ends: Any) -> Any:
    ends = tuple(end.item() if isinstance(end, torch.Tensor) else end for end in ends)
    if not any(isinstance(end, torch.SymInt) for end in ends):
        return range(*ends)
    if len(ends) > 3 or not all(
        plain_type(end) is int or hasattr(end, "__index__") for end in ends
    ):
        raise TypeError("range() takes one to three integers")
    sizes = running.active().sizes
    return Range.of(*(sizes.expression(e) if isinstance(e, torch.SymInt) else int(e) for e in ends))


def _len(item: Any) -> Any:
    if isinstance(item, torch.Tensor) and item.dim():
        return item.shape[0]
    if lists.has_runs(item):
        return running.active().sizes.number(lists.Spliced(item).count)
    return running.active().sizes.number(item.count) if isinstance(item, Series) else len(item)


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    series = series_of(iterable, consume=True)
    if series is None:
        check_iterator(iterable)
        return enumerate(iterable, start)
    number = running.active().sizes.number
    return Lazy(Series(series.count, lambda i: (start + number(i), series.item(i))))


def _zip(*iterables: Any, strict: bool = False) -> Any:
    if lists.has_runs(iterables):
        return iter(lists.Spliced(iterables).transposed())
    found = [series_of(iterable) for iterable in iterables]
    if any(series is not None and not isinstance(series.count, int) for series in found):
        found = [_indexed(x) if s is None else s for s, x in zip(found, iterables, strict=True)]
    parts = [series for series in found if series is not None]
    # `zip(steps, steps)` over one iterator takes its items in turn.
    iterators = [id(iterable) for iterable in iterables if isinstance(iterable, Lazy)]
    if not parts or len(parts) < len(iterables) or len(set(iterators)) < len(iterators):
        for iterable in iterables:
            check_iterator(iterable)
        plain = (iter(lists.Spliced(x).series()) if lists.has_runs(x) else x for x in iterables)
        return zip(*plain, strict=strict)
    builder = running.active().builder
    count = functools.reduce(builder.min, (series.count for series in parts))
    if strict and not all(builder.holds(series.count <= count) for series in parts):
        raise ValueError("zip() arguments have different lengths")
    for iterable in iterables:
        series_of(iterable, consume=True)
    return Lazy(Series(count, lambda i: tuple([series.item(i) for series in parts])))


def _indexed(items: Any) -> Series | None:
    if not isinstance(items, list | tuple | torch.nn.ModuleList | torch.nn.ParameterList):
        return None
    return Series(len(items), lambda i: items[int(running.active().sizes.number(i))])


def _reversed(sequence: Any) -> Any:
    series = None if isinstance(sequence, Lazy | torch.Tensor) else series_of(sequence)
    return reversed(sequence) if series is None else Lazy(series.reversed())


def _listing(kind: type) -> Callable[..., Any]:
    def listing(*arguments: Any) -> Any:
        if len(arguments) != 1 or isinstance(arguments[0], list | tuple | range):
            return kind(*arguments)
        series = series_of(arguments[0], consume=True)
        if series is None:
            check_iterator(arguments[0])
            return kind(*arguments)
        return kind(lists.items_of(series))

    return listing


def _sum(items: Any, start: Any = 0) -> Any:
    series = series_of(items, consume=True)
    return sum(items, start) if series is None else folded(series, lambda a, b: a + b, start)


def _type(*arguments: Any, **options: Any) -> Any:
    if len(arguments) != 1:
        return type(*arguments, **options)
    kind = plain_type(arguments[0])
    return torch.Tensor if kind is Traced else range if kind is Range else kind


def _isinstance(item: Any, kinds: Any) -> bool:
    kind = _type(item)
    if kind is type(item) or kind is torch.Tensor:
        return isinstance(item, kinds)
    return isinstance(kind(0), kinds)


def _by_identity(table: dict[Any, Callable[..., Any]]) -> dict[int, Callable[..., Any]]:
    return {id(function): replacement for function, replacement in table.items()}


_WHILE_TRACING = _by_identity(
    {
        **NUMBER_FUNCTIONS,
        range: _range,
        len: _len,
        enumerate: _enumerate,
        zip: _zip,
        reversed: _reversed,
        list: _listing(list),
        tuple: _listing(tuple),
        sum: _sum,
        next: _next,
        type: _type,
        isinstance: _isinstance,
        bool: lambda item=False: bool(_len(item) if lists.has_runs(item) else item),
    }
)
_ALWAYS = _by_identity(old_habits.CONSTRUCTORS)
