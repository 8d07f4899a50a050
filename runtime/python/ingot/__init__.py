"""Loads compiled Ingot programs as PyTorch modules. See docs/python-api.md."""

from ._errors import CheckError, Error, GuardError
from ._program import Program, load

__all__ = ["CheckError", "Error", "GuardError", "Program", "load"]
