"""Entries as the user declared them, which is what callers may ask of the graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from ..base.structure import leaves
from ..model.entries import Entry, Range, ScalarSpec, TensorSpec, with_dimensions
from ..model.signatures import signature_text

# A value for each of an overload's dimensions, its int and bool arguments included.
type Point = dict[sympy.Symbol, int]


@dataclass(eq=False)
class Overload:
    entry: Entry
    signature: str
    specs: dict[str, Any]
    ranges: dict[sympy.Symbol, Range]
    # The same again, with each of the user's further examples.
    repeats: list["Overload"] = field(default_factory=list)

    @property
    def ports(self) -> list[TensorSpec | ScalarSpec]:
        return [spec for spec in leaves(self.specs) if isinstance(spec, TensorSpec | ScalarSpec)]

    def facts(self, point: Point) -> list[list[int]]:
        """As `Variant.facts`."""
        return [[size_at(size, point) for size in _sizes(spec)] for spec in self.ports]

    def point_of(self, facts: Sequence[Sequence[int]]) -> Point | None:
        """The point that has these facts, if there is one."""
        point: Point = {}
        for spec, numbers in zip(self.ports, facts, strict=True):
            for size, number in zip(_sizes(spec), numbers, strict=True):
                start, term = sympy.expand(size).as_coeff_Add()
                step, symbol = term.as_coeff_Mul()
                if symbol.is_Symbol:
                    point.setdefault(symbol, int((number - start) // step))
        point = {symbol: point[symbol] for symbol in self.ranges}
        return point if self.contains(point) and self.facts(point) == facts else None

    def contains(self, point: Point) -> bool:
        is_inside = all(low <= point[s] <= high for s, (low, high) in self.ranges.items())
        return is_inside and all(
            size_at(size, point) >= 0
            for spec in self.ports
            if isinstance(spec, TensorSpec)
            for size in spec.shape
        )

    def example_point(self) -> Point | None:
        if all(spec.example is None for spec in self.ports):
            return None
        least = self.facts({s: min(max(1, low), high) for s, (low, high) in self.ranges.items()})
        facts = [_example_facts(spec) or own for spec, own in zip(self.ports, least, strict=True)]
        return self.point_of(facts) if [*map(len, facts)] == [*map(len, least)] else None


def _sizes(spec: TensorSpec | ScalarSpec) -> Sequence[Any]:
    return spec.shape if isinstance(spec, TensorSpec) else [spec.dim] * (spec.dim is not None)


def _example_facts(spec: TensorSpec | ScalarSpec) -> list[int]:
    if spec.example is None:
        return []
    if isinstance(spec, TensorSpec):
        return list(spec.example.shape)
    return [] if spec.dim is None else [int(spec.example)]


def size_at(size: Any, point: Point) -> int:
    return size if isinstance(size, int) else int(size.xreplace(point))


def point_in_words(point: Point) -> str:
    return ", ".join(f"{symbol.name} = {size}" for symbol, size in point.items())


def overloads_of(
    entries: Sequence[Entry], dims: dict[str, Range], repeated: Sequence[Entry] = ()
) -> list[Overload]:
    """`repeated` has the entries once for each example."""

    def overload(entry: Entry) -> Overload:
        signature = signature_text(entry.name, entry.arguments or {})
        return Overload(entry, signature, *with_dimensions(entry, dims))

    found: dict[str, Overload] = {}
    for each in map(overload, entries):
        found.setdefault(each.signature, each)
    seen = set()
    for each in map(overload, repeated):
        if each.signature in seen and each.signature in found:
            found[each.signature].repeats.append(each)
        seen.add(each.signature)
    return list(found.values())
