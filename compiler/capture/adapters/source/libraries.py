"""Rewrites a library's functions in place, once a trace has shown that they need it."""

import gc
import os
import sysconfig
import types
from collections.abc import Iterable, Iterator

import numpy as np
import sympy
import torch

from ...base.packages import PACKAGE_FOLDER, USER_FILES

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_INSTALLED = sysconfig.get_path("purelib") + os.sep
# These know symbolic sizes already, or are the tracer.
_LEFT_ALONE = (
    PACKAGE_FOLDER,
    *(os.path.dirname(str(m.__file__)) + os.sep for m in (np, sympy, torch)),
)
_rewritten: set[str] = set()


def is_rewritten(file: str) -> bool:
    return file in USER_FILES or file in _rewritten


def rewrite_files(files: Iterable[str]) -> bool:
    """Returns whether any function changed."""
    from .rewriting import compile_source

    codes: dict[tuple[str, str, int], types.CodeType] = {}
    for file in filter(_is_new_library, dict.fromkeys(files)):
        _rewritten.add(file)
        try:
            with open(file, "rb") as source:
                module = compile_source(source.read(), file)
        except (OSError, SyntaxError, RecursionError):
            continue
        found = [(_key(code), code) for code in _nested(module)]
        # Two lambdas on one line cannot be told apart.
        codes |= {key: code for key, code in found if "<lambda>" not in key[1]}
    changed = False
    for function in gc.get_objects() if codes else ():
        if type(function) is types.FunctionType:
            old, new = function.__code__, codes.get(_key(function.__code__))
            if new is not None and _interface(new) == _interface(old):
                function.__code__, changed = new, True
    return changed


def _is_new_library(file: str) -> bool:
    is_standard = file.startswith(_STANDARD) and not file.startswith(_INSTALLED)
    is_known = is_rewritten(file) or file.startswith(_LEFT_ALONE)
    return file.endswith(".py") and not is_standard and not is_known


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)


def _key(code: types.CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_qualname, code.co_firstlineno


def _interface(code: types.CodeType) -> tuple[object, ...]:
    return code.co_freevars, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
