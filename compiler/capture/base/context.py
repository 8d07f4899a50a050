"""All that one capture remembers, for the hooks which PyTorch and the user's code call.

They take no argument of ours, so they find it here, and ask for a part of it by that part's class.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Context:
    # Maps each declared source, as its code objects spell it, to the name that messages use.
    user_files: dict[str, str] = field(default_factory=dict)
    # Sees the files and hosts that the user's code reaches for, while that code runs.
    audit: Callable[[str, tuple[Any, ...]], None] | None = None
    # The interrupt that is on its way out of the user's code.
    thrown: BaseException | None = None
    serials: Iterator[int] = field(default_factory=itertools.count)
    lasting_parts: dict[type, Any] = field(default_factory=dict)
    # Empty unless an entry is being traced.
    active_parts: dict[type, Any] = field(default_factory=dict)


_current = Context()


def current() -> Context:
    return _current


@contextmanager
def new_capture() -> Iterator[None]:
    """It shares nothing with an earlier one but the loaded sources and their sandbox."""
    global _current
    outer, _current = _current, Context(_current.user_files, _current.audit)
    try:
        yield
    finally:
        _current = outer


def user_files() -> dict[str, str]:
    return _current.user_files


def lasting[T](kind: type[T]) -> T:
    """The capture's one object of this class, which is made when it is first needed."""
    if kind not in _current.lasting_parts:
        _current.lasting_parts[kind] = kind()
    part: T = _current.lasting_parts[kind]
    return part


@contextmanager
def activated(*parts: object) -> Iterator[None]:
    """Makes these the parts of the running trace. With none, no trace is running."""
    outer, _current.active_parts = _current.active_parts, {type(part): part for part in parts}
    try:
        yield
    finally:
        _current.active_parts = outer


def is_tracing() -> bool:
    return bool(_current.active_parts)


def active[T](kind: type[T]) -> T:
    """The running trace's object of this class."""
    assert _current.active_parts, "a symbolic object outlived its trace"
    part: T = _current.active_parts[kind]
    return part
