"""`prim::GetAttr` and `prim::SetAttr`, on modules and on instances of scripted classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from ...base.context import lasting
from ...base.errors import Refusal, refuse, throw
from ...base.source_lines import Position, user_position
from ...heap.script_attributes import are_equal, data_attributes
from .values import specialised, to_script

_REMEDY = "keep state in a buffer (register_buffer), or pass it as an argument"
_NUMBERS = ("IntType", "FloatType", "BoolType")


@dataclass(frozen=True)
class _Copy:
    """A mutable attribute as the script has it. What the script changes in it is lost."""

    name: str
    given: Any
    original: Any
    position: Position | None


class _Copies(list[list[_Copy]]):
    """Those of each call from Python that is running."""


@contextmanager
def unchanged_containers() -> Iterator[None]:
    """Around a call from Python. Refuses it if it changes an attribute's list, dict or object."""
    copies: list[_Copy] = []
    lasting(_Copies).append(copies)
    try:
        yield
    finally:
        lasting(_Copies).pop()
    for copy in copies:
        if not are_equal(copy.given, copy.original):
            reason = f"the script changes the inside of the attribute {copy.name}"
            throw(Refusal(f"{reason}, which lasts from call to call", _REMEDY, copy.position))


def _watch(name: str, item: Any) -> None:
    if isinstance(item, list | dict | tuple | SimpleNamespace):
        lasting(_Copies)[-1].append(_Copy(name, item, _duplicate(item), user_position()))


def _duplicate(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return type(item)(map(_duplicate, item))
    if isinstance(item, dict):
        return {key: _duplicate(part) for key, part in item.items()}
    return SimpleNamespace(**_duplicate(vars(item))) if isinstance(item, SimpleNamespace) else item


def get_attribute(name: str, kind: Any, owner: Any) -> Any:
    if isinstance(owner, SimpleNamespace):
        item = getattr(owner, name)
        # Python may have given it an int for a float.
        return to_script(item, kind) if kind.kind() in _NUMBERS else item
    try:
        item = owner.getattr(name)
    except (RuntimeError, AttributeError):
        refuse(
            f"the script reads {name}, a {kind.annotation_str}, and Python lacks that class",
            "import the module that defines it, and script the class, before loading the file",
        )
    if item is None or isinstance(item, torch.Tensor | torch._C.ScriptObject):
        return item
    item = to_script(item, kind)
    _watch(name, item)
    return item


def set_attribute(name: str, kind: Any, owner: Any, item: Any) -> None:
    """Snapshots see the change, so a tensor that is replaced becomes the program's state."""
    if isinstance(owner, SimpleNamespace):
        setattr(owner, name, item)
        return
    if not isinstance(owner, torch._C.ScriptModule) or name not in data_attributes(owner):
        refuse(f"the script replaces the attribute {name}, a {kind.annotation_str}", _REMEDY)
    owner.setattr(name, specialised(item))
    _watch(name, item)
