"""Reads a program's file, and imports PyTorch only if that is wanted."""

import importlib
import json
import os
import sys
from typing import TYPE_CHECKING, Any, Literal, overload

from ._errors import Error
from ._instance import Instance
from ._native import native
from ._numpy_program import NumpyProgram

if TYPE_CHECKING:
    import torch

    from ._program import Program


def _import_torch() -> ImportError | None:
    try:
        # A mere folder that is named torch would import too.
        importlib.import_module("torch.nn")
    except ImportError as error:
        return error
    return None


def has_torch() -> bool:
    return _import_torch() is None


def _require_torch(user: str, remedy: str) -> None:
    if error := _import_torch():
        raise Error(
            f"{user} needs PyTorch, which does not import ({error}); install it, or {remedy}"
        ) from error


@overload
def load(
    path: str | os.PathLike[str],
    device: "str | torch.device" = ...,
    threads: int | None = ...,
    *,
    device_asserts: bool = ...,
    map: bool = ...,
    framework: Literal["torch"] | None = ...,
) -> "Program": ...


@overload
def load(
    path: str | os.PathLike[str],
    device: str = ...,
    threads: int | None = ...,
    *,
    device_asserts: bool = ...,
    map: bool = ...,
    framework: Literal["numpy"],
) -> NumpyProgram: ...


def load(
    path: str | os.PathLike[str],
    device: "str | torch.device" = "cpu",
    threads: int | None = None,
    *,
    device_asserts: bool = False,
    map: bool = False,
    framework: str | None = None,
) -> Any:
    """Reads an .ingot file. It holds machine code: trust it as you would a shared library.

    With `framework="torch"` the result is a torch.nn.Module, and with "numpy" it is a NumpyProgram,
    for which PyTorch is not imported. The default is the first, if PyTorch is installed.

    `device` is "cpu", "cuda" or "cuda:1". By default a call uses every CPU that the process may.
    With `device_asserts`, a call on CUDA tensors checks indices without waiting. As in eager, a bad
    one then ends the process's use of the GPU.

    The whole file is read and checked. With `map` its weights are mapped instead, and unchecked;
    nothing may then write over the file while the program lives.
    """
    if framework not in (None, "torch", "numpy"):
        raise Error(f"unknown framework {framework!r}; use 'torch' or 'numpy'")
    if framework == "torch":
        _require_torch("a torch.nn.Module", "leave out framework='torch'")
    is_module = framework != "numpy" and has_torch()
    cuda = sys.modules.get("torch.cuda")
    if str(device) == "cuda" and cuda and cuda.is_initialized():
        device = f"cuda:{cuda.current_device()}"
    flags = bool(device_asserts), bool(map)
    program = native().load(os.fsencode(path), str(device), threads or 0, *flags)
    if operators := native().fallback_operators(program):
        user = f"{os.fsdecode(path)}, which falls back on {b', '.join(operators).decode()},"
        _require_torch(user, "build the model with other operators")
        from ._operators import install_operators

        install_operators()
    description = json.loads(native().describe(program))
    if not is_module:
        return NumpyProgram(Instance(program, description))
    from ._program import as_module

    return as_module(program, description, str(device))
