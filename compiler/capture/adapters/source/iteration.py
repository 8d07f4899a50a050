"""Python's functions on iterables, for those whose length is symbolic."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from ...base.context import active
from ...base.errors import Kind, refuse
from ...control.loops import lists
from ...control.loops.driver import collected, folded
from ...control.loops.lists import series_of
from ...control.loops.series import Lazy, Range, Series, as_size
from ...control.state import ControlState
from ...lowering.computed import ComputingBuilder
from ...sizes.arithmetic import floor_div, modulo, product
from ...sizes.oracle import SizeOracle
from ...sizes.symbols import plain_type
from ..numpy_arrays import SizedArray


def check_iterator(iterator: Any) -> None:
    """An iterator that is older than the loop, or than the call, gives other items each time."""
    for snapshot, loop in active(ControlState).snapshots:
        if id(iterator) not in snapshot.iterators:
            continue
        if loop is None:
            refuse(
                "this line takes an item from an iterator that lasts from call to call",
                "pass the item as an argument",
                kind=Kind.STATE,
            )
        loop.unroll(
            "this line takes an item from an iterator that was made before the loop",
            "index a tensor with the loop's index, or zip() it into the loop",
        )


def one_by_one(iterable: Any) -> Any:
    """For code that has to take the items one at a time."""
    check_iterator(iterable)
    return iter(lists.Spliced(iterable).series()) if lists.has_runs(iterable) else iterable


def _symbolic(iterable: Any) -> Series | None:
    """Consumes the iterable, if its length is symbolic."""
    series = series_of(iterable)
    return None if series is None or isinstance(series.count, int) else series_of(iterable, True)


def _iter(iterable: Any, *sentinel: Any) -> Any:
    series = None if sentinel or isinstance(iterable, Lazy) else series_of(iterable)
    return iter(iterable, *sentinel) if series is None else Lazy(series)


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
    return Range.of(*map(as_size, ends))


def length(item: Any) -> Any:
    if isinstance(item, torch.Tensor | SizedArray) and item.shape:
        return item.shape[0]
    if lists.has_runs(item):
        return active(SizeOracle).number(lists.Spliced(item).count)
    return active(SizeOracle).number(item.count) if isinstance(item, Series) else len(item)


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    series = series_of(iterable, consume=True)
    if series is None:
        return enumerate(one_by_one(iterable), start)
    number = active(SizeOracle).number
    return Lazy(Series(series.count, lambda i: (start + number(i), series.item(i))))


def _zip(*iterables: Any, strict: bool = False) -> Any:
    if lists.has_runs(iterables):
        return iter(lists.Spliced(iterables).transposed())
    found = [series_of(iterable) for iterable in iterables]
    if any(series is not None and not isinstance(series.count, int) for series in found):
        found = [_indexed(x) if s is None else s for s, x in zip(found, iterables, strict=True)]
    parts = [series for series in found if series is not None]
    # An iterator that is given twice must really be stepped.
    iterators = [id(iterable) for iterable in iterables if isinstance(iterable, Lazy)]
    builder = active(ComputingBuilder)
    if parts and len(parts) == len(iterables) and len(set(iterators)) == len(iterators):
        count = functools.reduce(builder.min, (series.count for series in parts))
        if strict and not all(builder.holds(series.count <= count) for series in parts):
            raise ValueError("zip() arguments have different lengths")
        for iterable, series in zip(iterables, parts, strict=True):
            series_of(iterable, consume=True)
            if isinstance(iterable, Lazy) and not builder.proves(series.count <= count):
                iterable.series = Series(iterable.series.count + 1, _refuse_rest)
        return Lazy(Series(count, lambda i: tuple([series.item(i) for series in parts])))
    return zip(*map(one_by_one, iterables), strict=strict)


def _refuse_rest(position: Any) -> NoReturn:
    refuse("this line uses what zip() left of an iterator", "slice the sequence instead")


def _indexed(items: Any) -> Series | None:
    if not isinstance(items, list | tuple | torch.nn.ModuleList | torch.nn.ParameterList):
        return None
    return Series(len(items), lambda i: items[int(active(SizeOracle).number(i))])


def _reversed(sequence: Any) -> Any:
    series = None if isinstance(sequence, Lazy | torch.Tensor) else series_of(sequence)
    return reversed(sequence) if series is None else Lazy(series.reversed())


def _collecting(kind: type) -> Callable[..., Any]:
    def collect(*arguments: Any) -> Any:
        if len(arguments) != 1 or isinstance(arguments[0], list | tuple | range):
            return kind(*arguments)
        series = series_of(arguments[0], consume=True)
        if series is not None and active(ControlState).mapped and isinstance(arguments[0], Lazy):
            return kind(collected(series, lambda item: [item]))
        return kind(one_by_one(arguments[0]) if series is None else lists.items_of(series))

    return collect


def _sum(items: Any, start: Any = 0) -> Any:
    series = series_of(items, consume=True)
    return sum(one_by_one(items), start) if series is None else folded(series, operator.add, start)


def _reduce(function: Callable[[Any, Any], Any], items: Any, *start: Any) -> Any:
    series = _symbolic(items)
    if series is None or not (start or series):
        return functools.reduce(function, one_by_one(items) if series is None else (), *start)
    return folded(series if start else series[1:], function, start[0] if start else series.item(0))


def _map(function: Callable[..., Any], *iterables: Any) -> Any:
    series = _symbolic(iterables[0]) if len(iterables) == 1 else None
    if series is None:
        return map(function, *map(one_by_one, iterables))
    active(ControlState).mapped.append(function)
    return Lazy(Series(series.count, lambda i: function(series.item(i))))


def _pairwise(items: Any) -> Any:
    series = _symbolic(items)
    if series is None:
        return itertools.pairwise(one_by_one(items))
    if active(ControlState).mapped and isinstance(items, Lazy):
        series = lists.Spliced(collected(series, lambda item: [item])).series()
    return _zip(series, series[1:])


def _accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    series = _symbolic(iterable)
    if series is None or not series:
        items = one_by_one(iterable) if series is None else ()
        return itertools.accumulate(items, func, initial=initial)
    first = series.item(0) if initial is None else initial
    total, function = [first], func or operator.add

    def step(item: Any) -> list[Any]:
        total[0] = function(total[0], item)
        return [total[0]]

    totals = [first, *collected(series[1:] if initial is None else series, step)]
    return Lazy(lists.Spliced(totals).series())


def _product(*iterables: Any, repeat: int = 1) -> Any:
    found = [None if isinstance(x, Lazy) else series_of(x) for x in iterables] * repeat
    factors = [series for series in found if series is not None]
    if len(factors) < len(found) or all(isinstance(series.count, int) for series in factors):
        return itertools.product(*map(one_by_one, iterables), repeat=repeat)

    def item(position: Any) -> tuple[Any, ...]:
        places = []
        for series in reversed(factors[1:]):
            places.append(modulo(position, series.count))
            position = floor_div(position, series.count)
        pairs = zip(factors, [position, *reversed(places)], strict=True)
        # The limit never applies, but spares a proof that is not linear.
        least = active(ComputingBuilder).min
        return tuple([series.item(least(place, series.count - 1)) for series, place in pairs])

    return Lazy(Series(product(series.count for series in factors), item))


ITERATION_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    range: _range,
    len: length,
    iter: _iter,
    next: _next,
    enumerate: _enumerate,
    zip: _zip,
    reversed: _reversed,
    list: _collecting(list),
    tuple: _collecting(tuple),
    sum: _sum,
    map: _map,
    functools.reduce: _reduce,
    itertools.pairwise: _pairwise,
    itertools.accumulate: _accumulate,
    itertools.product: _product,
    bool: lambda item=False: bool(length(item) if lists.has_runs(item) else item),
}
