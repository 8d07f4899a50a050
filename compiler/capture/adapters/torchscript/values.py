"""TorchScript's values as Python objects, and their conversion at the edge of a script.

Inside a script, types, layouts and memory formats are ints, a named tuple is a plain one, and an
instance of a scripted class is a SimpleNamespace.
"""

import collections
import enum
import functools
import re
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from ...control.loops.lists import Run, has_runs
from ...sizes.symbols import SYMBOLIC, plain_type
from ..source.iteration import one_by_one
from ..source.substitutes import substitute

_ENUMERATED = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme)
# The attribute that holds the qualified name of an instance's class.
CLASS = "__script_class__"


@functools.cache
def code_of(item: Any) -> int:
    """TorchScript's int for a type, a layout or a memory format."""
    with torch._C.DisableTorchFunction():
        return int(torch.ops.aten.add.int(item, 0))


@functools.cache
def _members(kind: type) -> dict[int, Any]:
    return {code_of(item): item for item in list(vars(torch).values()) if type(item) is kind}


def decoded(kind: type, code: Any) -> Any:
    if (member := _members(kind).get(int(code))) is None:
        raise RuntimeError(f"{code} is no {kind.__name__}")
    return member


def specialised(item: Any) -> Any:
    """With a plain number for each symbolic one. That splits the sizes, or refuses the line."""
    if isinstance(item, SYMBOLIC):
        return plain_type(item)(item)
    if isinstance(item, list | tuple):
        return type(item)(map(specialised, one_by_one(item)))
    return {key: specialised(part) for key, part in item.items()} if type(item) is dict else item


def spelled_out(item: Any) -> Any:
    """For code that needs each item of a list."""
    return list(one_by_one(item)) if has_runs(item) else item


def to_script(item: Any, kind: Any) -> Any:
    """As TorchScript takes an argument of that type. Containers are copied."""
    if isinstance(item, Run):
        return item
    parts = kind.containedTypes()
    match kind.kind():
        case "OptionalType":
            return None if item is None else to_script(item, parts[0])
        case "TensorType" if isinstance(item, torch.Tensor):
            return item
        case "ListType" if isinstance(item, list | tuple | range | np.ndarray):
            return [to_script(part, parts[0]) for part in item]
        case "TupleType" if isinstance(item, list | tuple):
            if len(items := spelled_out(item)) == len(parts):
                return tuple(map(to_script, items, parts))
        case "DictType" if isinstance(item, dict):
            keys = (specialised(to_script(key, parts[0])) for key in item)
            return dict(zip(keys, (to_script(x, parts[1]) for x in item.values()), strict=True))
        case "IntType" | "FloatType" | "BoolType" | "NumberType":
            if (number := _number(item, kind.kind())) is not None:
                return number
        case "DeviceObjType":
            return torch.device(item)
        case "TensorType" | "ListType" | "TupleType" | "DictType":
            pass
        case _:
            return _untyped(item)
    raise RuntimeError(f"a script expected {kind.annotation_str}, not {plain_type(item).__name__}")


def _number(item: Any, kind: str) -> Any:
    if isinstance(item, _ENUMERATED):
        item = code_of(item)
    if isinstance(item, torch.Tensor | np.generic):
        item = item.item()
    given = next((k for k in (bool, int, float) if issubclass(plain_type(item), k)), None)
    if given is None or (given is float and kind == "IntType"):
        return None
    if kind == "BoolType":
        return item if given is bool else item != 0
    if kind == "NumberType":
        return item
    return substitute(float if kind == "FloatType" else int)(item)


def _untyped(item: Any) -> Any:
    if isinstance(item, torch.jit.ScriptModule | torch.jit._script.RecursiveScriptClass):
        return item._c
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(map(_untyped, item))
    if isinstance(item, dict):
        return {key: _untyped(part) for key, part in item.items()}
    if isinstance(item, _ENUMERATED):
        return code_of(item)
    if isinstance(item, enum.Enum) or torch.jit._state._get_script_class(type(item)) is None:
        return item
    name = torch.jit._state._get_script_class(type(item)).qualified_name()
    return SimpleNamespace(**{CLASS: name}, **_untyped(vars(item)))


def from_script(item: Any, kind: Any) -> Any:
    """As Python receives a result of that type."""
    if item is None or isinstance(item, Run):
        return item
    parts = kind.containedTypes()
    match kind.kind():
        case "OptionalType":
            return from_script(item, parts[0])
        case "ListType":
            return [from_script(part, parts[0]) for part in item]
        case "DictType":
            return {key: from_script(part, parts[1]) for key, part in item.items()}
        case "TupleType":
            items = tuple(map(from_script, item, parts))
            is_named = kind.str().startswith("NamedTuple(")
            return _named_tuple(kind.annotation_str, kind.str())(*items) if is_named else items
    return _instance(item)


def _instance(item: Any) -> Any:
    if not isinstance(item, SimpleNamespace):
        return item
    fields = {name: _instance(part) for name, part in vars(item).items() if name != CLASS}
    kind = torch.jit._state._get_python_class(getattr(item, CLASS))
    if kind is None:
        raise RuntimeError(f"a script returns a {getattr(item, CLASS)}, which Python lacks")
    instance = kind.__new__(kind)
    vars(instance).update(fields)
    return instance


@functools.cache
def _named_tuple(qualified_name: str, text: str) -> Any:
    """`text` is as in `NamedTuple(a : Tensor, b : (int, int))`."""
    inside = text.removeprefix("NamedTuple(")
    while (flatter := re.sub(r"\([^()]*\)", "", inside)) != inside:
        inside = flatter
    name, fields = qualified_name.rpartition(".")[2], re.findall(r"(\w+) :", inside)
    return collections.namedtuple(name, fields, module="torch._jit_internal")


def has_type(item: Any, kind: Any) -> bool | None:
    """`isinstance`. None where the answer lies in the element type of an empty container."""
    parts = kind.containedTypes()
    match kind.kind():
        case "AnyType":
            return True
        case "OptionalType":
            return item is None or has_type(item, parts[0])
        case "UnionType":
            answers = [has_type(item, part) for part in parts]
            return any(answers) or (None if None in answers else False)
        case "AnyListType" | "AnyTupleType":
            return isinstance(item, list if kind.kind() == "AnyListType" else tuple)
        case "ListType":
            return isinstance(item, list) and _all([(x, parts[0]) for x in spelled_out(item)])
        case "DictType":
            rows = item.items() if isinstance(item, dict) else ()
            pairs = [pair for row in rows for pair in zip(row, parts, strict=True)]
            return isinstance(item, dict) and _all(pairs)
        case "TupleType":
            is_alike = isinstance(item, tuple) and len(item) == len(parts)
            return is_alike and (not parts or _all(list(zip(item, parts, strict=True))))
        case "TensorType":
            return isinstance(item, torch.Tensor)
        case "ClassType" if not isinstance(item, torch._C.ScriptObject):
            return bool(getattr(item, CLASS, None) == kind.qualified_name())
    return plain_type(item) in _SIMPLE[kind.kind()] if kind.kind() in _SIMPLE else None


_SIMPLE: dict[str, tuple[type, ...]] = {
    "IntType": (int,),
    "FloatType": (float,),
    "BoolType": (bool,),
    "NumberType": (int, float, complex),
    "ComplexType": (complex,),
    "StringType": (str,),
    "NoneType": (type(None),),
    "DeviceObjType": (torch.device,),
}


def _all(pairs: list[tuple[Any, Any]]) -> bool | None:
    answers = [has_type(item, kind) for item, kind in pairs]
    return False if False in answers else None if None in answers or not answers else True
