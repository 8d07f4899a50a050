"""Finds the line of the user's code, or of a library, that is running or that raised an error."""

import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from .context import user_files
from .packages import is_library, is_model_code, is_ours, is_users


@dataclass(frozen=True, order=True)
class Position:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def call_entry(method: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Its frame marks where an entry starts on the stack."""
    return method(*args, **kwargs)


def user_position(frame: FrameType | None = None) -> Position | None:
    """The innermost line of a declared source that is running."""
    frame, files = frame or sys._getframe(1), user_files()
    while frame is not None:
        # Most frames are the tracer's, and reading `f_code` calls every audit hook.
        is_tracers = is_ours(str(frame.f_globals.get("__name__")))
        if not is_tracers and (file := frame.f_code.co_filename) in files:
            return Position(files[file], frame.f_lineno)
        frame = frame.f_back
    return None


def _in_library(frame: FrameType, line: int) -> Position:
    """The folder in which a library is installed differs between machines, and is left out."""
    depth = frame.f_globals["__name__"].count(".") + 1 + ("__path__" in frame.f_globals)
    return Position(os.path.join(*frame.f_code.co_filename.split(os.sep)[-depth:]), line)


def library_position(frame: FrameType | None) -> Position | None:
    """The innermost line of an installed library that runs inside the entry and the user's code."""
    found = None
    while frame is not None and not is_users(frame.f_globals):
        if frame.f_code is call_entry.__code__:
            return found
        if found is None and is_library(frame.f_globals):
            found = _in_library(frame, frame.f_lineno)
        frame = frame.f_back
    return found if frame else None


def calling_line(frame: FrameType | None) -> tuple[str, int]:
    """The file and line of the innermost frame that is the user's or a library's."""
    while frame is not None and not is_model_code(frame.f_globals):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


def raised_at(error: BaseException) -> Position | None:
    """The innermost line of a declared source that the error passed through."""
    if isinstance(error, SyntaxError) and error.filename in user_files():
        return Position(user_files()[error.filename], error.lineno or 1)
    lines = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return next(
        (Position(user_files()[f], line) for f, line in lines[::-1] if f in user_files()), None
    )


def defined_at(function: Any) -> Position | None:
    """The first line of a function, or of a module's `forward`, in a declared source."""
    function = inspect.unwrap(getattr(function, "forward", function))
    code = getattr(function, "__code__", None)
    if code is None or code.co_filename not in user_files():
        return None
    return Position(user_files()[code.co_filename], code.co_firstlineno)


def raised_in_library(error: BaseException) -> Position | None:
    """The innermost line of an installed library that the error passed through."""
    frames = [
        pair for pair in traceback.walk_tb(error.__traceback__) if is_library(pair[0].f_globals)
    ]
    return _in_library(*frames[-1]) if frames else None


def model_files(frames: Iterable[FrameType]) -> list[str]:
    """The files of the frames, given from the innermost, that run inside an entry."""
    files: list[str] = []
    for frame in frames:
        if frame.f_code is call_entry.__code__:
            return files
        files.append(frame.f_code.co_filename)
    return []
