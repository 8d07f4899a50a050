"""Runs compiled Ingot programs, on NumPy arrays or as PyTorch modules. See docs/python-api.md."""

from typing import TYPE_CHECKING

from ._errors import Cancelled, CheckError, Error, GuardError
from ._generator import Generator
from ._loading import has_torch as _has_torch
from ._loading import load
from ._numpy_program import NumpyProgram

if TYPE_CHECKING:
    from ._program import Program
else:

    def __getattr__(name: str) -> type:
        """`Program` is the class that `load` gives by default, so it may import PyTorch."""
        if name != "Program":
            raise AttributeError(f"module 'ingot' has no attribute {name!r}")
        if not _has_torch():
            return NumpyProgram
        from ._program import Program

        return Program


__all__ = [
    "Cancelled",
    "CheckError",
    "Error",
    "Generator",
    "GuardError",
    "NumpyProgram",
    "Program",
    "load",
]
