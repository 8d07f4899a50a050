"""How an entry changes each buffer, which decides what a caller who holds its tensor then sees.

The kinds are those of `writes` in docs/ir.md.
"""

from collections.abc import Iterable, Mapping

from ..ir.nodes import Value
from ..lowering.registry import aten
from ..model.weights import Stored
from .memory import Memory
from .tensors import View

_SAME_TENSOR = (aten.detach.default, aten.alias.default)


def kinds_of_writes(memory: Memory, replaced: Mapping[Stored, View]) -> dict[str, str]:
    """`replaced` has the tensor that the entry left in place of each that it replaced."""
    kinds = {}
    for stored, root in memory.roots.items():
        if stored.names and (kind := _kind(memory, stored, root, replaced.get(stored))):
            kinds[stored.name] = kind
    return kinds


def _kind(memory: Memory, stored: Stored, root: View, new: View | None) -> str | None:
    leaf: Value = memory.leaves[stored]
    first = next((storage for storage in memory.rebound if storage.stored is stored), root.storage)
    is_intact = first.value is leaf
    if new is not None and not _is_same(new, root):
        return "rebound" if is_intact and first is root.storage else "mixed"
    # `x.data += 1` sets the data to what it was already.
    if first.value is root.storage.value:
        return None if is_intact else "in_place"
    return "data" if is_intact else "mixed"


def _is_same(view: View, root: View) -> bool:
    return view.storage is root.storage and all(step.op in _SAME_TENSOR for step in view.steps)


def joined_writes(pieces: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """For traces that compute the same, perhaps by other means."""
    kinds: dict[str, str] = {}
    for piece in pieces:
        for name, kind in piece.items():
            kinds[name] = kind if kinds.get(name, kind) == kind else "mixed"
    return kinds
