"""Finds the result types of an operator that does not describe them, by running it.

A guess that is wrong at other sizes or values fails the program's call, which checks each result.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.utils._python_dispatch import _disable_current_modes

from ...base.errors import Unsupported
from ...base.structure import flat, map_nested
from ...ir.nodes import Type, Value
from ...lowering.registry import Op
from ...sizes.arithmetic import Size, plain, product
from ...sizes.domain import Domain, Point, evaluate

_POINTS = 3
_FILLS = ("random", "zeros", "ones", "sparse")
_REMEDY = "describe its results with torch.library.register_fake, or give it a Meta kernel"


def probed_types(
    op: Op,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    domain: Domain,
    late_size: Callable[[], Size],
) -> Any:
    """The results' Types, nested as they are. `late_size()` makes one that depends on the data."""
    runs, failure = [], "no sizes suit it"
    for point, fill in itertools.product(_points(domain), _FILLS):
        try:
            runs.append((point, _run(op, args, kwargs, point, fill)))
        except Exception as error:
            failure = str(error).strip().partition("\n")[0]
    if not runs:
        raise Unsupported(
            f"its results are unknown, as it fails on trial inputs: {failure}", _REMEDY
        )
    kinds = [map_nested(lambda t: t is None or (t.dtype, t.dim()), result) for _, result in runs]
    if any(kind != kinds[0] for kind in kinds):
        raise Unsupported("its results' number or rank depends on its inputs", _REMEDY)
    points, candidates = [point for point, _ in runs], _candidates(flat([args, dict(kwargs)]))
    columns = zip(*(flat(result) for _, result in runs), strict=True)
    late: dict[tuple[int, ...], Size] = {}

    def size_of(seen: tuple[int, ...]) -> Size:
        fitted = _fitted(seen, points, candidates)
        if fitted is None and seen not in late:
            late[seen] = late_size()
        return late[seen] if fitted is None else fitted

    def type_of(first: torch.Tensor | None) -> Type | None:
        tensors = next(columns)
        if first is None:
            return None
        return Type(first.dtype, [*map(size_of, zip(*(t.shape for t in tensors), strict=True))])

    return map_nested(type_of, runs[0][1])


def _points(domain: Domain) -> list[Point]:
    """Each symbol has values of its own, which do not move in step with another's."""
    aims = (
        {symbol: 3 + trial * (i + 1) + trial**2 + 2 * i for i, symbol in enumerate(domain.limits)}
        for trial in range(_POINTS if domain.limits else 1)
    )
    return [point for point in map(domain.nearest, aims) if point is not None]


def _run(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any], point: Point, fill: str) -> Any:
    generator = torch.Generator().manual_seed(0)

    def concrete(item: Any) -> Any:
        if isinstance(item, sympy.Basic):
            return int(evaluate(item, point)) if item.is_integer else 1.0
        if not isinstance(item, Value):
            return item
        values = torch.randn(
            [int(evaluate(size, point)) for size in item.shape], generator=generator
        )
        if fill != "random":
            values = (values > 1) if fill == "sparse" else values * 0 + (fill == "ones")
        elif not (item.dtype.is_floating_point or item.dtype.is_complex):
            values = (values.abs() * 1.5).floor()
        return values.to(item.dtype)

    with _disable_current_modes(), torch.random.fork_rng([]):
        args, kwargs = map_nested(concrete, (args, dict(kwargs)))
        return op(*args, **kwargs)


def _candidates(arguments: Sequence[Any]) -> list[Size]:
    shapes = [item.shape for item in arguments if isinstance(item, Value)]
    sizes = [*itertools.chain(*shapes), *map(product, shapes), *arguments]
    return [size for size in sizes if isinstance(size, sympy.Expr) and size.is_integer]


def _fitted(
    seen: Sequence[int], points: Sequence[Point], candidates: Sequence[Size]
) -> Size | None:
    """A constant, or a multiple of a candidate plus a constant, that gives these; else None."""
    if len(set(seen)) == 1:
        return seen[0]
    for candidate in candidates:
        values = [int(evaluate(candidate, point)) for point in points]
        if len(set(values)) < _POINTS and values != list(seen):
            continue
        low, high = (values.index(end(values)) for end in (min, max))
        slope = math.floor((seen[high] - seen[low]) / (values[high] - values[low]))
        offset = seen[low] - slope * values[low]
        if all(size == slope * value + offset for size, value in zip(seen, values, strict=True)):
            return plain(slope * candidate + offset)
    return None
