"""Takes new Python objects apart into an outline, tensors and ints, and makes them again."""

import enum
import types
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from ..base.errors import Kind, refuse
from ..base.introspection import instance_dict, is_a, slots_of
from ..base.packages import is_ours
from ..base.structure import MAX_NESTING, flat
from ..sizes.symbols import SYMBOLIC
from .snapshots import is_immutable, same_value

# Its first item says what it outlines. Equal outlines differ only in their tensors and ints.
type Outline = tuple[Any, ...]


class _Kept:
    """An object that every call finds as it is."""

    def __init__(self, item: Any) -> None:
        self.item = item

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Kept) and same_value(self.item, other.item)


@dataclass
class Parts:
    """`old` has, by their ids, the objects from before the call."""

    old: Mapping[int, Any]
    tensors: list[tuple[str, torch.Tensor]] = field(default_factory=list)
    ints: list[tuple[str, Any]] = field(default_factory=list)
    _places: dict[int, int] = field(default_factory=dict)

    def outline(self, name: str, item: Any, depth: int = 0) -> Outline:
        if type(item) is torch.SymInt or (type(item) is int and item >= 0):
            self.ints.append((name, item))
            return ("int",)
        # An old tensor may be state, and then stands for another value in each call.
        if (id(item) in self.old and not is_a(item, torch.Tensor | tuple)) or _is_constant(item):
            return "kept", _Kept(item)
        if id(item) in self._places:
            return "again", self._places[id(item)]
        if is_a(item, tuple) and depth < MAX_NESTING and not instance_dict(item):
            parts = (self.outline(f"{name}[{i}]", x, depth + 1) for i, x in enumerate(item))
            return "tuple", type(item), *parts
        self._places[id(item)] = len(self._places)
        if is_a(item, torch.Tensor) and not item.is_complex() and not _has_attributes(item):
            self.tensors.append((name, item))
            return "tensor", item.dtype, item.dim()
        content = _content(item) if depth < MAX_NESTING else None
        if content is None:
            kind = "Tensor" if is_a(item, torch.Tensor) else type(item).__name__
            refuse(
                f"the entry leaves a {kind} in {name}, which a program cannot keep",
                "keep real tensors and ints there, in tuples, lists, dicts or plain objects",
                kind=Kind.STATE,
            )
        spelling = "{}[{!r}]" if is_a(item, list | dict) else "{}.{}"
        pairs = [
            (_Kept(key), self.outline(spelling.format(name, key), part, depth + 1))
            for key, part in content.items()
        ]
        return "object", type(item), *pairs


def _has_attributes(tensor: torch.Tensor) -> bool:
    """Beside the tracer's and PyTorch's own."""
    return any(not key.startswith(("traced_", "_sym", "_dynamo")) for key in vars(tensor))


def _is_constant(item: Any) -> bool:
    if is_a(item, (*SYMBOLIC, tuple)):
        return False
    is_function = is_a(item, types.FunctionType) and "<locals>" not in item.__qualname__
    return is_immutable(item) or is_function or is_a(item, (type, enum.Enum))


def _content(item: Any) -> dict[Any, Any] | None:
    kind: Any = type(item)
    if kind is list:
        return dict(enumerate(item))
    if kind is dict:
        has_plain_keys = is_immutable(tuple(item)) and not any(
            is_a(part, SYMBOLIC) for part in flat(tuple(item))
        )
        return item if has_plain_keys else None
    is_plain = kind.__new__ is object.__new__ and not slots_of(kind) and kind not in SYMBOLIC
    return instance_dict(item) if is_plain and not is_ours(kind.__module__) else None


class Maker:
    """Takes outlines in the order in which Parts gave them."""

    def __init__(self, ints: Iterable[Any], tensors: Iterable[torch.Tensor]) -> None:
        self._ints, self._tensors = iter(ints), iter(tensors)
        self._made: list[Any] = []

    def make(self, outline: Outline) -> Any:
        match outline:
            case ("int",):
                return next(self._ints)
            case "kept", kept:
                return kept.item
            case "again", place:
                return self._made[place]
            case "tuple", kind, *parts:
                items = list(map(self.make, parts))
                return kind(*items) if hasattr(kind, "_fields") else kind(items)
            case "tensor", *_:
                self._made.append(tensor := next(self._tensors))
                return tensor
        _, kind, *pairs = outline
        self._made.append(item := kind.__new__(kind))
        content = {key.item: self.make(part) for key, part in pairs}
        if kind is list:
            item += content.values()
        else:
            (item if kind is dict else vars(item)).update(content)
        return item
