"""TorchScript's operators on lists and dicts. A list's length may be symbolic."""

from collections.abc import Callable
from typing import Any

import torch

from ...base.errors import refuse
from ..source import hooks
from ..source.substitutes import substitute
from .values import specialised, spelled_out

# What a trace or an old file has for a slice's missing end.
_NO_END = 2**63 - 1


def _method(name: str) -> Callable[..., Any]:
    return lambda items, *arguments: substitute(getattr(items, name))(*arguments)


def _changing(name: str) -> Callable[..., Any]:
    """For a method that returns the list in a script."""

    def change(items: list[Any], *arguments: Any) -> list[Any]:
        _method(name)(items, *arguments)
        return items

    return change


def _get_item(items: list[Any], index: Any) -> Any:
    return hooks.container(items)[index]


def _set_item(items: list[Any], index: Any, item: Any) -> list[Any]:
    hooks.container(items)[index] = item
    return items


def _slice(items: list[Any], *ends: Any) -> Any:
    start, stop, step = (None if type(end) is int and end == _NO_END else end for end in ends)
    return hooks.container(items)[start:stop:step]


def _repeat_in_place(items: list[Any], count: Any) -> list[Any]:
    items[:] = hooks.repeated(items, count)
    return items


def _by_value(name: str) -> Callable[..., Any]:
    """For a method that compares items. Tensors compare by their values."""

    def compare(items: list[Any], item: Any) -> Any:
        items[:] = specialised(items)
        return getattr(items, name)(specialised(item))

    return compare


def _sort(items: list[Any], reverse: Any) -> None:
    items[:] = spelled_out(items)
    if not all(isinstance(item, int | float | str | torch.Tensor) for item in specialised(items)):
        refuse("a script sorts a list of tuples or objects", "sort it outside the script")
    items.sort(reverse=bool(reverse))


LIST_OPERATORS: dict[str, Callable[..., Any]] = {
    "len": lambda items: substitute(len)(items),
    "__getitem__": _get_item,
    "select": _get_item,
    "_set_item": _set_item,
    "slice": _slice,
    "append": _changing("append"),
    "add_": _changing("extend"),
    **{name: _method(name) for name in ("extend", "insert", "pop", "clear", "reverse", "copy")},
    **{name: _by_value(name) for name in ("remove", "index", "count")},
    "Delete": _method("pop"),
    "list": list,
    "add": lambda a, b: a + b,
    "mul": lambda items, count: hooks.repeated(items, count),
    "mul_": _repeat_in_place,
    "sort": _sort,
    "Size": list,
}


def key_of(key: Any) -> Any:
    if isinstance(key, torch.Tensor):
        refuse("a script uses a tensor as a dict's key", "use a string or an int")
    return specialised(key)


def _keyed(name: str) -> Callable[..., Any]:
    return lambda table, key, *rest: getattr(table, name)(key_of(key), *rest)


def _pop_first(table: dict[Any, Any]) -> tuple[Any, Any]:
    """Python's `popitem` takes the last."""
    if not table:
        raise KeyError("popitem(): dictionary is empty")
    key = next(iter(table))
    return key, table.pop(key)


DICT_OPERATORS: dict[str, Callable[..., Any]] = {
    "len": len,
    "keys": list,
    "values": lambda table: list(table.values()),
    "items": lambda table: list(table.items()),
    **{name: _keyed(name) for name in ("__getitem__", "__contains__", "get", "pop", "setdefault")},
    "_set_item": _keyed("__setitem__"),
    "Delete": _keyed("__delitem__"),
    "popitem": _pop_first,
    "update": dict.update,
    "clear": dict.clear,
    "copy": dict.copy,
    "dict": dict.copy,
}


def make_dict(*keys_and_items: Any) -> dict[Any, Any]:
    return dict(zip(map(key_of, keys_and_items[::2]), keys_and_items[1::2], strict=True))
