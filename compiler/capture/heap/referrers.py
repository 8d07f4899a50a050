"""The Python objects that hold references, behind one way to read and to set them."""

import collections
import operator
import types
from typing import Any

from ..base.introspection import filled_slots, is_a, slots_of
from ..base.variables import set_variables, variables_of


class _Unbound:
    def __repr__(self) -> str:
        return "unset"


UNBOUND: Any = _Unbound()
# Stands in a variable that has no value any more, since none can be made unbound again.
UNSET: Any = _Unbound()


def is_unset(item: Any) -> bool:
    return item is UNBOUND or item is UNSET


class Referrer:
    """Something that holds references. `read` gives a list or dict of them, and `write` sets it.

    Neither calls a subclass's own methods, which may do anything, such as fill a lazy table.
    """

    _BASES: tuple[type, ...] = (list, set, collections.deque)

    def __init__(self, target: Any, name: str) -> None:
        self.target = target
        self.name = name

    def read(self) -> Any:
        return list(self._base().__iter__(self.target))

    def write(self, content: Any) -> None:
        base = self._base()
        base.clear(self.target)
        (base.update if base is set else base.extend)(self.target, content)

    def _base(self) -> Any:
        return next(base for base in self._BASES if is_a(self.target, base))

    def part_name(self, key: Any) -> str:
        is_word = type(key) is str and (key.isidentifier() or key.isdigit())
        return (
            f"{self.name}.{key}"
            if is_word
            else f"{self.name}[{key if type(key) is int else '...'}]"
        )


class Items(Referrer):
    _BASES = (collections.OrderedDict, dict)

    def read(self) -> Any:
        kind = type(self.target)
        # Each module has a dozen empty tables of hooks.
        if kind is dict or (kind is collections.OrderedDict and not self.target):
            return dict(self.target) if self.target else {}
        return dict(self._base().items(self.target))

    def write(self, content: Any) -> None:
        base = self._base()
        base.clear(self.target)
        for key, item in content.items():
            base.__setitem__(self.target, key, item)


class Attributes(Items):
    def part_name(self, key: Any) -> str:
        is_table = key in ("_parameters", "_buffers", "_modules")
        return self.name if is_table else f"{self.name}.{key}".lstrip(".")


class Namespace(Attributes):
    """A module's globals or a class's attributes, less Python's own."""

    def read(self) -> Any:
        pairs = (self.target if type(self.target) is dict else vars(self.target)).items()
        return {key: item for key, item in pairs if not _is_pythons(key, item)}

    def write(self, content: Any) -> None:
        now = self.read()
        for key in now.keys() - content.keys():
            self._delete(key)
        for key, item in content.items():
            if now.get(key, UNBOUND) is not item:
                self._set(key, item)

    def _delete(self, key: str) -> None:
        (operator.delitem if type(self.target) is dict else delattr)(self.target, key)

    def _set(self, key: str, item: Any) -> None:
        (operator.setitem if type(self.target) is dict else setattr)(self.target, key, item)


class Slots(Namespace):
    def read(self) -> Any:
        return filled_slots(self.target)

    def _delete(self, key: str) -> None:
        slots_of(type(self.target))[key].__delete__(self.target)

    def _set(self, key: str, item: Any) -> None:
        slots_of(type(self.target))[key].__set__(self.target, item)


def own_attributes(tensor: Any) -> dict[str, Any]:
    """Those that the model set on a traced tensor. The others are PyTorch's or the tracer's."""
    pairs = vars(tensor).items() if "traced_view" in vars(tensor) else ()
    return {key: item for key, item in pairs if not key.startswith(("_", "traced_"))}


class TensorAttributes(Namespace):
    def read(self) -> Any:
        return own_attributes(self.target)


def _is_pythons(key: Any, item: Any) -> bool:
    if not isinstance(key, str) or key[:1] != "_":
        return False
    is_special = key.startswith("__") and key.endswith("__")
    return (is_special and type(item) is not types.FunctionType) or key.startswith("_abc_")


class Cell(Referrer):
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


class Variable(Referrer):
    """A local variable of a running function. It cannot be made unbound again."""

    def read(self) -> Any:
        return [variables_of(self.target).get(self.name, UNBOUND)]

    def write(self, content: Any) -> None:
        if content[0] is not UNBOUND:
            set_variables(self.target, {self.name: content[0]})

    def part_name(self, key: Any) -> str:
        return self.name
