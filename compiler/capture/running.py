"""What is running the user's code now, for the hooks that have no other way to know."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .checks.call_log import CallLog
    from .dispatch import Tracer

# The tracer, unless the code runs on real tensors. The log is there whenever an entry runs.
tracer: Tracer | None = None
log: CallLog | None = None


@contextmanager
def entry(its_tracer: Tracer | None, its_log: CallLog) -> Iterator[None]:
    global tracer, log
    outer, (tracer, log) = (tracer, log), (its_tracer, its_log)
    try:
        yield
    finally:
        tracer, log = outer


def active() -> Tracer:
    assert tracer is not None, "a symbolic object outlived its trace"
    return tracer


@contextmanager
def unlogged() -> Iterator[None]:
    """For tensor operations that are ours, and that eager would not make."""
    current = log
    if current is not None:
        current.muted += 1
    try:
        yield
    finally:
        if current is not None:
            current.muted -= 1
