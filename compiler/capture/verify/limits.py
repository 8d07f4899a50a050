"""Keeps calls whose work depends on tensor values from running for ever."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .calls import BUDGET, Call
from .costs import Cost

_LEAST_SHARE = 1 / 256
# Eager is far quicker than the interpreter, but its first call may import a library.
EAGER_SECONDS, _EAGER_FACTOR = 30, 10


@dataclass
class SpareBudget:
    """What calls may spend beyond their estimates. It shrinks with use, so the total is bounded."""

    share: float = 1

    def allowance(self, call: Call) -> Cost | None:
        if call.variant is None or not call.variant.follows_values:
            return None
        extra = Cost(BUDGET.largest_bytes, *(most * self.share for most in BUDGET[1:]))
        return extra.then(call.cost, 2)

    def pay(self, spent: Cost) -> None:
        used = max(ours / most for ours, most in zip(spent[1:], BUDGET[1:], strict=True))
        self.share = max(self.share - used / 4, _LEAST_SHARE)

    def pay_for_overrun(self) -> None:
        self.share = max(self.share / 4, _LEAST_SHARE)


class OutOfTime(BaseException):
    """Not an Exception, which the model's own code might catch."""


@contextmanager
def eager_time_limit(graph_seconds: float) -> Iterator[None]:
    """In processor time, so a busy machine makes no difference."""

    def stop(*_: Any) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, EAGER_SECONDS + _EAGER_FACTOR * graph_seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
