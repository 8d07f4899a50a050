"""Remembers the Python objects that some code can reach, to see and undo what it changes."""

import array
import collections
import contextvars
import functools
import gc
import itertools
import operator
import random
import threading
import types
import weakref
import zlib
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .holders import UNBOUND, Attributes, Cell, Holder, Items, Namespace, Variable, slots_of
from .packages import globals_of, is_library, is_users
from .structure import flat
from .symbols import SYMBOLIC
from .torchscript.attribute_holders import script_holders

_ATOMS = {int, float, bool, str, bytes, complex, type(None), torch.dtype, torch.device, range}
_ATOMS |= {*SYMBOLIC, type(UNBOUND)}
_IGNORED_PACKAGES = {"logging", "sympy", "typing", "weakref", "threading", "_io", "importlib"}
_MODULE_MARKS = {"__builtins__", "__spec__"}
_WRAPPERS = (types.MethodType, types.BuiltinMethodType, functools.partial)
_DESCRIPTORS = (staticmethod, classmethod, property)
_OURS = f"{__package__}."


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
    if isinstance(item, np.ndarray | bytearray | array.array):
        return zlib.crc32(item.tobytes() if isinstance(item, np.ndarray) else item)
    if isinstance(item, random.Random) and not isinstance(item, random.SystemRandom):
        return hash(item.getstate())
    if _module_of(item).startswith("numpy.random"):
        source = getattr(item, "bit_generator", None) or getattr(item, "_bit_generator", item)
        return str(getattr(source, "state", ""))
    if isinstance(item, types.GeneratorType):
        frame = item.gi_frame
        return frame is not None and (frame.f_lasti, *map(id, frame.f_locals.values()))
    if isinstance(item, Iterator):
        return operator.length_hint(item), type(item).__name__ == "count" and repr(item)
    return None


def _sealed_contents(item: Any) -> list[Any] | None:
    """What a store holds that can be read but not restored. None for other objects."""
    if isinstance(item, contextvars.ContextVar):
        return [item.get(UNBOUND)]
    if isinstance(item, weakref.WeakKeyDictionary | weakref.WeakValueDictionary):
        return list(item.values())
    if not isinstance(item, functools._lru_cache_wrapper):
        return None
    # It refers to a bounded cache's keys and results, then to its table, then to the function.
    referents = gc.get_referents(item)
    *parts, table = itertools.takewhile(lambda part: part is not item.__wrapped__, referents)
    if item.cache_parameters()["maxsize"] is None:
        parts = list(table.values()) if isinstance(table, dict) else []
    # A cached number or string is what the function would return again.
    return [part for part in parts if not is_immutable(part) and not isinstance(part, type)]


def is_immutable(item: Any) -> bool:
    return all(map(is_immutable, item)) if isinstance(item, tuple) else type(item) in _ATOMS


def _module_of(item: Any) -> str:
    return str(type(item).__module__)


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
    """Of libraries' globals and class attributes it follows only `names`, or none without them."""

    def __init__(
        self,
        roots: Iterable[tuple[str, Any]],
        variables: Iterable[Variable] = (),
        names: Set[str] | None = None,
    ) -> None:
        self.contents: dict[Holder, Any] = {}
        self.iterators: set[int] = set()
        # How many references to each tensor there are, by its id.
        self.references: collections.Counter[int] = collections.Counter()
        self.seen: dict[int, Any] = {}
        self._fingerprints: list[tuple[str, Any, Any]] = []
        self._sealed: list[tuple[Any, list[Any]]] = []
        self._names = names
        # The libraries' values that no code has named yet, by that name.
        self._unnamed: dict[str, list[tuple[Holder, Any]]] = collections.defaultdict(list)
        self._pending = collections.deque(roots)
        for variable in variables:
            self._hold(variable)
        self._visit_pending()

    def extend(self, module_globals: dict[str, Any], new_names: Iterable[str]) -> None:
        """Takes in what a function that is about to start can reach."""
        self._pending.append(("", module_globals))
        for name in sorted(new_names):
            for holder, item in self._unnamed.pop(name, ()):
                self._pending.append((holder.part_name(name), item))
        self._visit_pending()

    def _visit_pending(self) -> None:
        while self._pending:
            self._visit(*self._pending.popleft())

    def _hold_library(self, holder: Holder) -> None:
        if self._names is None:
            return
        content = self.contents[holder] = holder.read()
        for key, item in content.items():
            if key in self._names:
                self._pending.append((holder.part_name(key), item))
            elif type(item) not in _ATOMS:
                self._unnamed[key].append((holder, item))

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
            if type(item) is dict and "__name__" in item and item.keys() & _MODULE_MARKS:
                self._visit_globals(item)
                return
            self._hold(Items(item, name))
            if type(item) in (dict, collections.OrderedDict):
                return
        elif isinstance(item, list | set | collections.deque):
            self._hold(Holder(item, name))
        elif isinstance(item, tuple | frozenset):
            self._pending += [(f"{name}[{i}]", part) for i, part in enumerate(item)]
        elif isinstance(item, torch.Tensor):
            if not type(item).__module__.startswith(_OURS):
                self._hold(Attributes(vars(item), name))
            return
        self._visit_object(name, item)

    def _visit_globals(self, module_globals: dict[str, Any]) -> None:
        if is_users(module_globals):
            self._hold(Namespace(module_globals, ""))
        elif is_library(module_globals):
            self._hold_library(Namespace(module_globals, module_globals["__name__"]))

    def _visit_class(self, kind: type) -> None:
        module_globals = globals_of(kind)
        if is_users(module_globals):
            self._hold(Namespace(kind, kind.__name__))
        elif is_library(module_globals):
            self._hold_library(Namespace(kind, f"{kind.__module__}.{kind.__name__}"))
        else:
            return
        self._pending += [("", base) for base in kind.__bases__]

    def _visit_object(self, name: str, item: Any) -> None:
        if isinstance(item, types.ModuleType):
            self._pending.append((name, vars(item)))
        elif isinstance(item, type):
            self._visit_class(item)
        elif isinstance(item, types.FunctionType):
            self._visit_function(item)
        elif isinstance(item, types.CellType):
            self._hold(Cell(item, name))
        elif isinstance(item, _WRAPPERS + _DESCRIPTORS):
            parts = ("__self__", "__func__", "func", "args", "keywords", "fget")
            self._pending += [(name, getattr(item, part, None)) for part in parts]
        else:
            self._visit_instance(name, item)

    def _visit_function(self, function: types.FunctionType) -> None:
        self._pending += zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        if is_users(function.__globals__):
            self._pending.append(("", function.__globals__))
        elif self._names is None or not is_library(function.__globals__):
            return
        defaults = function.__defaults__, function.__kwdefaults__
        self._pending += [(function.__name__, part) for part in defaults]
        self._hold(Attributes(vars(function), function.__name__))

    def _visit_instance(self, name: str, item: Any) -> None:
        for holder in script_holders(item, name, self.seen):
            self._hold(holder)
        module = _module_of(item)
        if (contents := _sealed_contents(item)) is not None:
            self._sealed.append((item, contents))
            self._pending += [(name, part) for part in contents]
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
        has_attributes = type(item).__dictoffset__ or isinstance(item, threading.local)
        if has_attributes and isinstance(attributes := vars(item), dict):
            self.seen[id(attributes)] = attributes
            self._hold(Attributes(attributes, name))
        if slots_of(type(item)):
            self._hold(Namespace(item, name))

    def changes(self) -> list[Change]:
        contents = ((holder, old, holder.read()) for holder, old in self.contents.items())
        return [Change(*row) for row in contents if not same_content(row[1], row[2])]

    def lasting_change(self) -> str | None:
        """The name of an array, iterator or random generator that has changed."""
        return next((n for n, item, old in self._fingerprints if _fingerprint(item) != old), None)

    def has_sealed_change(self) -> bool:
        """Whether a function's cache, a weak dict or a context variable holds other objects."""
        return any(not same_content(old, _sealed_contents(item)) for item, old in self._sealed)

    def empty_tensor_caches(self) -> bool:
        """Empties the functions' caches that a run has put a tensor in. Returns whether any was."""

        def is_from_a_run(item: Any, old: list[Any]) -> bool:
            is_new = _module_of(item).startswith(_OURS) or id(item) not in map(id, flat(old))
            return isinstance(item, torch.Tensor) and is_new

        caches = [
            cache
            for cache, old in self._sealed
            if isinstance(cache, functools._lru_cache_wrapper)
            and any(is_from_a_run(item, old) for item in flat(_sealed_contents(cache)))
        ]
        for cache in caches:
            cache.cache_clear()
        return bool(caches)

    def accept_all_but(self, earlier: Iterable[Change]) -> None:
        """Takes what has changed since `earlier` was seen as if it had always been so."""
        known = {change.holder: change.new for change in earlier}
        for change in self.changes():
            holder = change.holder
            if holder not in known:
                self.contents[holder] = change.new
            elif isinstance(change.new, dict):
                parts = Change(holder, known[holder], change.new).parts()
                self.contents[holder] |= {key: new for key, _, new in parts if new is not UNBOUND}

    def restore(self) -> None:
        for change in self.changes():
            change.holder.write(change.old)
