"""Limits on the time of calls."""

import contextlib
import contextvars
import math
import time
from collections.abc import Iterator

# A deadline is the caller's: it must not stop another thread's or task's calls on the instance.
_entered: contextvars.ContextVar[tuple[object, ...]] = contextvars.ContextVar("ingot", default=())


class Deadlines:
    """One instance's."""

    def __init__(self) -> None:
        # When each block that is open, on any thread, runs out of time.
        self.ends: dict[object, float] = {}

    @contextlib.contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        if math.isnan(seconds):
            raise ValueError("a deadline cannot be NaN")
        block = object()
        self.ends[block] = time.monotonic() + float(seconds)
        token = _entered.set((*_entered.get(), block))
        try:
            yield
        finally:
            del self.ends[block]
            _entered.reset(token)

    def seconds_left(self) -> float | None:
        ends = [end for end in map(self.ends.get, _entered.get()) if end is not None]
        return min(ends) - time.monotonic() if ends else None
