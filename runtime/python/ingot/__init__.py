"""Loads compiled Ingot programs as PyTorch modules. See docs/python-api.md."""

from ._errors import Cancelled, CheckError, Error, GuardError
from ._generator import Generator
from ._program import Program, load

__all__ = ["Cancelled", "CheckError", "Error", "Generator", "GuardError", "Program", "load"]
