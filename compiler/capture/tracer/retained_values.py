"""The tensors and sizes that a trace leaves in Python state, as a later trace can have them."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from ..ir.analysis import Numbering
from ..ir.nodes import Node, Region, Shape, Type, Value
from ..model.weights import Inventory, Stored
from ..sizes.arithmetic import Size
from .tensors import View

# Gives a size of the earlier trace in the later one's terms, or None if it has no meaning there.
type Renaming = Callable[[Size], Size | None]


def only_fixed(size: Size) -> Size | None:
    return size if isinstance(size, int) else None


def all_renamed(sizes: Shape, rename: Renaming) -> Shape | None:
    renamed = tuple(size for size in map(rename, sizes) if size is not None)
    return renamed if len(renamed) == len(sizes) else None


def last_value(view: View) -> Value | None:
    """What the view held when its trace ended, if that trace worked it out."""
    is_current = view.cache is not None and view.cache[0] is view.storage.value
    if view.storage.clobbers or (view.steps and not is_current):
        return None
    return view.cache[1] if view.cache and is_current else view.storage.value


def recomputed(
    value: Value, region: Region, leaf: Callable[[int], Value | None], rename: Renaming
) -> Value | None:
    """Repeats in `region` how the value was computed, unless an argument had a part in that.

    `leaf` gives the value of a stored tensor by its serial.
    """
    copies: dict[Value, Value] = {}
    pending = [value]
    while pending:
        node = pending[-1].node
        if node is None or node.regions or node.op == "external":
            return None
        if missing := [operand for operand in node.operands if operand not in copies]:
            pending += missing
        elif (old := pending.pop()) not in copies:
            is_stored = node.op == "stored"
            new = leaf(int(node.sizes[0])) if is_stored else _copied(node, copies, region, rename)
            if new is None:
                return None
            copies[old] = new
    return copies[value]


def _copied(
    node: Node, copies: dict[Value, Value], region: Region, rename: Renaming
) -> Value | None:
    (old,) = node.results
    sizes, shape = all_renamed(node.sizes, rename), all_renamed(old.shape, rename)
    if sizes is None or shape is None:
        return None
    copy = replace(node, operands=tuple(copies[operand] for operand in node.operands), sizes=sizes)
    copy.results = (Value(Type(old.dtype, shape), copy),)
    region.nodes.append(copy)
    return copy.results[0]


class Formulas:
    """Tells whether two tensors that traces left behind were computed alike."""

    def __init__(self, inventory: Inventory) -> None:
        self._stored: list[Stored] = inventory.stored
        self._numbering = Numbering()

    def of(self, view: View, rename: Renaming = only_fixed) -> Hashable | None:
        """None if no later trace may use the tensor."""
        region, value = Region(), last_value(view)
        value = value and recomputed(value, region, self._leaf, rename)
        return None if value is None else self._numbering.region(region, [value])

    def _leaf(self, serial: int) -> Value | None:
        stored = self._stored[serial]
        value = Value(stored.type)
        self._numbering.values[value] = self._numbering.number(stored.identity)
        return None if stored.is_state else value
