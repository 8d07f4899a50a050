"""Shows snapshots the attributes of scripted modules, which live in C++."""

from collections.abc import Iterator
from types import MethodType
from typing import Any

import torch

from ..base.introspection import is_a
from .referrers import Referrer

_C: Any = torch._C
_DATA = {"TensorType", "IntType", "FloatType", "BoolType", "StringType", "NoneType"}
_CONTAINERS = {"OptionalType", "UnionType", "TupleType", "ListType", "DictType"}


def _is_data(kind: Any) -> bool:
    """Whether a value of the type is a tensor, a number, a string or a container of them."""
    if kind.kind() in _CONTAINERS:
        return all(map(_is_data, kind.containedTypes()))
    return kind.kind() in _DATA


def data_attributes(module: Any) -> list[str]:
    declared = _C.ConcreteModuleType.from_jit_type(module._type()).get_attributes()
    return [name for name in sorted(declared) if _is_data(declared[name][0])]


def are_equal(a: Any, b: Any) -> bool:
    """For two copies of an attribute. Tensors are equal only if they are one."""
    if a is b or type(a) is not type(b) or isinstance(a, torch.Tensor):
        return a is b
    if isinstance(a, dict):
        return are_equal(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(are_equal, a, b))
    if isinstance(a, int | float | str | torch.device):
        return repr(a) == repr(b)
    return hasattr(a, "__dict__") and are_equal(vars(a), vars(b))


class ScriptAttributes(Referrer):
    """C++ gives a new copy of a container each time, so an equal copy stands for it."""

    def __init__(self, target: Any, name: str) -> None:
        super().__init__(target, name)
        self._known = dict.fromkeys(data_attributes(target))

    def read(self) -> Any:
        for key, known in self._known.items():
            if not are_equal(known, item := self.target.getattr(key)):
                self._known[key] = item
        return dict(self._known)

    def write(self, content: Any) -> None:
        for key, item in self.read().items():
            if content[key] is not item:
                self.target.setattr(key, content[key])
                self._known[key] = content[key]


def _is_unscripted(item: Any) -> bool:
    return is_a(item, torch.nn.Module) and not is_a(item, torch.jit.ScriptModule)


def script_referrers(item: Any, name: str, seen: dict[int, Any]) -> Iterator[Referrer]:
    """For a C++ module or a method of one, and its submodules. `seen` goes by addresses."""
    if is_a(item, torch.jit.ScriptModule | _C.ScriptMethod):
        # These lead to the module that was scripted, whose buffers no script reads.
        for part in vars(item).values():
            if is_a(part, MethodType) and _is_unscripted(part.__self__):
                seen[id(part)] = part
    module = item.owner if is_a(item, _C.ScriptMethod) else item
    if not is_a(module, _C.ScriptModule) or hash(module) in seen:
        return
    seen[hash(module)] = module
    name = name.rpartition(".")[0] or name
    yield ScriptAttributes(module, name)
    for key, child in _C.ModuleDict(module).items():
        yield from script_referrers(child, f"{name}.{key}._c", seen)
