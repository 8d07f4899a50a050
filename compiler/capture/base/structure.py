"""Python containers around tensors, and their description in the graph file."""

import copy
import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from .errors import Refusal
from .packages import is_ours

type Tree = dict[str, Any]

MAX_NESTING = 32
_NESTING = (tuple, list, dict)


def map_nested(function: Callable[[Any], Any], item: Any) -> Any:
    """Maps over an operator's arguments or results, which nest only in lists, tuples and dicts."""
    # `isinstance` would ask each stand-in for its `__class__`, which inspects the stack.
    kind = type(item)
    if not issubclass(kind, _NESTING):
        return function(item)
    if issubclass(kind, dict):
        return {key: map_nested(function, part) for key, part in item.items()}
    parts = [map_nested(function, part) for part in item]
    return parts if issubclass(kind, list) else tuple(parts)


def flat(item: Any) -> list[Any]:
    """What `map_nested` would map over."""
    kind = type(item)
    if not issubclass(kind, _NESTING):
        return [item]
    leaves = []
    for part in item.values() if issubclass(kind, dict) else item:
        if issubclass(type(part), _NESTING):
            leaves += flat(part)
        else:
            leaves.append(part)
    return leaves


def _record_kind(item: Any) -> str | None:
    if isinstance(item, tuple):
        return "namedtuple" if hasattr(item, "_fields") or hasattr(item, "n_fields") else None
    if (
        not dataclasses.is_dataclass(item)
        or isinstance(item, type)
        or is_ours(type(item).__module__)
    ):
        return None
    return "model_output" if isinstance(item, dict) else "dataclass"


def children(item: Any) -> list[tuple[Any, Any]] | None:
    """The keys and parts of a container; None for a leaf."""
    kind = _record_kind(item)
    if kind == "namedtuple":
        return list(zip(getattr(item, "_fields", None) or item.__match_args__, item, strict=True))
    if kind == "dataclass":
        return [(field.name, getattr(item, field.name)) for field in dataclasses.fields(item)]
    if isinstance(item, Mapping):
        return list(item.items())
    return list(enumerate(item)) if isinstance(item, tuple | list) else None


def beside_children(item: Any) -> dict[Any, Any]:
    """What a container holds beside its children, such as a dataclass's other attributes."""
    keys = [key for key, _ in children(item) or []]
    own = {name: part for name, part in getattr(item, "__dict__", {}).items() if name not in keys}
    return own | (
        {"default_factory": item.default_factory} if isinstance(item, defaultdict) else {}
    )


def rebuilt(item: Any, leaf: Callable[[tuple[Any, ...], Any], Any], path: tuple[Any, ...]) -> Any:
    """A copy of the containers, with `leaf(path, old)` for each leaf."""
    parts = children(item)
    if parts is None:
        return leaf(path, item)
    _check_depth(path)
    return with_children(item, {key: rebuilt(part, leaf, (*path, key)) for key, part in parts})


def with_children(item: Any, new: dict[Any, Any]) -> Any:
    if isinstance(item, tuple | list):
        return type(item)(*new.values()) if hasattr(item, "_fields") else type(item)(new.values())
    result = copy.copy(item)
    for key, part in new.items():
        if isinstance(item, Mapping):
            result[key] = part
        else:
            object.__setattr__(result, key, part)
    return result


def described(
    item: Any, leaf: Callable[[tuple[Any, ...], Any], Tree], path: tuple[Any, ...]
) -> Tree:
    """The graph file's tree for the containers, with `leaf(path, item)` for each leaf."""
    parts = children(item)
    if parts is None:
        return leaf(path, item)
    _check_depth(path)
    pairs = [[key, described(part, leaf, (*path, key))] for key, part in parts]
    if kind := _record_kind(item):
        name = f"{type(item).__module__}:{type(item).__qualname__}"
        return {"record": pairs, "class": name, "kind": kind}
    if not isinstance(item, Mapping):
        return {"tuple" if isinstance(item, tuple) else "list": [tree for _, tree in pairs]}
    if not all(isinstance(key, str | int) for key in item):
        raise Refusal(f"the dict {path_name(path)} has keys other than strings and ints")
    return {"dict": pairs}


def is_plain_value(item: Any) -> bool:
    """Whether the graph file can hold it as a fixed value."""
    return (
        math.isfinite(item) if type(item) is float else type(item) in (int, bool, str, type(None))
    )


def path_name(path: tuple[Any, ...]) -> str:
    return "_".join(map(str, path))


def _check_depth(path: tuple[Any, ...]) -> None:
    if len(path) > MAX_NESTING:
        raise Refusal(f"{path[0]} nests more than {MAX_NESTING} containers deep", "flatten it")


def leaves(item: Any) -> list[Any]:
    found: list[Any] = []
    pending = [(item, 0)]
    while pending:
        item, depth = pending.pop()
        _check_depth(("a value",) * depth)
        parts = children(item)
        found += [item] if parts is None else []
        pending += [(part, depth + 1) for _, part in reversed(parts or [])]
    return found
