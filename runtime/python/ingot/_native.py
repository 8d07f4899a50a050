"""Finds the extension module, whose functions are in runtime/python/module.cc."""

import functools
import importlib.machinery
import importlib.util
import os
from pathlib import Path
from typing import Any

import torch

from ._errors import Error, raise_error
from ._operators import LIBRARY_ADDRESS


@functools.cache
def native() -> Any:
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
    # The public wrappers of these two would double the cost of a small call.
    module.set_up(torch.Tensor, torch._C._to_dlpack, torch._C._from_dlpack, raise_error)
    module.set_operators(LIBRARY_ADDRESS)
    return module
