"""The forms that a model's attributes take between calls, and how long their tensors get."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from ..heap.outlines import Outline
from ..heap.referrers import Referrer
from ..sizes.arithmetic import Size


@dataclass(frozen=True)
class Place:
    """An attribute or an item that differs from the model's first. Snapshots have own referrers."""

    referrer_id: tuple[type, int]
    key: Any
    outline: Outline
    referrer: Referrer = field(compare=False)


@dataclass(frozen=True)
class Span:
    """The values of a size or an int. One that `grows` is checked against `high` in each call.

    A buffer has `room` for what a call can reach before that check, so it can append in place.
    """

    low: int
    high: int
    room: int
    grows: bool = False

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high and not self.grows

    def widened(self, low: int, high: int, may_grow: bool, limit: int) -> "Span":
        least = self.low if low >= self.low else min(max(low, 0), 1)
        if self.grows:
            return Span(least, limit, max(self.room, min(high, 2 * limit)), grows=True)
        if high > self.high and may_grow:
            room = min(limit + high - self.high, 2 * limit)
            return Span(min(least, 1), limit, room, grows=True)
        return replace(self, low=least, high=max(self.high, high), room=max(self.room, high))


@dataclass
class Phase:
    """Its numbers are its tensors' sizes and then its ints. Those that stay equal share a span."""

    places: list[Place]
    # Each tensor's element type and rank.
    types: list[tuple[torch.dtype, int]] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    span_numbers: list[int] = field(default_factory=list)
    # The tensors whose memory something else may share.
    shared: frozenset[int] = frozenset()

    def admit(self, numbers: Sequence[tuple[Size, int, int, bool]], limit: int) -> bool:
        """Takes each number with its bounds, and whether it may grow. Says if that was news."""
        groups: dict[tuple[int | None, Size], int] = {}
        spans: list[Span] = []
        span_numbers = []
        for place, (size, low, high, may_grow) in enumerate(numbers):
            old = self.span_numbers[place] if self.span_numbers else None
            if (old, size) not in groups:
                groups[old, size] = len(spans)
                least = max(low, 0)
                most = least if may_grow and high > limit else high
                span = Span(least, most, most) if old is None else self.spans[old]
                spans.append(span.widened(low, high, may_grow, limit))
            span_numbers.append(groups[old, size])
        is_news = (spans, span_numbers) != (self.spans, self.span_numbers)
        self.spans, self.span_numbers = spans, span_numbers
        return is_news

    def split[T](self, by_span: Sequence[T]) -> tuple[list[list[T]], list[T]]:
        """From something for each span, that for each tensor's axes and for each int."""
        numbers = (by_span[number] for number in self.span_numbers)
        return [[next(numbers) for _ in range(rank)] for _, rank in self.types], list(numbers)
