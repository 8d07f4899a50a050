"""The Python objects that hold references, behind one way to read and to set them."""

import collections
import operator
import types
from typing import Any


class _Unbound:
    def __repr__(self) -> str:
        return "unset"


UNBOUND: Any = _Unbound()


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


class Items(Holder):
    def read(self) -> Any:
        is_plain = type(self.target) is dict
        return dict(self.target if is_plain else self._base().items(self.target))

    def write(self, content: Any) -> None:
        base = self._base()
        base.clear(self.target)
        for key, item in content.items():
            base.__setitem__(self.target, key, item)

    def _base(self) -> Any:
        """A subclass's own methods may do anything, such as import what a lazy table names."""
        return collections.OrderedDict if isinstance(self.target, collections.OrderedDict) else dict


class Attributes(Items):
    def part_name(self, key: Any) -> str:
        is_table = key in ("_parameters", "_buffers", "_modules")
        return self.name if is_table else f"{self.name}.{key}".lstrip(".")


class Namespace(Attributes):
    """A module's globals, or a class's or a slotted object's attributes, less Python's own."""

    def read(self) -> Any:
        if isinstance(self.target, dict | type):
            pairs = (self.target if isinstance(self.target, dict) else vars(self.target)).items()
            return {key: item for key, item in pairs if not _is_pythons(key, item)}
        names = [name for name in slots_of(type(self.target)) if hasattr(self.target, name)]
        return {name: getattr(self.target, name) for name in names}

    def write(self, content: Any) -> None:
        is_dict, now = isinstance(self.target, dict), self.read()
        for key in now.keys() - content.keys():
            (operator.delitem if is_dict else delattr)(self.target, key)
        for key, item in content.items():
            if now.get(key, UNBOUND) is not item:
                (operator.setitem if is_dict else setattr)(self.target, key, item)


def _is_pythons(key: Any, item: Any) -> bool:
    if not isinstance(key, str) or key[:1] != "_":
        return False
    is_special = key.startswith("__") and key.endswith("__")
    return (is_special and type(item) is not types.FunctionType) or key.startswith("_abc_")


class Cell(Holder):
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


def slots_of(kind: type) -> list[str]:
    members = (vars(base).items() for base in kind.__mro__ if "__slots__" in vars(base))
    return [k for pairs in members for k, v in pairs if isinstance(v, types.MemberDescriptorType)]
