"""The sizes at which a variant is tested: both ends of each range, and some between."""

import math
import re
from collections.abc import Iterator, Sequence

from ..base.errors import Kind, Refusal
from ..verify.calls import BUDGET, Call, EntryForm
from ..verify.sizes import SizeFinder, Symbols


def _aims(finder: SizeFinder) -> Iterator[Symbols]:
    small = {name: max(first, 1) for name, (first, _) in finder.ranges.items()}
    lasts = {name: last for name, (_, last) in finder.ranges.items()}
    # An int with no `in` has no end that the model means.
    lasts |= {name: small[name] + 64 for name in finder.scalars if lasts[name] > 1 << 32}
    yield dict.fromkeys(small, 0)
    yield from ({name: size + step for name, size in small.items()} for step in (0, 1, 2))
    # Odd sizes, which leave a remainder after any tile.
    yield {name: math.isqrt(small[name] * max(lasts[name], 1)) | 1 for name in small}
    for name, last in lasts.items():
        yield from (small | {name: (small[name] + last) // 2 | 1}, small | {name: last})
    yield lasts


def default_calls(form: EntryForm) -> tuple[list[Call], list[Call]]:
    """The calls to make, and those that were over the budget and have been halved."""
    points, too_large = [], []
    for finder in form.finders:
        for aim in _aims(finder):
            calls = form.calls([finder.point(finder.nearest(aim))])
            too_large += [call for call in calls if not call.cost.fits(BUDGET)]
            while calls and not calls[0].cost.fits(BUDGET) and max(aim.values(), default=1) > 1:
                aim = {name: (size + 1) // 2 for name, size in aim.items()}
                calls = form.calls([finder.point(finder.nearest(aim))])
            points += [call.point for call in calls if call.cost.fits(BUDGET)]
        points += [point for point in finder.edges() if form.call(point).cost.fits(BUDGET)]
    return [call for call in form.calls([*points]) if call.variant], too_large


def chosen_calls(forms: Sequence[EntryForm], texts: Sequence[str]) -> list[Call]:
    """Each text is as in `B=2, T=128`. A dimension that it leaves out is as small as may be."""
    calls = []
    for text in texts:
        parts = [re.fullmatch(r"\s*(\w+)\s*=\s*(-?\d+)\s*", part) for part in text.split(",")]
        sizes = {part[1]: int(part[2]) for part in parts if part}
        known = {symbol.name for form in forms for symbol in form.overload.ranges}
        if len(sizes) < len(parts) or not sizes.keys() <= known:
            remedy = f"write it as `B=2, T=128`, with names from {', '.join(sorted(known))}"
            raise Refusal(f"`sizes` has {text!r}", remedy, kind=Kind.DECLARATION)
        found = []
        for form in forms:
            ranges = form.overload.ranges.items()
            point = {s: sizes.get(s.name, min(max(low, 1), high)) for s, (low, high) in ranges}
            found += form.calls([point] if form.overload.contains(point) else [])
        taken = [call for call in found if call.variant]
        if not any(symbol.name in sizes for call in taken for symbol in call.point):
            reason = f"`sizes` has {text!r}, which no entry takes"
            raise Refusal(reason, "keep to {dims} and the guards", kind=Kind.DECLARATION)
        calls += taken
    return calls
