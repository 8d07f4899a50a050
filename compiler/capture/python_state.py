"""Remembers the Python objects that some code can reach, to see and undo what it changes."""

import collections
import functools
import gc
import operator
import random
import sys
import types
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .errors import USER_FILES
from .symbols import SYMBOLIC


class _Unbound:
    def __repr__(self) -> str:
        return "unset"


UNBOUND: Any = _Unbound()

_ATOMS = {int, float, bool, str, bytes, complex, type(None), torch.dtype, torch.device, range}
_ATOMS |= {*SYMBOLIC, _Unbound}
_IGNORED_PACKAGES = {"logging", "sympy", "typing", "weakref", "threading", "_io", "importlib"}
_OURS = f"{__package__}."


class Holder:
    """Something that holds references. `read` gives a list or dict of them, and `write` sets it."""

    def __init__(self, target: Any, name: str) -> None:
        self.target = target
        self.name = name

    def read(self) -> Any:
        return list(self.target)

    def write(self, content: Any) -> None:
        self.target.clear()
        (self.target.update if isinstance(self.target, set) else self.target.extend)(content)

    def part_name(self, key: Any) -> str:
        is_word = isinstance(key, str) and (key.isidentifier() or key.isdigit())
        return (
            f"{self.name}.{key}"
            if is_word
            else f"{self.name}[{key if type(key) is int else '...'}]"
        )


class _Dict(Holder):
    def read(self) -> Any:
        return dict(self.target)

    def write(self, content: Any) -> None:
        kind = collections.OrderedDict if isinstance(self.target, collections.OrderedDict) else dict
        kind.clear(self.target)
        for key, item in content.items():
            kind.__setitem__(self.target, key, item)


class _Attributes(_Dict):
    def part_name(self, key: Any) -> str:
        is_table = key in ("_parameters", "_buffers", "_modules")
        return self.name if is_table else f"{self.name}.{key}".lstrip(".")


class _Namespace(_Attributes):
    """A module's globals, or a class's or a slotted object's attributes, less Python's own."""

    def read(self) -> Any:
        if isinstance(self.target, dict | type):
            pairs = (self.target if isinstance(self.target, dict) else vars(self.target)).items()
            return {key: item for key, item in pairs if not key.startswith(("__", "_abc_"))}
        names = [name for name in _slots(type(self.target)) if hasattr(self.target, name)]
        return {name: getattr(self.target, name) for name in names}

    def write(self, content: Any) -> None:
        is_dict, now = isinstance(self.target, dict), self.read()
        for key in now.keys() - content.keys():
            (operator.delitem if is_dict else delattr)(self.target, key)
        for key, item in content.items():
            if now.get(key, UNBOUND) is not item:
                (operator.setitem if is_dict else setattr)(self.target, key, item)


class _Cell(Holder):
    def read(self) -> Any:
        try:
            return [self.target.cell_contents]
        except ValueError:
            return []

    def write(self, content: Any) -> None:
        if content:
            self.target.cell_contents = content[0]
        elif self.read():
            del self.target.cell_contents

    def part_name(self, key: Any) -> str:
        return self.name


class Variable(Holder):
    """A local variable of a running function. It cannot be made unbound again."""

    def read(self) -> Any:
        return [self.target.f_locals.get(self.name, UNBOUND)]

    def write(self, content: Any) -> None:
        if content[0] is not UNBOUND:
            self.target.f_locals[self.name] = content[0]

    def part_name(self, key: Any) -> str:
        return self.name


def _slots(kind: type) -> list[str]:
    members = (vars(base).items() for base in kind.__mro__ if "__slots__" in vars(base))
    return [k for pairs in members for k, v in pairs if isinstance(v, types.MemberDescriptorType)]


def same_content(a: Any, b: Any) -> bool:
    if len(a) != len(b):
        return False
    if isinstance(a, dict):
        return all(map(operator.is_, a, b)) and all(map(operator.is_, a.values(), b.values()))
    return all(map(operator.is_, a, b))


def same_value(a: Any, b: Any) -> bool:
    """Whether one can stand for the other. The texts tell -0.0 from 0.0, and make NaN equal."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, SYMBOLIC):
        return bool(a.node._expr == b.node._expr)
    if type(a) in _ATOMS or isinstance(a, np.generic):
        return repr(a) == repr(b)
    return isinstance(a, tuple) and len(a) == len(b) and all(map(same_value, a, b))


def _fingerprint(item: Any) -> Any:
    """Changes when an object that cannot be restored does. None for other objects."""
    if isinstance(item, np.ndarray | bytearray):
        return zlib.crc32(item.tobytes() if isinstance(item, np.ndarray) else item)
    if isinstance(item, random.Random) and not isinstance(item, random.SystemRandom):
        return hash(item.getstate())
    if type(item).__module__.startswith("numpy.random"):
        source = getattr(item, "bit_generator", None) or getattr(item, "_bit_generator", item)
        return str(getattr(source, "state", ""))
    if isinstance(item, types.GeneratorType):
        frame = item.gi_frame
        return frame is not None and (frame.f_lasti, *map(id, frame.f_locals.values()))
    if isinstance(item, Iterator):
        return operator.length_hint(item), type(item).__name__ == "count" and repr(item)
    return None


@dataclass(frozen=True, eq=False)
class Change:
    holder: Holder
    old: Any
    new: Any

    def parts(self) -> list[tuple[Any, Any, Any]]:
        """The key, the old and the new value of each reference that differs."""
        old, new = (c if isinstance(c, dict) else dict(enumerate(c)) for c in (self.old, self.new))
        pairs = ((key, old.get(key, UNBOUND), new.get(key, UNBOUND)) for key in old | new)
        return [(key, a, b) for key, a, b in pairs if not same_value(a, b)]


class Snapshot:
    def __init__(
        self, roots: Iterable[tuple[str, Any]], variables: Iterable[Variable] = ()
    ) -> None:
        self.contents: dict[Holder, Any] = {}
        self.iterators: set[int] = set()
        # How many references to each tensor there are, by its id.
        self.references: collections.Counter[int] = collections.Counter()
        self.seen: dict[int, Any] = {}
        self._fingerprints: list[tuple[str, Any, Any]] = []
        self._pending = collections.deque(roots)
        for variable in variables:
            self._hold(variable)
        while self._pending:
            self._visit(*self._pending.popleft())

    def _hold(self, holder: Holder) -> None:
        content = self.contents[holder] = holder.read()
        for key, item in content.items() if isinstance(content, dict) else enumerate(content):
            if type(item) not in _ATOMS:
                self._pending.append((holder.part_name(key), item))

    def _visit(self, name: str, item: Any) -> None:
        if isinstance(item, torch.Tensor):
            self.references[id(item)] += 1
        if id(item) in self.seen or type(item) in _ATOMS:
            return
        self.seen[id(item)] = item
        if isinstance(item, dict):
            is_module = "__builtins__" in item and "__name__" in item
            if not is_module or item.get("__file__") in USER_FILES:
                self._hold(_Namespace(item, "") if is_module else _Dict(item, name))
            if is_module or type(item) in (dict, collections.OrderedDict):
                return
        elif isinstance(item, list | set | collections.deque):
            self._hold(Holder(item, name))
        elif isinstance(item, tuple | frozenset):
            self._pending += [(f"{name}[{i}]", part) for i, part in enumerate(item)]
        elif isinstance(item, torch.Tensor):
            if not type(item).__module__.startswith(_OURS):
                self._hold(_Attributes(vars(item), name))
            return
        self._visit_object(name, item)

    def _visit_object(self, name: str, item: Any) -> None:
        if isinstance(item, types.ModuleType):
            self._pending.append((name, vars(item)))
        elif isinstance(item, type):
            if _is_users(item):
                self._hold(_Namespace(item, item.__name__))
                self._pending += [(name, base) for base in item.__bases__]
        elif isinstance(item, types.FunctionType):
            self._visit_function(item)
        elif isinstance(item, types.CellType):
            self._hold(_Cell(item, name))
        elif isinstance(item, types.MethodType | types.BuiltinMethodType | functools.partial):
            parts = ("__self__", "__func__", "func", "args", "keywords")
            self._pending += [(name, getattr(item, part, None)) for part in parts]
        else:
            self._visit_instance(name, item)

    def _visit_function(self, function: types.FunctionType) -> None:
        self._pending += zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        if function.__code__.co_filename in USER_FILES:
            parts = function.__globals__, function.__defaults__, function.__kwdefaults__
            self._pending += [(function.__name__, part) for part in parts]
            self._hold(_Attributes(vars(function), function.__name__))

    def _visit_instance(self, name: str, item: Any) -> None:
        module = type(item).__module__
        if module.partition(".")[0] in _IGNORED_PACKAGES:
            return
        if (fingerprint := _fingerprint(item)) is not None:
            self._fingerprints.append((name, item, fingerprint))
        if isinstance(item, Iterator):
            self.iterators.add(id(item))
            self._pending += [(name, p) for p in gc.get_referents(item) if isinstance(p, Iterator)]
        if module.startswith(_OURS):
            return
        self._pending.append((name, type(item)))
        if type(item).__dictoffset__ and isinstance(attributes := vars(item), dict):
            self.seen[id(attributes)] = attributes
            self._hold(_Attributes(attributes, name))
        if _slots(type(item)):
            self._hold(_Namespace(item, name))

    def changes(self) -> list[Change]:
        contents = ((holder, old, holder.read()) for holder, old in self.contents.items())
        return [Change(*row) for row in contents if not same_content(row[1], row[2])]

    def lasting_change(self) -> str | None:
        """The name of an array, iterator or random generator that has changed."""
        return next((n for n, item, old in self._fingerprints if _fingerprint(item) != old), None)

    def restore(self) -> None:
        for change in self.changes():
            change.holder.write(change.old)


def _is_users(kind: type) -> bool:
    return getattr(sys.modules.get(kind.__module__), "__file__", None) in USER_FILES
