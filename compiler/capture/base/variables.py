"""Reads and sets the variables of a running function.

From Python 3.13, `f_locals` does both. In 3.12 it is a copy, and the very dict that `locals()`
gives: merely asking for it would change one that the model has kept.
"""

import ctypes
import inspect
import sys
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from .errors import refuse

_HAS_PROXIES = sys.version_info >= (3, 13)
_GET_VARIABLE = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)(
    ("PyFrame_GetVar", ctypes.pythonapi)
)


class _Variables(Mapping[str, Any]):
    def __init__(self, frame: FrameType) -> None:
        self._frame, self._code = frame, frame.f_code

    def __getitem__(self, name: str) -> Any:
        # A comprehension's variable has this name too, and C's function would find only that.
        if name in self._code.co_freevars and name in self._code.co_varnames:
            return self._frame.f_locals[name]
        try:
            return _GET_VARIABLE(self._frame, name)
        except NameError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return (name for name in _names(self._frame) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _names(frame: FrameType) -> dict[str, None]:
    code = frame.f_code
    return dict.fromkeys(code.co_varnames + code.co_cellvars + code.co_freevars)


def _is_copied(frame: FrameType) -> bool:
    return not _HAS_PROXIES and bool(frame.f_code.co_flags & inspect.CO_OPTIMIZED)


def variables_of(frame: FrameType) -> Mapping[str, Any]:
    return _Variables(frame) if _is_copied(frame) else frame.f_locals


def set_variables(frame: FrameType, values: Mapping[str, Any]) -> None:
    if not _is_copied(frame):
        frame.f_locals.update(values)
        return
    copy = frame.f_locals
    # The frame, `copy` and the argument hold it.
    if sys.getrefcount(copy) > 3:
        refuse(
            f"{frame.f_code.co_name} keeps what locals() gave it across a loop or a branch, "
            "which capture cannot follow on Python 3.12",
            "keep dict(locals()) instead",
        )
    # Python writes back only the names that it finds, and what is left would keep objects alive.
    for name in _names(frame):
        copy.pop(name, None)
    copy.update(values)
    ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
    for name in values:
        del copy[name]
