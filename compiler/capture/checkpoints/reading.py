"""Reads the state dicts of weights files, and runs none of a checkpoint's code."""

import json
import os
import pickle
import types
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ..base.errors import Kind, Refusal, describe
from ..model.tensor_files import map_safetensors

TOP_KEY = "."
_MOST_DEPTH = 4
_PLAIN_DATA = {
    "collections": ("OrderedDict", "Counter", "deque"),
    "__builtin__": ("set", "frozenset", "complex", "bytearray"),
    "builtins": ("set", "frozenset", "complex", "bytearray"),
    "_codecs": ("encode",),
    "numpy": ("dtype", "ndarray"),
    "numpy.core.multiarray": ("scalar", "_reconstruct"),
    "numpy._core.multiarray": ("scalar", "_reconstruct"),
    "torch": (
        *("Size", "device"),
        *("per_tensor_affine", "per_channel_affine", "per_channel_affine_float_qparams"),
    ),
    "torch.storage": ("UntypedStorage",),
    "torch._utils": (
        *("_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_qtensor"),
        *("_rebuild_parameter", "_rebuild_parameter_with_state"),
    ),
}

type StateDict = OrderedDict[str, Any]


class Foreign(dict[Any, Any]):
    """Stands for an object of any other class. It is a dict, as that class may be one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def __call__(self, *args: Any) -> "Foreign":
        return self

    def __setstate__(self, state: Any) -> None:
        pass

    def append(self, item: Any) -> None:
        pass

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_dtype = module == "torch" and isinstance(vars(torch).get(name), torch.dtype)
        if is_dtype or name in _PLAIN_DATA.get(module, ()):
            return super().find_class(module, name)
        return type(f"{module}.{name}", (Foreign,), {})


def foreign_class(value: Any, depth: int = 0) -> str | None:
    """The name of a class inside the value that was not loaded, if there is one."""
    if isinstance(value, Foreign) or (isinstance(value, type) and issubclass(value, Foreign)):
        return (value if isinstance(value, type) else type(value)).__name__
    if depth > 100 or not isinstance(value, dict | list | tuple | set | frozenset):
        return None
    items = value.items() if isinstance(value, dict) else value
    return next(filter(None, (foreign_class(item, depth + 1) for item in items)), None)


def read_checkpoint(path: str) -> Any:
    unpickling = types.ModuleType("unpickling")
    vars(unpickling).update(Unpickler=_Unpickler, load=lambda file, **_: _Unpickler(file).load())
    with open(path, "rb") as file:
        return torch.load(file, "cpu", unpickling, weights_only=False)


def _read(path: str, may_be_index: bool = True) -> dict[str, Any]:
    """What each file holds, by its real path."""
    try:
        with open(path, "rb") as file:
            start = file.read(9)
        if start[8:] == b"{":
            return {os.path.realpath(path): map_safetensors(path)}
        if start.startswith((b"PK", b"\x80")) or not may_be_index:
            return {os.path.realpath(path): read_checkpoint(path)}
        with open(path, "rb") as file:
            shards = sorted(set(json.load(file)["weight_map"].values()))
    except Exception as error:
        raise Refusal(
            f"cannot read the weights in {path} ({describe(error)})",
            "supply whole safetensors, a checkpoint from torch.save, or an index of shards",
            kind=Kind.DECLARATION,
        ) from error
    found = [_read(os.path.join(os.path.dirname(path), shard), False) for shard in shards]
    return {real: content for each in found for real, content in each.items()}


def joined(outer: str, name: str) -> str:
    return name if outer == TOP_KEY else f"{outer}.{name}"


def _dicts(content: Any, key: str = TOP_KEY, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if not isinstance(content, dict) or depth > _MOST_DEPTH:
        return
    if key == TOP_KEY or any(map(torch.is_tensor, content.values())):
        yield key, content
    for name, value in content.items():
        if isinstance(name, str) and not name.endswith("_extra_state"):
            yield from _dicts(value, joined(key, name), depth + 1)


def read_state_dicts(paths: Sequence[str]) -> dict[str, StateDict]:
    """One for each key. A file that lacks the key adds its largest dict."""
    contents = {real: content for path in paths for real, content in _read(path).items()}
    files = [dict(_dicts(content)) or {TOP_KEY: {}} for content in contents.values()]
    found: dict[str, StateDict] = {key: OrderedDict() for file in files for key in file}
    for file in files:
        largest = max(file.values(), key=lambda part: sum(map(torch.is_tensor, part.values())))
        for key, state in found.items():
            part = file.get(key, largest)
            state.update({name: value for name, value in part.items() if isinstance(name, str)})
            # Modules' versions, which their hooks may ask for.
            if hasattr(part, "_metadata"):
                vars(state)["_metadata"] = part._metadata
    return found
