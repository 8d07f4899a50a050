"""Finds the line that changes some Python state, by watching an eager run."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from ..base.packages import is_model_code
from ..base.source_lines import Position, library_position, user_position
from .referrers import UNBOUND
from .snapshots import Change


def has_changed(change: Change, key: Any) -> Callable[[], bool]:
    """Tells whether the reference has changed since now."""

    def current() -> Any:
        content = change.referrer.read()
        return (content if isinstance(content, dict) else dict(enumerate(content))).get(
            key, UNBOUND
        )

    before, length = current(), len(change.referrer.read())
    is_sequence = not isinstance(change.old, dict)
    return lambda: (
        current() is not before or (is_sequence and len(change.referrer.read()) != length)
    )


class Place(NamedTuple):
    """The user's line that is running, and a library's line if that runs inside it."""

    user: Position | None = None
    library: Position | None = None


def line_where(condition: Callable[[], bool], run: Callable[[], Any]) -> Place:
    """The line after which the condition first holds."""
    latest = Place()
    found: list[Place] = []

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal latest
        if found or not is_model_code(frame.f_globals):
            return None
        if condition():
            found.append(latest)
        running = frame.f_back if event == "return" else frame
        place = Place(user_position(running), library_position(running))
        latest = place if any(place) else latest
        return watch

    outer = sys.gettrace()
    sys.settrace(watch)
    try:
        run()
    finally:
        sys.settrace(outer)
    return found[0] if found else Place()
