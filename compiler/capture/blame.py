"""Finds the line that changes some Python state, by watching an eager run."""

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from .errors import Position, user_position
from .holders import UNBOUND
from .packages import is_library, is_users
from .python_state import Change
from .signatures import Target


def has_changed(change: Change, key: Any) -> Callable[[], bool]:
    """Tells whether the reference has changed since now."""

    def current() -> Any:
        content = change.holder.read()
        return (content if isinstance(content, dict) else dict(enumerate(content))).get(
            key, UNBOUND
        )

    before, length = current(), len(change.holder.read())
    is_sequence = not isinstance(change.old, dict)
    return lambda: current() is not before or (is_sequence and len(change.holder.read()) != length)


class Place(NamedTuple):
    """The user's line that is running, and a library's line if that runs inside it."""

    user: Position | None = None
    library: Position | None = None


def _place(frame: FrameType | None) -> Place:
    inner = frame
    while inner and not (is_users(inner.f_globals) or is_library(inner.f_globals)):
        is_entry = inner.f_code is Target.__call__.__code__
        inner = None if is_entry else inner.f_back
    if inner is None or is_users(inner.f_globals):
        return Place(user_position(frame))
    # The folder in which it is installed differs between machines.
    depth = inner.f_globals["__name__"].count(".") + 1 + ("__path__" in inner.f_globals)
    file = os.path.join(*inner.f_code.co_filename.split(os.sep)[-depth:])
    return Place(user_position(frame), Position(file, inner.f_lineno))


def line_where(condition: Callable[[], bool], run: Callable[[], Any]) -> Place:
    """The line after which the condition first holds."""
    latest = Place()
    found: list[Place] = []

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal latest
        if found or not (is_users(frame.f_globals) or is_library(frame.f_globals)):
            return None
        if condition():
            found.append(latest)
        place = _place(frame.f_back if event == "return" else frame)
        latest = place if any(place) else latest
        return watch

    outer = sys.gettrace()
    sys.settrace(watch)
    try:
        run()
    finally:
        sys.settrace(outer)
    return found[0] if found else Place()
