"""The package's exceptions."""

from typing import NoReturn


class Error(RuntimeError):
    """Any failure of Ingot's. A program is still usable after one."""

    __module__ = "ingot"


class GuardError(Error, ValueError):
    """An input is outside the program's guards."""

    __module__ = "ingot"


class CheckError(GuardError, IndexError):
    """A value inside a tensor is invalid, such as an index out of range."""

    __module__ = "ingot"


class Cancelled(Error):
    """A call was stopped by `cancel()` or by a deadline."""

    __module__ = "ingot"


# By the numbers of StatusCode, in runtime/status.h.
_CLASSES = {1: GuardError, 2: CheckError, 9: Cancelled}


def raise_error(code: int, message: bytes) -> NoReturn:
    raise _CLASSES.get(code, Error)(message.decode(errors="replace"))
