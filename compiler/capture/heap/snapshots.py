"""Remembers the Python objects that some code can reach, to see and undo what it changes."""

import collections
import functools
import gc
import operator
import pathlib
import types
from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..base.introspection import (
    WRAPPERS,
    instance_dict,
    is_a,
    is_iterator,
    referents,
    slots_of,
    wrapped_parts,
)
from ..base.packages import globals_of, is_library, is_ours, is_users
from ..base.structure import beside_children, flat
from ..sizes.symbols import SYMBOLIC
from .fingerprints import fingerprint, sealed_contents
from .referrers import (
    UNBOUND,
    Attributes,
    Cell,
    Items,
    Namespace,
    Referrer,
    Slots,
    TensorAttributes,
    Variable,
)
from .script_attributes import script_referrers

_ATOM_TYPES = (
    *(int, float, bool, str, bytes, complex, type(None), torch.dtype, torch.device, range),
    # A path fills its slots as it is used, but its value never changes.
    *(pathlib.PosixPath, pathlib.PurePosixPath, pathlib.PureWindowsPath),
    *SYMBOLIC,
    type(UNBOUND),
)
# By their ids, since a metaclass may make a class unhashable.
_ATOMS = set(map(id, _ATOM_TYPES))
_IGNORED_PACKAGES = {"logging", "sympy", "typing", "weakref", "threading", "_io", "importlib"}
_MODULE_MARKS = {"__builtins__", "__spec__"}


def same_content(a: Any, b: Any) -> bool:
    if len(a) != len(b) or not a:
        return len(a) == len(b)
    if isinstance(a, dict):
        return all(map(operator.is_, a, b)) and all(map(operator.is_, a.values(), b.values()))
    return all(map(operator.is_, a, b))


def same_value(a: Any, b: Any) -> bool:
    """Whether one can stand for the other. The texts tell -0.0 from 0.0, and make NaN equal."""
    if a is b or type(a) is not type(b):
        return a is b
    if is_a(a, SYMBOLIC):
        # Each trace has the same symbols for the sizes of another call.
        return a.node.shape_env is b.node.shape_env and bool(a.node._expr == b.node._expr)
    if _is_atom(a) or is_a(a, np.generic):
        return repr(a) == repr(b)
    return is_a(a, tuple) and len(a) == len(b) and all(map(same_value, a, b))


def has_same_extras(a: Any, b: Any) -> bool:
    """Whether a copy of one container has all that the other holds beside its children."""
    ours, theirs = beside_children(a), beside_children(b)
    if any(is_a(part, SYMBOLIC) or is_ours(_module_of(part)) for part in flat(ours)):
        return False
    return list(ours) == list(theirs) and all(map(same_value, ours.values(), theirs.values()))


def is_immutable(item: Any) -> bool:
    return all(map(is_immutable, tuple.__iter__(item))) if is_a(item, tuple) else _is_atom(item)


def _is_atom(item: Any) -> bool:
    return id(type(item)) in _ATOMS


def _sealed_objects(item: Any) -> list[Any] | None:
    """What a store holds that can be read but not restored. None for other objects."""
    contents = sealed_contents(item)
    if contents is None or not is_a(item, functools._lru_cache_wrapper):
        return contents
    # A cached number or string is what the function would return again.
    return [part for part in contents if not is_immutable(part) and not is_a(part, type)]


def _module_of(item: Any) -> str:
    return str(type(item).__module__)


@dataclass(frozen=True, eq=False)
class Change:
    referrer: Referrer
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
        self.contents: dict[Referrer, Any] = {}
        self.iterators: set[int] = set()
        # How many references to each tensor there are, by its id.
        self.references: collections.Counter[int] = collections.Counter()
        self.seen: dict[int, Any] = {}
        self._fingerprints: list[tuple[str, Any, Any]] = []
        self._sealed: list[tuple[Any, list[Any]]] = []
        self._names = names
        # The libraries' values that no code has named yet, by that name.
        self._unnamed: dict[str, list[tuple[Referrer, Any]]] = collections.defaultdict(list)
        self._pending = collections.deque(roots)
        variables = list(variables)
        # Only inside a call does what is set on a traced tensor have to be undone.
        self._has_variables = bool(variables)
        for variable in variables:
            self._hold(variable)
        self._visit_pending()

    def extend(self, module_globals: dict[str, Any], new_names: Iterable[str]) -> None:
        """Takes in what a function that is about to start can reach."""
        self._pending.append(("", module_globals))
        for name in sorted(new_names):
            for referrer, item in self._unnamed.pop(name, ()):
                self._pending.append((referrer.part_name(name), item))
        self._visit_pending()

    def _visit_pending(self) -> None:
        while self._pending:
            self._visit(*self._pending.popleft())

    def _hold_library(self, referrer: Referrer) -> None:
        if self._names is None:
            return
        content = self.contents[referrer] = referrer.read()
        for key, item in content.items():
            if key in self._names:
                self._pending.append((referrer.part_name(key), item))
            elif not _is_atom(item):
                self._unnamed[key].append((referrer, item))

    def _hold(self, referrer: Referrer) -> None:
        content = self.contents[referrer] = referrer.read()
        for key, item in content.items() if isinstance(content, dict) else enumerate(content):
            if not _is_atom(item):
                self._pending.append((referrer.part_name(key), item))

    def _visit(self, name: str, item: Any) -> None:
        if is_a(item, torch.Tensor):
            self.references[id(item)] += 1
        if id(item) in self.seen or _is_atom(item):
            return
        self.seen[id(item)] = item
        if is_a(item, dict):
            if type(item) is dict and "__name__" in item and item.keys() & _MODULE_MARKS:
                self._visit_globals(item)
                return
            self._hold(Items(item, name))
            if type(item) is dict or type(item) is collections.OrderedDict:
                return
        elif is_a(item, list | set | collections.deque):
            self._hold(Referrer(item, name))
        elif is_a(item, tuple | frozenset):
            parts = (tuple if is_a(item, tuple) else frozenset).__iter__(item)
            self._pending += [(f"{name}[{i}]", part) for i, part in enumerate(parts)]
        elif is_a(item, torch.Tensor):
            if not is_ours(type(item).__module__):
                self._hold(Attributes(instance_dict(item), name))
            elif self._has_variables:
                self._hold(TensorAttributes(item, name))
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
        if is_a(item, types.ModuleType):
            self._pending.append((name, instance_dict(item)))
        elif is_a(item, type):
            self._visit_class(item)
        elif is_a(item, types.FunctionType):
            self._visit_function(item)
        elif is_a(item, types.CellType):
            self._hold(Cell(item, name))
        elif is_a(item, WRAPPERS):
            self._pending += [(name, part) for part in wrapped_parts(item)]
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
        for referrer in script_referrers(item, name, self.seen):
            self._hold(referrer)
        module = _module_of(item)
        if (contents := _sealed_objects(item)) is not None:
            self._sealed.append((item, contents))
            self._pending += [(name, part) for part in contents]
        self._pending += [(name, part) for part in referents(item)]
        # An operator's attributes are caches that its first call fills.
        if module.partition(".")[0] in _IGNORED_PACKAGES or module == "torch._ops":
            return
        if (mark := fingerprint(item)) is not None:
            self._fingerprints.append((name, item, mark))
        if is_iterator(item):
            self.iterators.add(id(item))
            self._pending += [(name, p) for p in gc.get_referents(item) if is_iterator(p)]
        if is_ours(module):
            return
        self._pending.append((name, type(item)))
        # An object may be its own `__dict__`, and is then held already.
        if (attributes := instance_dict(item)) is not None and attributes is not item:
            self.seen[id(attributes)] = attributes
            self._hold(Attributes(attributes, name))
        if slots_of(type(item)):
            self._hold(Slots(item, name))

    def changes(self) -> list[Change]:
        # Reading a dict may run a library's `__hash__`, whose start extends this snapshot.
        held = list(self.contents.items())
        contents = ((referrer, old, referrer.read()) for referrer, old in held)
        return [Change(*row) for row in contents if not same_content(row[1], row[2])]

    def lasting_change(self) -> str | None:
        """The name of an array, iterator or random generator that has changed."""
        return next((n for n, item, old in self._fingerprints if fingerprint(item) != old), None)

    def has_sealed_change(self) -> bool:
        """Whether a function's cache, a weak dict or a context variable holds other objects."""
        return any(not same_content(old, _sealed_objects(item)) for item, old in self._sealed)

    def empty_tensor_caches(self) -> bool:
        """Empties the functions' caches that a run has put a tensor in. Returns whether any was."""

        def is_from_a_run(item: Any, old: list[Any]) -> bool:
            is_new = is_ours(_module_of(item)) or id(item) not in map(id, flat(old))
            return is_a(item, torch.Tensor) and is_new

        caches = [
            cache
            for cache, old in self._sealed
            if is_a(cache, functools._lru_cache_wrapper)
            and any(is_from_a_run(item, old) for item in flat(_sealed_objects(cache)))
        ]
        for cache in caches:
            cache.cache_clear()
        return bool(caches)

    def accept_all_but(self, earlier: Iterable[Change]) -> None:
        """Takes what has changed since `earlier` was seen as if it had always been so."""
        known = {change.referrer: change.new for change in earlier}
        for change in self.changes():
            referrer = change.referrer
            if referrer not in known:
                self.contents[referrer] = change.new
            elif isinstance(change.new, dict):
                parts = Change(referrer, known[referrer], change.new).parts()
                self.contents[referrer] |= {key: new for key, _, new in parts if new is not UNBOUND}

    def restore(self) -> None:
        for change in self.changes():
            change.referrer.write(change.old)
