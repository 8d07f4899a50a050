"""Restates the front of a table that was made for a longer length as one made for the shorter."""

from collections.abc import Collection

import sympy

from ..ir.analysis import walk
from ..ir.nodes import Node, Region, Shape, Value
from ..ir.operators import Trait
from ..sizes.arithmetic import Size
from ..tracer.retained_values import recomputed
from .trace import Trace


def shorten_tables(trace: Trace, lengths: Collection[Size]) -> None:
    leaves = {stored.serial: value for stored, value in trace.leaves.items()}
    for region in [trace.body, *(inner for node in walk(trace.body) for inner in node.regions)]:
        nodes, region.nodes = region.nodes, []
        for node in nodes:
            shorter = _shorter(node, lengths, leaves)
            region.nodes += shorter or [node]


def _shorter(node: Node, lengths: Collection[Size], leaves: dict[int, Value]) -> list[Node] | None:
    if not _takes_front(node, lengths):
        return None
    (table,), (front,), axis = node.operands, node.results, node.sizes[0]
    length = table.shape[axis]
    # A square mask is cut along each of its axes in turn.
    while table.node is not None and _takes_front(table.node, [length]):
        (table,) = table.node.operands
    region, shorter = Region(), {length: sympy.sympify(front.shape[axis])}
    is_whole = front.shape == tuple(shorter.get(size, size) for size in table.shape)
    if not is_whole or not _has_independent_rows(table, length):
        return None
    copy = recomputed(table, region, leaves.get, lambda n: shorter.get(n, n))
    if copy is None or copy.node is None:
        return None
    copy.node.results = (front,)
    return region.nodes


def _takes_front(node: Node, lengths: Collection[Size]) -> bool:
    is_front = node.op == "slice" and node.sizes[1:] == (0, 1)
    return is_front and node.operands[0].shape[node.sizes[0]] in lengths


def _has_independent_rows(table: Value, length: Size) -> bool:
    """Whether each row depends on its own position, and not on the length or on other rows."""
    pending, seen = [table], {table}
    while pending:
        node = pending.pop().node
        if node is None or node.regions or not _keeps_rows(node, length):
            return False
        pending += set(node.operands) - seen
        seen.update(node.operands)
    return True


def _keeps_rows(node: Node, length: Size) -> bool:
    shape, operands = node.results[0].shape, [operand.shape for operand in node.operands]
    sizes = [*node.sizes, *(size for size in shape if size != length)]
    is_summed = node.op == "matmul" and operands[0][-1] == length
    if is_summed or any(sympy.sympify(size).has(length) for size in sizes):
        return False
    if length not in shape:
        return not any(length in operand for operand in operands)
    if node.has(Trait.ALONG_AN_AXIS):
        return all(each[node.sizes[0]] != length for each in (shape, *operands))
    if node.op == "reshape":
        return _without_units(shape) == _without_units(operands[0])
    return node.has(Trait.ELEMENTWISE | Trait.KEEPS_AXES) or node.op == "matmul"


def _without_units(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)
