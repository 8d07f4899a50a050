"""Gives a library's functions the hooks of the user's sources, in the traces that need that."""

import ast
import copy
import gc
import os
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import sympy
import torch

from ...base.context import lasting, user_files
from ...base.errors import Refusal
from ...base.packages import PACKAGE_FOLDER
from ...base.source_lines import Position
from ...base.syntax import syntax_of

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_INSTALLED = sysconfig.get_path("purelib") + os.sep
# These know symbolic sizes already, or are the tracer.
_LEFT_ALONE = (
    PACKAGE_FOLDER,
    *(os.path.dirname(str(m.__file__)) + os.sep for m in (np, sympy, torch)),
)
_ASK_AT_THE_END = ("transformers.utils.generic",)

# A function, its own code, and its code with hooks.
type _Swap = tuple[types.FunctionType, types.CodeType, types.CodeType]


class HookedLibraries:
    """Gives the functions of these files their hooks, for one trace. It adds to `files`."""

    def __init__(self, files: set[str]) -> None:
        self._files = files
        self._swaps: list[_Swap] = []

    def __enter__(self) -> None:
        self._install(self._files)

    def __exit__(self, *error: object) -> None:
        for function, original, _ in self._swaps:
            function.__code__ = original

    def has(self, file: str) -> bool:
        return file in user_files() or file in self._files

    def add(self, files: Iterable[str]) -> bool:
        """Returns whether any function changed."""
        new = hookable(files) - self._files
        self._files |= new
        self._install(new)
        return bool(new)

    def _install(self, files: Iterable[str]) -> None:
        for file in files:
            swaps = lasting(_Rewritten).swaps(file)
            self._swaps += swaps
            for function, _, hooked in swaps:
                function.__code__ = hooked


@contextmanager
def branching_functions(levels: Mapping[tuple[str, int], int]) -> Iterator[None]:
    """Gives the functions that have these lines the code with which they can branch on values."""
    swaps: list[_Swap] = []
    for file in dict.fromkeys(file for file, _ in levels):
        own = tuple(sorted((line, level) for (name, line), level in levels.items() if name == file))
        codes = lasting(_Rewritten).branching_codes(file, own)
        for function in lasting(_Rewritten).functions(file):
            old, new = function.__code__, codes.get(_key(function.__code__))
            if new is not None and _interface(new) == _interface(old):
                swaps.append((function, old, new))
                function.__code__ = new
    try:
        yield
    finally:
        for function, original, _ in swaps:
            function.__code__ = original


def hookable(files: Iterable[str]) -> set[str]:
    """Those that are a library's, and have a function that can take hooks."""
    return {file for file in files if _is_library(file) and lasting(_Rewritten).swaps(file)}


def usually_hooked() -> list[str]:
    """Files that ask for a result's type as a model returns, too late to spare the trace."""
    modules = filter(None, map(sys.modules.get, _ASK_AT_THE_END))
    return [str(module.__file__) for module in modules]


class _Rewritten:
    def __init__(self) -> None:
        self._codes: dict[str, dict[tuple[str, int], types.CodeType]] = {}
        self._swaps: dict[str, list[_Swap]] = {}
        self._functions: dict[str, list[types.FunctionType]] = {}
        self._module_count = 0
        self._branching: dict[Any, dict[tuple[str, int], types.CodeType]] = {}

    def functions(self, file: str) -> list[types.FunctionType]:
        # An import may make more functions of a file's code, as a decorator does.
        if len(sys.modules) != self._module_count:
            self._module_count, self._functions = len(sys.modules), _functions_by_file()
        return self._functions.get(file, [])

    def branching_codes(
        self, file: str, levels: tuple[tuple[int, int], ...]
    ) -> dict[tuple[str, int], types.CodeType]:
        from .rewriting import compile_source

        if (file, levels) not in self._branching:
            marked = [
                copy.deepcopy(statement)
                for statement in syntax_of(file).body
                if getattr(statement, "module", None) == "__future__"
                or any(statement.lineno <= n <= (statement.end_lineno or 0) for n, _ in levels)
            ]
            tree = ast.Module(marked, [])
            try:
                self._branching[file, levels] = _by_key(compile_source(tree, file, dict(levels)))
            except (SyntaxError, RecursionError):
                # Python limits how deep blocks nest, and each branch takes two.
                where = Position(user_files().get(file, os.path.basename(file)), levels[0][0])
                reason = "this function branches on tensor values, and nests too deeply for that"
                raise Refusal(reason, "move its inner blocks into functions", where) from None
        return self._branching[file, levels]

    def swaps(self, file: str) -> list[_Swap]:
        if file not in self._codes:
            self._codes[file] = _hooked_codes(file)
        swaps = self._swaps.setdefault(file, [])
        known = {id(function) for function, *_ in swaps}
        for function in self.functions(file):
            old, new = function.__code__, self._codes[file].get(_key(function.__code__))
            if new is not None and id(function) not in known and _interface(new) == _interface(old):
                swaps.append((function, old, new))
        return swaps


def _functions_by_file() -> dict[str, list[types.FunctionType]]:
    found: dict[str, list[types.FunctionType]] = {}
    for item in gc.get_objects():
        if type(item) is types.FunctionType:
            found.setdefault(item.__code__.co_filename, []).append(item)
    return found


def _hooked_codes(file: str) -> dict[tuple[str, int], types.CodeType]:
    from .rewriting import compile_source

    try:
        with open(file, "rb") as source:
            module = compile_source(source.read(), file)
    except (OSError, SyntaxError, RecursionError):
        return {}
    return _by_key(module)


def _by_key(module: types.CodeType) -> dict[tuple[str, int], types.CodeType]:
    # Two lambdas on one line cannot be told apart.
    return {_key(code): code for code in _nested(module) if "<lambda>" not in code.co_qualname}


def _is_library(file: str) -> bool:
    is_standard = file.startswith(_STANDARD) and not file.startswith(_INSTALLED)
    is_known = file in user_files() or file.startswith(_LEFT_ALONE)
    return file.endswith(".py") and not is_standard and not is_known


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)


def _key(code: types.CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


def _interface(code: types.CodeType) -> tuple[object, ...]:
    return code.co_freevars, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
