"""Whether an exception on one side of a branch can simply fail the calls that take that side."""

import ast
import dis
import traceback
from types import FrameType, TracebackType
from typing import Any

from ...base.packages import is_model_code
from ...base.source_lines import call_entry
from ...base.syntax import suppresses, syntax_of
from ...base.variables import variables_of
from ...tracer.dispatch import Tracer

_RAISE = dis.opmap["RAISE_VARARGS"]


def model_frames(innermost: FrameType) -> list[FrameType]:
    """The user's and the libraries', out to the entry's. Outside an entry there are none."""
    frames: list[FrameType] = []
    for frame, _ in traceback.walk_stack(innermost):
        if frame.f_code is call_entry.__code__:
            return frames
        if is_model_code(frame.f_globals):
            frames.append(frame)
    return []


def is_deliberate(trace: TracebackType | None) -> bool:
    """Whether a `raise` or an `assert` made the error, outside any operator."""
    last = None
    while trace is not None:
        if trace.tb_frame.f_code is Tracer.guarded.__code__:
            return False
        last, trace = trace, trace.tb_next
    return last is not None and last.tb_frame.f_code.co_code[last.tb_lasti] == _RAISE


def may_be_caught(error: Exception, innermost: FrameType) -> bool:
    for frame in model_frames(innermost):
        for node in ast.walk(syntax_of(frame.f_code.co_filename)):
            if not isinstance(node, ast.Try | ast.TryStar | ast.With):
                continue
            if not node.body[0].lineno <= frame.f_lineno <= (node.body[-1].end_lineno or 0):
                continue
            if isinstance(node, ast.With):
                if suppresses(node):
                    return True
            elif any(_catches(handler, error, frame) for handler in node.handlers):
                return True
    return False


def _catches(handler: ast.ExceptHandler, error: Exception, frame: FrameType) -> bool:
    """A class that is not given by a plain name may be any."""
    kinds: list[Any] = getattr(handler.type, "elts", [handler.type])
    scope = {**frame.f_builtins, **frame.f_globals, **variables_of(frame)}
    classes = [scope.get(kind.id) if isinstance(kind, ast.Name) else None for kind in kinds]
    return any(not isinstance(each, type) or isinstance(error, each) for each in classes)
