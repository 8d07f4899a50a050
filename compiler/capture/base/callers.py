"""Who is asking about a stand-in: the model, or the machinery that knows it for what it is.

The model is the user's code and every library's. The standard library and NumPy act for their
caller. The machinery is this package, PyTorch and sympy.
"""

import functools
import sys
from types import CodeType, FrameType

from .packages import PACKAGE_FOLDER, is_model_code, is_users

_AGENTS = {"numpy", "typing_extensions", *sys.stdlib_module_names}
# Our functions that only pass a call of the model's on.
_RELAYS: set[CodeType] = set()
_RELAY_FILES: set[str] = set()


def relay[F](function: F) -> F:
    code: CodeType = function.__code__  # type: ignore[attr-defined]
    _RELAYS.add(code)
    _RELAY_FILES.add(code.co_filename)
    return function


@functools.cache
def _is_agents_name(module: str) -> bool:
    return module.partition(".")[0] in _AGENTS


def is_agent(frame: FrameType) -> bool:
    # What `eval` runs may belong to no module.
    name = str(frame.f_globals.get("__name__", "builtins"))
    return _is_agents_name(name) and not is_users(frame.f_globals)


def is_models(frame: FrameType | None) -> bool:
    """Whether the frame runs the model's code, or acts for one that does."""
    while frame is not None:
        module = frame.f_globals
        # Reading `f_code` calls every audit hook, so that is kept for the modules with relays.
        is_relay = module.get("__file__") in _RELAY_FILES and frame.f_code in _RELAYS
        if not is_relay and not is_agent(frame):
            return is_model_code(module)
        frame = frame.f_back
    return False


def caller(frame: FrameType | None) -> FrameType | None:
    """The innermost frame that is not this package's."""
    while frame is not None and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame = frame.f_back
    return frame


def is_called_by_model() -> bool:
    return is_models(caller(sys._getframe()))
