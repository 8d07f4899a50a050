"""The sizes at which a variant is tested: both ends of each range, and some between."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ..checks.call_log import count_at
from ..checks.inputs import allowed_point
from ..domain import Point, evaluate
from ..ir import Node, Region
from ..trace import Trace

MOST_BYTES = 256 << 20
MOST_MULTIPLICATIONS = 50_000_000_000
MOST_CALLS = 400_000


@dataclass(frozen=True)
class Choice:
    """`wanted` is the point that was over the budget, if this one takes its place."""

    point: Point
    wanted: Point | None = None


def choices(trace: Trace) -> list[Choice]:
    limits = trace.case.domain.limits
    low = {symbol: max(first, min(last, 0)) for symbol, (first, last) in limits.items()}
    small = {symbol: max(first, 1) for symbol, first in low.items()}
    aims = [low, small, *({s: n + step for s, n in small.items()} for step in (1, 2))]
    # Odd sizes, which leave a remainder after any tile.
    aims += [{s: int(math.sqrt(small[s] * max(limits[s][1], 1))) | 1 for s in limits}]
    for symbol, (_, last) in limits.items():
        aims += [small | {symbol: (small[symbol] + last) // 2 | 1}, small | {symbol: last}]
    aims.append({symbol: last for symbol, (_, last) in limits.items()})
    found: dict[tuple[int, ...], Choice] = {}
    for aim in aims:
        point = wanted = allowed_point(trace.case, aim)
        while point is not None and not _is_affordable(trace, point):
            aim = {symbol: (size + small[symbol]) // 2 for symbol, size in aim.items()}
            point, larger = allowed_point(trace.case, aim), point
            if aim == small or (point == larger and all(aim[s] <= small[s] for s in aim)):
                break
        if point is not None:
            found.setdefault(
                tuple(point.values()), Choice(point, None if point == wanted else wanted)
            )
    return list(found.values())


def _is_affordable(trace: Trace, point: Point) -> bool:
    costs = list(_costs(trace.body, point))
    return (
        max((size for size, _ in costs), default=0) <= MOST_BYTES
        and sum(work for _, work in costs) <= MOST_MULTIPLICATIONS
        and count_at(trace.calls, point) <= MOST_CALLS
    )


def _costs(region: Region, point: Point) -> Iterator[tuple[int, int]]:
    """The bytes of each node's largest tensor, and its work."""
    for parameter in region.parameters:
        yield math.prod(_numbers(parameter.shape, point)) * parameter.dtype.itemsize, 0
    for node in region.nodes:
        turns = max(_numbers(node.sizes, point)[0], 0) if node.op == "loop" else 1
        for inner in node.regions:
            costs = _costs(inner, point | dict.fromkeys(inner.symbols, turns // 2))
            yield from ((size, work * turns) for size, work in costs)
        if node.results and not node.regions and node.op not in ("broadcast", "update", "window"):
            yield _cost(node, point)


def _cost(node: Node, point: Point) -> tuple[int, int]:
    shapes = [_numbers(value.shape, point) for value in (node.results[0], *node.operands)]
    count = work = math.prod(shapes[0])
    if node.op == "matmul":
        work *= shapes[1][-1]
    elif node.op == "convolution":
        work *= math.prod(shapes[2]) // max(shapes[0][-1], 1)
    elif node.op == "attention":
        work *= 2 * shapes[2][1]
        count = max(count, math.prod(shapes[0][:3]) * shapes[2][1])
    return count * node.results[0].dtype.itemsize, work


def _numbers(sizes: tuple[object, ...], point: Point) -> list[int]:
    """A size that only the tensors' values give counts as 1."""
    known = [s if isinstance(s, int) or s.free_symbols <= point.keys() else 1 for s in sizes]  # type: ignore[attr-defined]
    return [int(evaluate(size, point)) for size in known]
