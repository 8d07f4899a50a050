"""What a call does to Python's state. The tensors that it replaces are the program's state."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch

from ..base.errors import Kind, Refusal
from ..base.introspection import is_a
from ..base.structure import children
from ..base.tensor_kinds import is_dense
from ..control.loops.lists import Run
from ..heap.snapshots import Change, Snapshot, same_value
from ..model.tensor_files import tensor_bytes
from ..model.weights import Stored, storage_key
from ..sizes.symbols import SYMBOLIC
from ..tracer.memory import Memory
from ..tracer.retained_values import Formulas
from ..tracer.tensors import Storage, Traced, View

_DEEPEST = 8


def take_state(memory: Memory, snapshot: Snapshot) -> tuple[dict[Stored, View], list[Change]]:
    """Returns what took the place of each stored tensor that was replaced, and other changes."""
    changes = [change for change in snapshot.changes() if change.parts()]
    replaced = [
        (change, key, old, tensor_pairs(change.referrer.part_name(key), old, new))
        for change in changes
        for key, old, new in change.parts()
    ]
    groups: dict[int, list[_Pair]] = {}
    for pair in (pair for *_, pairs in replaced for pair in pairs or ()):
        groups.setdefault(id(pair.old), []).append(pair)
    able = {key for key, group in groups.items() if _can_be_state(memory, snapshot, group)}
    final: dict[Stored, View] = {}
    referrers: dict[Storage, Stored] = {}
    for change, key, before, pairs in replaced:
        if not pairs or any(id(pair.old) not in able for pair in pairs):
            continue
        change.new[key] = before
        for name, old, new in pairs:
            stored = memory.view_of(old).storage.stored
            assert stored is not None
            for origin in memory.origins(memory.view_of(new).storage):
                if (other := origin.stored or referrers.setdefault(origin, stored)) is not stored:
                    memory.inventory.joined.append((stored, other))
            final[stored], stored.label = memory.view_of(new), name
    return final, [change for change in changes if change.parts()]


class _Pair(NamedTuple):
    name: str
    old: torch.Tensor
    new: torch.Tensor


def tensor_pairs(name: str, old: Any, new: Any) -> list[_Pair] | None:
    """The real tensors that were replaced, if nothing else differs. A tuple may hold them."""
    if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor) and old is not new:
        return None if isinstance(old, Traced) else [_Pair(name, old, new)]
    if isinstance(old, tuple | list) and type(new) is type(old) and len(new) == len(old):
        parts = [tensor_pairs(f"{name}[{i}]", a, new[i]) for i, a in enumerate(old)]
        return None if None in parts else [pair for part in parts for pair in part or ()]
    return [] if same_value(old, new) else None


def _can_be_state(memory: Memory, snapshot: Snapshot, group: list[_Pair]) -> bool:
    """Every place that held the tensor must now hold one and the same other, of its type."""
    _, old, new = group[0]
    view = memory.view_of(old)
    is_alike = not view.steps and memory.same_type(view.type, memory.view_of(new).type)
    is_alone = all(pair.new is new for pair in group) and _references(snapshot, old) == len(group)
    return is_alike and is_alone


def check_arrays(memory: Memory, snapshot: Snapshot, state: Iterable[Stored]) -> None:
    """A NumPy array and a tensor over its memory would change together in eager."""
    remedy = "make the tensor with torch.tensor(), which copies"
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        for tensor, stored, position in memory.borrowed:
            if tensor_bytes(tensor) != tensor_bytes(stored.tensor):
                raise Refusal(
                    "this tensor's NumPy array is changed later", remedy, position, kind=Kind.STATE
                )
        arrays = [item for item in snapshot.seen.values() if is_a(item, np.ndarray)]
        for stored in state:
            memory_used = stored.tensor.untyped_storage()
            for first, stop in map(np.lib.array_utils.byte_bounds, arrays):
                if first - memory_used.nbytes() < memory_used.data_ptr() < stop:
                    reason = f"an entry changes {stored.name}, whose memory a NumPy array shares"
                    raise Refusal(reason, remedy, stored.first_used_at, kind=Kind.STATE)


def _references(snapshot: Snapshot, tensor: torch.Tensor) -> int:
    """How many places hold the tensor, or another in its memory."""
    with torch._C.DisableTorchFunction():
        others = [snapshot.seen[key] for key in snapshot.references]
        real = [t for t in others if not isinstance(t, Traced) and is_dense(t)]
        return sum(
            snapshot.references[id(t)] for t in real if storage_key(t) == storage_key(tensor)
        )


def matters(change: Change, formulas: Formulas) -> list[Any]:
    """The keys whose new values a later call could tell from the old."""
    return [key for key, old, new in change.parts() if not _equivalent(old, new, formulas, 0)]


def _equivalent(a: Any, b: Any, formulas: Formulas, depth: int) -> bool:
    """Sizes, runs and tensors that no later trace may use are all alike."""
    if same_value(a, b) or (type(a) is type(b) and isinstance(a, (Run, *SYMBOLIC))):
        return True
    if isinstance(a, Traced) and isinstance(b, Traced):
        return formulas.of(a.traced_view) == formulas.of(b.traced_view)
    if type(a) is not type(b) or depth > _DEEPEST or isinstance(a, torch.Tensor):
        return False
    ours, theirs = (children(x) or children(getattr(x, "__dict__", None)) for x in (a, b))
    if ours is None or theirs is None or callable(a) and getattr(a, "__closure__", None):
        return children(a) == children(b) == []
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(
        k == j and _equivalent(x, y, formulas, depth + 1) for (k, x), (j, y) in pairs
    )
