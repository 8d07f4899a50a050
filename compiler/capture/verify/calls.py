"""Which calls a check makes, and in which order."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..base.errors import Kind, Refusal
from ..model.inputs import Values, arguments_at
from .costs import Cost, cost_of
from .graph import Graph, Variant
from .overloads import Overload, Point, point_in_words, size_at
from .sizes import SizeFinder
from .variations import varied

# One call may cost this much, and all of a build's calls ten times as much.
BUDGET = Cost(256 << 20, 50e9, 300_000)
_BUDGETS = 10
# Calls that only add confidence are made if they cost at most this.
CHEAP = Cost(16 << 20, 1e9, 4_000)
# Hidden state may show only after some iterations of a loop.
_LONG_LOOPS = (67, 35, 19)


@dataclass(frozen=True)
class Call:
    """`variant` is None for declared sizes that the graph has none for."""

    entry: str
    overload: Overload
    point: Point
    variant: Variant | None
    cost: Cost
    values: Values = Values.RANDOM
    is_required: bool = True
    # If it is set, it seeds the values and chooses how `variations` changes them.
    variation: int | None = None

    def arguments(self, seed: int, values: Values) -> dict[str, Any]:
        size, specs = functools.partial(size_at, point=self.point), self.overload.specs
        if self.variation is None:
            return arguments_at(specs, size, seed, values)
        arguments = arguments_at(specs, size, self.variation, values)
        return varied(specs, arguments, self.variation, values is Values.EXAMPLE)

    @property
    def has_gradients(self) -> bool:
        return self.entry.endswith(".saving")

    @property
    def is_in_eval_mode(self) -> bool:
        return self.entry.endswith(".eval")

    @property
    def is_random(self) -> bool:
        return self.variant is not None and self.variant.is_random

    @property
    def name(self) -> str:
        suffix = " with gradients" * self.has_gradients + " in eval mode" * self.is_in_eval_mode
        return self.overload.entry.name + suffix

    @property
    def sizes(self) -> str:
        return point_in_words(self.point)

    def __str__(self) -> str:
        return f"{self.name} at {self.sizes}" if self.point else self.name


class EntryForm:
    """An overload under one of the graph's entries, such as `forward` or `forward.saving`."""

    def __init__(self, graph: Graph, entry: str, overload: Overload) -> None:
        self.graph, self.entry, self.overload = graph, entry, overload
        variants = graph.entries.get(entry, [])
        self.variants = [v for v in variants if v.described["signature"] == overload.signature]
        if not self.variants:
            raise Refusal(f"the graph has nothing for {overload.signature}", kind=Kind.BUG)
        self.finders = [SizeFinder(overload, variant) for variant in self.variants]

    def call(self, point: Point) -> Call:
        facts = self.overload.facts(point)
        for variant in self.variants:
            if (symbols := variant.symbols_for(facts)) is not None:
                cost = cost_of(self.graph.module, variant.body, symbols)
                return Call(self.entry, self.overload, point, variant, cost)
        largest = max((8 * math.prod(fact) for fact in facts), default=0)
        return Call(self.entry, self.overload, point, None, Cost(largest))

    def calls(self, points: list[Point | None]) -> list[Call]:
        distinct = {tuple(point.values()): point for point in points if point is not None}
        return [self.call(point) for point in distinct.values()]


def entry_forms(graph: Graph, overloads: list[Overload]) -> list[EntryForm]:
    return [
        EntryForm(graph, name, overload)
        for overload in overloads
        for name in (overload.entry.name + suffix for suffix in ("", ".saving", ".eval"))
        if "." not in name or name in graph.entries
    ]


def interleaved(groups: list[list[Call]]) -> list[Call]:
    return [call for row in itertools.zip_longest(*groups) for call in row if call is not None]


class Plan:
    """The calls of a build's verification. `skipped` has each one left out, with the reason."""

    def __init__(self, forms: list[EntryForm], varies_values: bool) -> None:
        self.skipped: list[tuple[Call, str]] = []
        self.unreached: list[str] = []
        self._spent = Cost()
        first = self._affordable(interleaved([self._required(form) for form in forms]))
        smallest = {call.variant: call for call in reversed(first) if call.variant}
        self.firsts = [call for call in first if call.variant and smallest[call.variant] is call]
        again = [c for c in first if c.variant and (c in self.firsts or c.cost.fits(CHEAP))]
        more = interleaved([list(self._optional(form, first)) for form in forms])
        if varies_values:
            kinds = (Values.POSITIVE, Values.ZEROS, Values.LARGE, Values.SMALL)
            cheap = {call.variant: call for call in self.firsts + again[: 3 * len(self.firsts)]}
            more += [replace(call, values=kind) for kind in kinds for call in cheap.values()]
        self.calls = first + self._affordable([replace(c, is_required=False) for c in again + more])

    def _required(self, form: EntryForm) -> list[Call]:
        points = [finder.point(finder.smallest()) for finder in form.finders]
        for finder, point in zip(form.finders, points, strict=True):
            if point is None:
                guards = ", ".join(guard["text"] for guard in finder.variant.described["guards"])
                self.unreached.append(f"{form.entry}: no sizes were found at which {guards}")
        points += [finder.point(finder.odd(stride)) for stride in (2, 4) for finder in form.finders]
        points += [point for finder in form.finders for point in finder.edges()]
        # The graph's own account of its ranges may be what is wrong.
        ranges = form.overload.ranges
        least = {symbol: min(max(low, 1), high) for symbol, (low, high) in ranges.items()}
        is_declared = form.overload.contains(least) and not any(f.scalars for f in form.finders)
        calls = form.calls([*points, least if is_declared else None])
        # A difference is easiest to read at the smallest sizes.
        return sorted(calls, key=lambda call: (call.variant is None, call.cost.multiplications))

    def _optional(self, form: EntryForm, made: list[Call]) -> Iterator[Call]:
        known = [call.point for call in made if call.entry == form.entry]
        for overload in (form.overload, *form.overload.repeats):
            if (example := overload.example_point()) is not None:
                call = EntryForm(form.graph, form.entry, overload).call(example)
                yield replace(call, values=Values.EXAMPLE)
        for finder in form.finders:
            for call in form.calls([finder.point(finder.smallest(least)) for least in (1, 2)]):
                if call.cost.fits(CHEAP) and call.point not in known:
                    known.append(call.point)
                    yield call
            has_loops = any(n.op == "loop" for n in form.graph.module.inlined(finder.variant.body))
            for name, (_, last) in finder.ranges.items():
                for sizes in (_LONG_LOOPS * has_loops, [last] * (name not in finder.scalars)):
                    calls = (
                        c
                        for n in sizes
                        for c in form.calls([finder.point(finder.with_size(name, n))])
                    )
                    cheap = next((call for call in calls if call.cost.fits(CHEAP)), None)
                    if cheap is not None and cheap.point not in known:
                        known.append(cheap.point)
                        yield cheap

    def _affordable(self, calls: list[Call]) -> list[Call]:
        kept = []
        for call in calls:
            spent = self._spent.then(call.cost)
            if call.cost.fits(BUDGET) and spent.fits(Cost().then(BUDGET, _BUDGETS)):
                self._spent = spent
                kept.append(call)
            elif call.is_required:
                self.skipped.append((call, "it is over the budget"))
        return kept
