"""What a call does to Python's state. A tensor that it replaces is program state; the rest must not matter."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from .errors import USER_FILES, Position, user_position
from .ir import Value
from .memory import Memory
from .python_state import UNBOUND, Change, Snapshot, same_value
from .structure import children
from .symbols import SYMBOLIC
from .tensors import Storage, Traced
from .weights import Stored, storage_key

_DEEPEST = 8


def take_state(memory: Memory, snapshot: Snapshot) -> tuple[dict[Stored, Value], list[Change]]:
    """Returns the new value of each stored tensor that was replaced, and the other changes."""
    changes = [change for change in snapshot.changes() if change.parts()]
    slots: dict[int, list[tuple[Change, Any, Any, Any]]] = {}
    for change in changes:
        for key, old, new in change.parts():
            if isinstance(old, torch.Tensor) and not isinstance(old, Traced):
                slots.setdefault(id(old), []).append((change, key, old, new))
    final: dict[Stored, Value] = {}
    holders: dict[Storage, Stored] = {}
    for group in slots.values():
        change, key, old, new = group[0]
        name, view = change.holder.part_name(key), memory.view_of(old)
        stored = view.storage.stored
        is_alike = torch.is_tensor(new) and memory.same_type(view.type, memory.view_of(new).type)
        is_alone = all(row[3] is new for row in group) and _references(snapshot, old) == len(group)
        if stored is None or view.steps or not (is_alike and is_alone):
            continue
        for origin in memory.origins(memory.view_of(new).storage):
            other = origin.stored or holders.setdefault(origin, stored)
            if other is not stored:
                memory.inventory.joined.append((stored, other))
        final[stored] = memory.respelled(memory.value_of(new), stored.type)
        stored.label = name
        for change, key, old, _ in group:
            change.new[key] = old
    return final, [change for change in changes if change.parts()]


def _references(snapshot: Snapshot, tensor: torch.Tensor) -> int:
    """How many places hold the tensor, or another in its memory."""
    with torch._C.DisableTorchFunction():
        others = [snapshot.seen[key] for key in snapshot.references]
        real = [t for t in others if not isinstance(t, Traced) and t.layout == torch.strided]
        return sum(
            snapshot.references[id(t)] for t in real if storage_key(t) == storage_key(tensor)
        )


def matters(change: Change) -> list[Any]:
    """The keys whose new values a later call could tell from the old."""
    return [key for key, old, new in change.parts() if not _equivalent(old, new, 0)]


def _equivalent(a: Any, b: Any, depth: int) -> bool:
    """What one trace leaves behind is as good as another's, since no later trace may use it."""
    if same_value(a, b) or (type(a) is type(b) and isinstance(a, (Traced, *SYMBOLIC))):
        return True
    if type(a) is not type(b) or depth > _DEEPEST or isinstance(a, torch.Tensor):
        return False
    ours, theirs = (children(x) or children(getattr(x, "__dict__", None)) for x in (a, b))
    if ours is None or theirs is None or callable(a) and getattr(a, "__closure__", None):
        return children(a) == children(b) == []
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(
        k == j and _equivalent(x, y, depth + 1) for (k, x), (j, y) in pairs
    )


def has_changed(change: Change, key: Any) -> Callable[[], bool]:
    """Tells whether the reference has changed since now."""

    def current() -> Any:
        content = change.holder.read()
        return (content if isinstance(content, dict) else dict(enumerate(content))).get(
            key, UNBOUND
        )

    before, length = current(), len(change.holder.read())
    is_sequence = not isinstance(change.old, dict)
    return lambda: current() is not before or (is_sequence and len(change.holder.read()) != length)


def line_where(condition: Callable[[], bool], run: Callable[[], Any]) -> Position | None:
    """The line of the user's after which the condition first holds."""
    latest: Position | None = None
    found: list[Position | None] = []

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal latest
        if found or frame.f_code.co_filename not in USER_FILES:
            return None
        if condition():
            found.append(latest)
        latest = user_position(frame.f_back if event == "return" else frame) or latest
        return watch

    outer = sys.gettrace()
    sys.settrace(watch)
    try:
        run()
    finally:
        sys.settrace(outer)
    return found[0] if found else None
