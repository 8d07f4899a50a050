"""Finds sizes that a variant takes: its smallest, odd ones, and those beside its guards."""

import itertools
import math
from collections.abc import Iterator

from ..model.entries import ScalarSpec
from .graph import Variant
from .overloads import Overload, Point

type Symbols = dict[str, int]

# How far from a wanted size every other is tried.
_NEAR = 1100


class SizeFinder:
    def __init__(self, overload: Overload, variant: Variant) -> None:
        self.overload, self.variant = overload, variant
        self.ranges = dict(zip(variant.body.symbols, variant.body.ranges, strict=True))
        # An int argument may be any size, though the model means only those that `in` gives.
        self.scalars: set[str] = set()
        for spec, port in zip(overload.ports, variant.described["inputs"], strict=True):
            if isinstance(spec, ScalarSpec) and "dim" in port:
                self.scalars.add(name := variant.body.symbols[port["dim"]])
                first, last = spec.values or self.ranges[name]
                low, high = (
                    max(self.ranges[name][0], int(first)),
                    min(self.ranges[name][1], int(last)),
                )
                self.ranges[name] = (low, high) if low <= high else self.ranges[name]

    def point(self, symbols: Symbols | None) -> Point | None:
        return None if symbols is None else self.overload.point_of(self.variant.facts(symbols))

    def smallest(self, least: int = 0) -> Symbols | None:
        return self.nearest(dict.fromkeys(self.ranges, least))

    def odd(self, stride: int) -> Symbols | None:
        """Sizes that differ from one another, since equal ones hide a swap of axes."""
        lows = [max(low, 1) for low, _ in self.ranges.values()]
        aims = ((low + stride * (1 + i % 4)) | 1 for i, low in enumerate(lows))
        return self.nearest(dict(zip(self.ranges, aims, strict=True)))

    def with_size(self, name: str, size: int) -> Symbols | None:
        """The others stay small."""
        return self.nearest(dict.fromkeys(self.ranges, 1) | {name: size}, name)

    def nearest(self, aims: Symbols, last: str = "") -> Symbols | None:
        """Moves one symbol at a time, and `last` only if need be, until the guards hold."""
        symbols = {s: min(max(aims[s], low), high) for s, (low, high) in self.ranges.items()}
        while failed := self.variant.failed_guards(symbols):
            moves = [self._better(symbols, name, failed) for name in symbols if name != last]
            better = [move for move in moves if move] or (
                [move] if last and (move := self._better(symbols, last, failed)) else []
            )
            if not better:
                return None
            symbols = min(better, key=lambda move: math.dist(move.values(), symbols.values()))
        return symbols

    def _better(self, symbols: Symbols, name: str, failed: list[str]) -> Symbols | None:
        if not any(name in guard for guard in failed):
            return None
        for size in self._around(name, symbols[name]):
            if len(self.variant.failed_guards(symbols | {name: size})) < len(failed):
                return symbols | {name: size}
        return None

    def _around(self, name: str, size: int) -> Iterator[int]:
        low, high = self.ranges[name]
        steps = itertools.chain(range(1, _NEAR), (1 << power for power in range(11, 41)))
        for step in steps:
            if size + step > high and size - step < low:
                break
            yield from (other for other in (size + step, size - step) if low <= other <= high)
        yield from (high, low)

    def edges(self) -> Iterator[Point]:
        """Neighbouring sizes of which the variant takes one, for each guard and each range."""
        start = self.smallest(1)
        if start is None:
            return
        pairs = [self._edge(start, guard) for guard in self.variant.guards]
        for name, (low, high) in self.ranges.items():
            for end, step in ((low, -1), (high, 1)):
                if self.point(start | {name: end + step}) is None:
                    continue
                if (inside := self.with_size(name, end)) is not None:
                    pairs.append((inside, inside | {name: inside[name] + step}))
        for pair in filter(None, pairs):
            inside_point, outside_point = map(self.point, pair)
            if inside_point is not None and outside_point is not None:
                yield from (inside_point, outside_point)
        # A dimension that the variant has tied to another, or fixed, has no symbol of its own.
        if (point := self.point(self.odd(2))) is not None:
            own = self.variant.described["dims"]
            for symbol in (symbol for symbol in point if symbol.name not in own):
                neighbours = (point | {symbol: point[symbol] + step} for step in (1, -1))
                yield from filter(self.overload.contains, neighbours)

    def _edge(self, start: Symbols, guard: str) -> tuple[Symbols, Symbols] | None:
        def fails(name: str, size: int) -> bool:
            return guard in self.variant.failed_guards(start | {name: size})

        found = []
        for name in (name for name in start if name in guard):
            inside = start[name]
            outside = next((n for n in self._around(name, inside) if fails(name, n)), inside)
            while abs(outside - inside) > 1:
                middle = (inside + outside) // 2
                inside, outside = (inside, middle) if fails(name, middle) else (middle, outside)
            if outside != inside:
                found.append((abs(outside - start[name]), name, inside, outside))
        if not found:
            return None
        _, name, inside, outside = min(found)
        return start | {name: inside}, start | {name: outside}
