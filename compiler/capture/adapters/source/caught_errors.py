"""The errors that the model's handlers catch. One that eager does not raise must not be hidden.

Code in C that cannot take a stand-in leaves no mark of that. So each error is noted, and after the
trace eager is asked whether it raises the same there.
"""

import dis
import traceback
from collections.abc import Iterable
from typing import NamedTuple

from ...base.packages import is_model_code

# How code turns down an argument for its type.
_REJECTIONS = (TypeError, RuntimeError, ValueError, AssertionError)


class Catch(NamedTuple):
    """The line of the catching function that failed, and the class of the error."""

    file: str
    line: int
    kind: type


class CaughtErrors:
    """`stand_ins` are those that eager is known not to raise."""

    def __init__(self, stand_ins: Iterable[Catch] = ()) -> None:
        self._stand_ins = set(stand_ins)
        self.seen: set[Catch] = set()

    def note(self, error: BaseException) -> Catch | None:
        lines = [
            pair
            for pair in traceback.walk_tb(error.__traceback__)
            if is_model_code(pair[0].f_globals)
        ]
        if not lines or not isinstance(error, _REJECTIONS) or _is_raised_by_the_model(error):
            return None
        frame, line = lines[0]
        self.seen.add(catch := Catch(frame.f_code.co_filename, line, type(error)))
        return catch

    def is_stand_ins(self, error: BaseException) -> bool:
        return self.note(error) in self._stand_ins


def _is_raised_by_the_model(error: BaseException) -> bool:
    """Its code got eager's answers on its way to the `raise`."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or not is_model_code(last.tb_frame.f_globals):
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
