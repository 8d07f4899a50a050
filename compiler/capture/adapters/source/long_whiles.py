"""Notices a `while` statement that tensors keep going although capture knows their values.

Each of its tests has an answer, so nothing else would keep it from being unrolled to its end.
"""

import collections
import sys
from types import FrameType

from ...base.context import lasting
from ...base.errors import Interrupt, throw
from ...base.syntax import syntax_of
from ...control.joinable import Line
from ...control.loops.plans import MOST_UNROLLED
from ...control.values.errors import model_frames
from .value_flow import while_tested_at


class LongWhile(Interrupt):
    def __init__(self, line: Line) -> None:
        super().__init__(line)
        self.line = line


class _Loops(dict[Line, Line | None]):
    """For each line, the `while` statement that it can end."""

    def __missing__(self, line: Line) -> Line | None:
        found = while_tested_at(syntax_of(line[0]), line[1])
        self[line] = (line[0], found[0].lineno) if found else None
        return self[line]


class LongWhiles:
    """Stops the trace at one that is not among the `known`. With None for those, it never does."""

    def __init__(self, known: frozenset[Line] | None) -> None:
        self._known = known
        self._answers: collections.Counter[tuple[FrameType, int]] = collections.Counter()

    def note_answer(self) -> None:
        """Python has been given a tensor's value."""
        if self._known is None:
            return
        for frame in model_frames(sys._getframe()):
            loop = lasting(_Loops)[frame.f_code.co_filename, frame.f_lineno]
            if loop is not None and loop not in self._known:
                self._answers[frame, frame.f_lasti] += 1
                # A loop's last test starts no iteration.
                if self._answers[frame, frame.f_lasti] > MOST_UNROLLED + 1:
                    throw(LongWhile(loop))
