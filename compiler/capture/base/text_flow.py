"""Follows the text of a stand-in through the source of whatever code asked for it.

A size with a range has no one text, so it is spelled by its name. That is harmless only if the text
reaches nothing but a `raise`, an assertion's message, or one of the `reporters`.
"""

import ast
import enum
import functools
import inspect
import itertools
import logging
import sys
import tokenize
import types
from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any

from .packages import PACKAGE_FOLDER
from .reporters import is_reporter
from .variables import variables_of

_DEEPEST = 6
# These give other text, or a container of it, and keep none.
_BUILDERS = (str, repr, format, ascii, list, tuple, dict, map)
_STRING_METHODS = {
    *("format", "join", "replace", "strip", "lstrip", "rstrip", "ljust", "rjust", "center"),
    *("upper", "lower", "capitalize"),
}
_CARRIERS = (
    *(ast.JoinedStr, ast.FormattedValue, ast.Tuple, ast.List, ast.Starred, ast.keyword, ast.Lambda),
)
_LOGGING = logging.Logger._log.__code__
_UNKNOWN = object()

type _Function = ast.FunctionDef | ast.AsyncFunctionDef


class _Fate(enum.IntEnum):
    """Of several uses, the greatest counts."""

    REPORTED = 0
    RETURNED = 1
    USED = 2


class _Source:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parents = {c: node for node in ast.walk(tree) for c in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> Iterable[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def function_around(self, node: ast.AST) -> _Function | None:
        scopes = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        scope = next((outer for outer in self.around(node) if isinstance(outer, scopes)), None)
        return scope if isinstance(scope, ast.FunctionDef | ast.AsyncFunctionDef) else None


@functools.cache
def _source_of(filename: str) -> _Source | None:
    try:
        with tokenize.open(filename) as file:
            return _Source(ast.parse(file.read()))
    except (OSError, SyntaxError):
        return None


@functools.cache
def _node_at(code: types.CodeType, filename: str, offset: int) -> ast.AST | None:
    """The smallest part of the source that spans the instruction."""
    source = _source_of(filename)
    line, end_line, column, end_column = next(
        itertools.islice(code.co_positions(), offset // 2, None)
    )
    if source is None or None in (line, end_line, column, end_column):
        return None
    spanning = [
        node
        for node in source.parents
        if isinstance(node, ast.expr | ast.stmt)
        and (node.lineno, node.col_offset) <= (line, column)
        and (node.end_lineno, node.end_col_offset) >= (end_line, end_column)
    ]
    # The walk goes from the outermost.
    return spanning[-1] if spanning else None


def _value_of(node: ast.AST, names: Mapping[str, Any]) -> Any:
    """Of a name, a constant or a chain of attributes."""
    match node:
        case ast.Name(name):
            return names.get(name, _UNKNOWN)
        case ast.Constant(value):
            return value
        case ast.JoinedStr():
            return ""
        case ast.Attribute(owner, name) if (found := _value_of(owner, names)) is not _UNKNOWN:
            is_computed = isinstance(inspect.getattr_static(found, name, None), property)
            return _UNKNOWN if is_computed else getattr(found, name, _UNKNOWN)
        case ast.Call(function, arguments) if _value_of(function, names) is logging.getLogger:
            return logging.getLogger() if len(arguments) < 2 else _UNKNOWN
    return _UNKNOWN


class _Follower:
    """`names` has the values of the names that are known, to tell what a call calls."""

    def __init__(self, source: _Source, names: Mapping[str, Any], depth: int = 0) -> None:
        self.source, self.names, self.depth = source, names, depth
        self._followed: set[tuple[ast.AST, str]] = set()

    def of_instruction(self, node: ast.AST) -> _Fate:
        """The text is made while this runs, so a call may be what reports it."""
        if isinstance(node, ast.Call) and self._reports(node):
            return _Fate.REPORTED
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            return self.of_variable(node, node.target.id)
        return _Fate.REPORTED if isinstance(node, ast.Raise) else self.of_value(node)

    def of_value(self, node: ast.AST) -> _Fate:
        for inner, outer in itertools.pairwise([node, *self.source.around(node)]):
            if isinstance(outer, ast.Raise) or (
                isinstance(outer, ast.Assert) and inner is outer.msg
            ):
                return _Fate.REPORTED
        match parent := self.source.parents.get(node):
            case ast.Return():
                return _Fate.RETURNED
            case ast.Expr() if not isinstance(node, ast.Call) or self._builds(node):
                return _Fate.REPORTED
            case (
                ast.Assign([ast.Name(name)])
                | ast.AnnAssign(ast.Name(name))
                | ast.AugAssign(ast.Name(name))
            ):
                return self.of_variable(parent, name)
            case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant(None)]):
                return _Fate.REPORTED
            case ast.Attribute(attr=name) if name in _STRING_METHODS:
                return self.of_value(parent)
            case ast.Call() if node is parent.func:
                return self.of_value(parent)
            case ast.Call():
                return self._of_argument(parent, node)
            case ast.BinOp(op=ast.Add() | ast.Mod()):
                return self.of_value(parent)
            case ast.IfExp(test) if node is not test:
                return self.of_value(parent)
            case ast.Dict(values=values) if node in values:
                return self.of_value(parent)
            case ast.ListComp(element) | ast.GeneratorExp(element) if node is element:
                return self.of_value(parent)
        return self.of_value(parent) if parent and isinstance(parent, _CARRIERS) else _Fate.USED

    def of_variable(self, inside: ast.AST, name: str) -> _Fate:
        """Any read of the name in its function may see the text."""
        function = (
            inside if isinstance(inside, ast.FunctionDef) else self.source.function_around(inside)
        )
        if function is None:
            return _Fate.USED
        if (function, name) in self._followed:
            return _Fate.REPORTED
        self._followed.add((function, name))
        fates = [_Fate.REPORTED]
        for node in ast.walk(function):
            if isinstance(node, ast.Global | ast.Nonlocal) and name in node.names:
                return _Fate.USED
            if isinstance(node, ast.Name) and node.id in ("locals", "vars", "eval", "exec"):
                return _Fate.USED
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
                fate, inner = self.of_value(node), self.source.function_around(node)
                # An inner function that returns the text carries it.
                if fate is _Fate.RETURNED and inner is not None and inner is not function:
                    fate = self.of_variable(self.source.parents[inner], inner.name)
                fates.append(fate)
        return max(fates)

    def _reports(self, call: ast.Call) -> bool:
        keywords = {k.arg or "file": _value_of(k.value, self.names) for k in call.keywords}
        return is_reporter(_value_of(call.func, self.names), keywords)

    def _builds(self, call: ast.Call) -> bool:
        function = _value_of(call.func, self.names)
        if isinstance(function, type) and issubclass(function, BaseException):
            return True
        is_method = isinstance(getattr(function, "__self__", None), str)
        return any(function is f for f in _BUILDERS) or (
            is_method and function.__name__ in _STRING_METHODS
        )

    def _of_argument(self, call: ast.Call, argument: ast.AST) -> _Fate:
        function = _value_of(call.func, self.names)
        if self._reports(call) or function is callable or function is isinstance:
            return _Fate.REPORTED
        fate = _Fate.RETURNED if self._builds(call) else self._inside(function, call, argument)
        return self.of_value(call) if fate is _Fate.RETURNED else fate

    def _inside(self, callee: Any, call: ast.Call, argument: ast.AST) -> _Fate:
        """What a Python function does with the argument."""
        owner = [callee.__self__] if isinstance(callee, types.MethodType) else []
        function = callee.__func__ if owner else callee
        if not isinstance(function, types.FunctionType) or self.depth == _DEEPEST:
            return _Fate.USED
        code, source = function.__code__, _source_of(function.__code__.co_filename)
        definitions = [
            node
            for node in (source.parents if source else ())
            if isinstance(node, ast.FunctionDef)
            and node.name == code.co_name
            and min([node.lineno, *(d.lineno for d in node.decorator_list)]) == code.co_firstlineno
        ]
        if source is None or not definitions or any(isinstance(a, ast.Starred) for a in call.args):
            return _Fate.USED
        try:
            signature = inspect.signature(function, follow_wrapped=False)
            bound = signature.bind_partial(
                *owner, *call.args, **{k.arg: k for k in call.keywords if k.arg}
            )
        except TypeError:
            return _Fate.USED
        names = dict.fromkeys(code.co_varnames + code.co_cellvars, _UNKNOWN)
        names |= dict(zip(bound.arguments, owner, strict=False))
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        names |= {name: cell.cell_contents for name, cell in cells}
        builtins = getattr(function, "__builtins__")  # noqa: B009  Its stub may lack it.
        inner = _Follower(source, ChainMap(names, function.__globals__, builtins), self.depth + 1)
        for name, given in bound.arguments.items():
            parts = (
                given.values()
                if isinstance(given, dict)
                else given
                if isinstance(given, tuple)
                else [given]
            )
            if any(part is argument for part in parts):
                return inner.of_variable(definitions[0], name)
        return _Fate.USED


def _follower_at(frame: types.FrameType) -> tuple[_Follower, ast.AST] | None:
    code = frame.f_code
    source, node = _source_of(code.co_filename), _node_at(code, code.co_filename, frame.f_lasti)
    if source is None or node is None:
        return None
    return _Follower(
        source, ChainMap(dict(variables_of(frame)), frame.f_globals, frame.f_builtins)
    ), node


def is_only_reported() -> bool:
    """Whether the text that is being made now can reach nothing but a report."""
    frames = []
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code is _LOGGING:
            return True
        frames.append(frame)
        frame = frame.f_back
    for frame in frames:
        is_ours, found = frame.f_code.co_filename.startswith(PACKAGE_FOLDER), _follower_at(frame)
        # Generated code, such as a dataclass's `__repr__`, has no source.
        if found is None and frame.f_code.co_name == "__repr__":
            continue
        fate = found[0].of_instruction(found[1]) if found else _Fate.USED
        if fate is _Fate.REPORTED or (fate is _Fate.USED and not is_ours):
            return fate is _Fate.REPORTED
    return False


def handler_uses_error(frame: types.FrameType) -> bool:
    """Whether the `except` clause that is starting does more with its error than report it."""
    source = _source_of(frame.f_code.co_filename)
    if source is None:
        return True
    follower = _Follower(
        source, ChainMap(dict(variables_of(frame)), frame.f_globals, frame.f_builtins)
    )
    return any(
        follower.of_variable(node, node.name) is not _Fate.REPORTED
        for node in source.parents
        if isinstance(node, ast.ExceptHandler) and node.lineno == frame.f_lineno and node.name
    )
