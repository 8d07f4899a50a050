"""Finds the extension module, whose functions are in runtime/python/module.cc."""

import functools
import importlib.machinery
import importlib.util
import os
import sys
import types
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import Error, raise_error


@functools.cache
def native() -> Any:
    # Its objects have another layout, so loading the module would crash.
    if "t" in sys.abiflags:
        raise Error("programs do not run in a free-threaded Python; use one that has the GIL")
    # A wheel has it inside the package, and Bazel's runfiles beside it.
    inside, beside = (folder / "libingot.so" for folder in Path(__file__).parents[:2])
    path = os.environ.get("INGOT_LIBRARY") or str(inside if inside.exists() else beside)
    if not os.path.exists(path):
        raise Error(
            f"{path} is missing; use tools/python, or build //runtime/python:libingot.so "
            "and name it in INGOT_LIBRARY"
        )
    loader = importlib.machinery.ExtensionFileLoader("libingot", path)
    spec = importlib.machinery.ModuleSpec("libingot", loader, origin=path)
    module = importlib.util.module_from_spec(spec)
    module.set_up(raise_error, np.ndarray, np.asarray, types.SimpleNamespace)
    return module
