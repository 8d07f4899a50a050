"""Checks that the installed PyTorch and sympy have the private names that capture relies on.

An override or a patch of a hook that has gone would never run, and the trace would be wrong without
any error. The names are found in capture's own classes and sources, so no list has to be kept.
"""

import ast
import functools
import importlib
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import sympy
import torch

from .errors import Kind, Refusal
from .packages import PACKAGE, is_ours

_LIBRARIES = ("torch", "sympy")
_PRIVATE = re.compile(r"\._(?!_)")


def missing(name: str) -> Refusal:
    versions = f"PyTorch {torch.__version__}"
    if name.startswith("sympy"):
        versions = f"sympy {sympy.__version__}, with {versions},"
    return Refusal(
        f"{versions} has no {name}, which capture relies on",
        "use a version of PyTorch that docs/rules.md lists",
        kind=Kind.DECLARATION,
    )


def name_of(owner: Any, attribute: str) -> str:
    if isinstance(owner, types.ModuleType):
        return f"{owner.__name__}.{attribute}"
    kind = owner if isinstance(owner, type) else type(owner)
    return f"{kind.__module__}.{kind.__qualname__}.{attribute}"


def used_by[F](user: type) -> Callable[[F], F]:
    """Marks an override that serves only as long as this other class of PyTorch's uses it."""

    def mark(function: F) -> F:
        vars(function)["used_by"] = user
        return function

    return mark


def import_command(name: str, label: str) -> types.ModuleType:
    """Imports a module of capture, or exits if that needs a name which has gone."""
    try:
        return importlib.import_module(name)
    except Refusal as refusal:
        sys.exit(refusal.message(label))
    except (ImportError, AttributeError) as error:
        if isinstance(error, AttributeError):
            wanted = name_of(error.obj, str(error.name))
        else:
            wanted = ".".join(filter(None, (error.name, getattr(error, "name_from", None))))
        if not _is_theirs(wanted):
            raise
        sys.exit(missing(wanted).message(label))


def check_private_api() -> None:
    for module in our_modules():
        for name in (*_lost_overrides(module), *_lost_attributes(module)):
            raise missing(name)


def our_modules() -> list[types.ModuleType]:
    return [m for name, m in list(sys.modules.items()) if is_ours(name) and name != PACKAGE]


def _is_theirs(name: str) -> bool:
    return name.partition(".")[0] in _LIBRARIES


def _function_of(member: Any) -> Any:
    is_method = isinstance(member, classmethod | staticmethod)
    return member.__func__ if is_method else member.fget if type(member) is property else member


def overrides(module: types.ModuleType) -> Iterator[tuple[list[type], str, Any]]:
    """Each `@override` in a subclass of theirs: their classes, its name and its function."""
    for kind in vars(module).values():
        if isinstance(kind, type) and kind.__module__ == module.__name__:
            bases = [base for base in kind.__mro__ if _is_theirs(base.__module__)]
            for name, member in vars(kind).items() if bases else ():
                if getattr(_function_of(member), "__override__", False):
                    yield bases, name, _function_of(member)


def _lost_overrides(module: types.ModuleType) -> Iterator[str]:
    for bases, name, function in overrides(module):
        # A property stands for an attribute of instances, which only code names.
        user = getattr(function, "used_by", None)
        if user is not None and not _mentions(user, name):
            yield f"use of {name_of(bases[0], name)} in {user.__name__}"
        elif user is None and not any(name in vars(base) for base in bases):
            yield name_of(bases[0], name)


def _mentions(kind: type, name: str) -> bool:
    functions = map(_function_of, vars(kind).values())
    return any(name in f.__code__.co_names for f in functions if type(f) is types.FunctionType)


def private_attributes(module: types.ModuleType) -> set[str]:
    """Those that its source spells as `torch._C.name`, or as a patch does: `(rnn, "_VF", ...)`."""
    aliases = {
        alias: item.__name__
        for alias, item in vars(module).items()
        if isinstance(item, types.ModuleType) and _is_theirs(item.__name__)
    }
    source = _source(module) if aliases else ""
    found = set()
    for alias, full_name in aliases.items():
        for path, patch in set(_pattern(alias).findall(source)):
            path += f".{patch}" if patch else ""
            if path and _PRIVATE.search(full_name + path):
                found.add(alias + path)
    return found


@functools.cache
def _pattern(alias: str) -> re.Pattern[str]:
    return re.compile(rf'{alias}((?:\.\w+)*)(?:, "(_\w+)",)?')


def _source(module: types.ModuleType) -> str:
    with open(str(module.__file__), encoding="utf-8") as file:
        return file.read()


def _lost_attributes(module: types.ModuleType) -> Iterator[str]:
    for path in sorted(private_attributes(module)):
        alias, *names = path.split(".")
        root = vars(module)[alias]
        # `torch` imports Dynamo when it is asked for it, which a mere comment must not cause.
        is_there = (root is not torch or names[0] in vars(torch)) and _has(root, names)
        if not is_there and _is_code(module, path) and not _has(root, names):
            yield ".".join([root.__name__, *names])


def _has(owner: Any, names: Iterable[str]) -> bool:
    try:
        functools.reduce(getattr, names, owner)
    except AttributeError:
        return False
    return True


def _is_code(module: types.ModuleType, path: str) -> bool:
    """Parsing is too slow for every name, but tells one that is missing from a comment or text."""
    for node in ast.walk(ast.parse(_source(module))):
        match node:
            case ast.Attribute() if ast.unparse(node) == path:
                return True
            case ast.Tuple([owner, ast.Constant(str(name)), _]):
                if f"{ast.unparse(owner)}.{name}" == path:
                    return True
    return False
