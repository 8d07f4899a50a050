"""Tells installed libraries from the user's sources, and from what capture itself stands on."""

import functools
import os
import sys
from collections.abc import Mapping
from typing import Any

from .context import user_files

PACKAGE = str(__package__).rpartition(".")[0]
PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep

# The tracer runs these too, so their caches change in every trace.
_FOUNDATIONS = {"torch", "numpy", "sympy", "mpmath", "typing_extensions", *sys.stdlib_module_names}


@functools.cache
def is_ours(module: str) -> bool:
    return f"{module}.".startswith(f"{PACKAGE}.")


def is_library_name(module: Any) -> bool:
    """Whether a module of this name, unless it is the user's, belongs to a library."""
    return isinstance(module, str) and not _is_machinery(module)


@functools.cache
def _is_machinery(module: str) -> bool:
    return is_ours(module) or module.partition(".")[0] in _FOUNDATIONS


def is_users(module_globals: Mapping[str, Any]) -> bool:
    return module_globals.get("__file__") in user_files()


def is_library(module_globals: Mapping[str, Any]) -> bool:
    return not is_users(module_globals) and is_library_name(module_globals.get("__name__"))


def is_model_code(module_globals: Mapping[str, Any]) -> bool:
    return is_users(module_globals) or is_library(module_globals)


def globals_of(kind: type) -> Mapping[str, Any]:
    """Those of the module that defines the class."""
    return getattr(sys.modules.get(str(kind.__module__)), "__dict__", {})
