"""Puts a call's outputs into the containers that eager returns."""

import collections
import dataclasses
import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ._arguments import Tree, fields_of

# Takes a native call's reply: the variant's number, then its outputs.
Builder = Callable[[Sequence[Any]], Any]


class _ModelOutput(collections.OrderedDict[str, Any]):
    """Like the model outputs of `transformers`: read by key, by attribute or by position."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if isinstance(key, str) else self.to_tuple()[key]

    def to_tuple(self) -> tuple[Any, ...]:
        return tuple(self.values())


def builder(tree: Tree) -> Builder:
    if "tensor" in tree:
        return operator.itemgetter(tree["tensor"] + 1)
    if "scalar" in tree:
        return lambda reply: reply[tree["scalar"] + 1].item()
    if "value" in tree:
        return lambda _: tree["value"]
    if "tuple" in tree or "list" in tree:
        kind = tuple if "tuple" in tree else list
        items = [builder(part) for part in tree[kind.__name__]]
        return lambda reply: kind([item(reply) for item in items])
    fields = {key: builder(part) for key, part in fields_of(tree)}
    if "dict" in tree:
        return lambda reply: {key: field(reply) for key, field in fields.items()}
    return lambda reply: _record(tree, {key: field(reply) for key, field in fields.items()})


def _record(tree: Tree, values: dict[str, Any]) -> Any:
    # Importing the class's module could take seconds, and it may not be there at all.
    module, _, name = tree["class"].partition(":")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    found = found if isinstance(found, type) else None
    return _constructor(found, tree["kind"], name.rpartition(".")[2], tuple(values))(values)


@functools.cache
def _constructor(
    found: Any, kind: str, name: str, fields: tuple[str, ...]
) -> Callable[[dict[str, Any]], Any]:
    """Uses the class that was found if it still has these fields, or else a look-alike."""
    is_dataclass = dataclasses.is_dataclass(found)
    declared = tuple(field.name for field in dataclasses.fields(found)) if is_dataclass else None
    if kind == "namedtuple":
        if getattr(found, "__match_args__", None) != fields or not issubclass(found, tuple):
            define: Any = collections.namedtuple
            found = define(name, fields, rename=True)
        make = getattr(found, "_make", found)  # PyTorch's own take one sequence.
        return lambda values: make(tuple(values.values()))
    if kind == "model_output":
        if declared is None or not set(fields) <= set(declared):
            found = type(name, (_ModelOutput,), {})
        return lambda values: found(**values)
    if declared != fields:
        found = dataclasses.make_dataclass(name, fields)
    return functools.partial(_filled, found)


def _filled(dataclass: type, values: dict[str, Any]) -> Any:
    # The values have been through __post_init__ already.
    record: Any = object.__new__(dataclass)
    for field, value in values.items():
        object.__setattr__(record, field, value)
    return record
