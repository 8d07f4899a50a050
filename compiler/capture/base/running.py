"""The tracer that is running the user's code now, for the hooks that have no other way to know."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..tracer.dispatch import Tracer

tracer: Tracer | None = None


@contextmanager
def entry(its_tracer: Tracer) -> Iterator[None]:
    global tracer
    outer, tracer = tracer, its_tracer
    try:
        yield
    finally:
        tracer = outer


def active() -> Tracer:
    assert tracer is not None, "a symbolic object outlived its trace"
    return tracer
