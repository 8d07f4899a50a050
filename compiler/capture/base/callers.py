"""Who is asking about a stand-in: the model, or the machinery that knows it for what it is.

The model is the user's code and every library's. The standard library and NumPy act for their
caller. The machinery is this package, PyTorch and sympy.
"""

import sys
from types import CodeType, FrameType

from .packages import PACKAGE_FOLDER, is_library, is_users

_AGENTS = {"numpy", "typing_extensions", *sys.stdlib_module_names}
# Our functions that only pass a call of the model's on.
_RELAYS: set[CodeType] = set()


def relay[F](function: F) -> F:
    _RELAYS.add(function.__code__)  # type: ignore[attr-defined]
    return function


def is_agent(frame: FrameType) -> bool:
    # What `eval` runs may belong to no module.
    package = str(frame.f_globals.get("__name__", "builtins")).partition(".")[0]
    return package in _AGENTS and not is_users(frame.f_globals)


def is_models(frame: FrameType | None) -> bool:
    """Whether the frame runs the model's code, or acts for one that does."""
    while frame is not None and (frame.f_code in _RELAYS or is_agent(frame)):
        frame = frame.f_back
    return frame is not None and (is_users(frame.f_globals) or is_library(frame.f_globals))


def caller(frame: FrameType | None) -> FrameType | None:
    """The innermost frame that is not this package's."""
    while frame is not None and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame = frame.f_back
    return frame


def is_called_by_model() -> bool:
    return is_models(caller(sys._getframe()))
