"""`with_gradient` nodes, by which a trace says where gradients do not follow its arithmetic.

Outside a trace that will be differentiated, these functions emit nothing.
"""

from collections.abc import Callable, Sequence

from ..ir.builder import Builder
from ..ir.nodes import Region, Value
from .array import Array

OP = "with_gradient"


def varies(builder: Builder, value: Value) -> bool:
    """Whether the value may need a gradient. What a loop or a branch gives always may."""
    if not builder.is_differentiated:
        return False
    known, pending = builder.varying, [value]
    while pending:
        top = pending[-1]
        node = top.node
        if top in known or not top.dtype.is_floating_point:
            known.setdefault(top, False)
        elif node is None or node.regions:
            known[top] = True
        elif node.op == OP:
            known[top] = node.text is not None
        elif missing := [operand for operand in node.operands if operand not in known]:
            pending += missing
            continue
        else:
            known[top] = any(known[operand] for operand in node.operands)
        pending.pop()
    return known[value]


def needs_gradient(x: Array) -> bool:
    return isinstance(x.core, Value) and varies(x.builder, x.core)


def detached(x: Array) -> Array:
    return x.emit(OP, [], x.shape) if needs_gradient(x) else x


def with_gradient(
    y: Array, sources: Sequence[Array], rule: Callable[[Array], Sequence[Array]]
) -> Array:
    """`y`, whose gradient goes only to the sources, as the rule gives it for each."""
    builder, wanted = y.builder, [i for i, x in enumerate(sources) if needs_gradient(x)]
    if not wanted:
        return detached(y)
    operands = [y.value(), *(sources[i].value() for i in wanted)]
    region = Region([Value(operands[0].type)])
    with builder.inside(region):
        gradients = rule(Array.of(builder, region.parameters[0]))
        region.results = [gradients[i].broadcast(sources[i].shape).value() for i in wanted]
    node = builder.emit_node(OP, operands, [operands[0].type], regions=[region])
    return Array.of(builder, node.results[0])


def in_place_of(new: Array, old: Array) -> Array:
    """What a write that autograd does not see leaves: a new value with the old one's history."""
    return with_gradient(new, [old], lambda gradient: [gradient])


def frozen_where(condition: Callable[[], Array], x: Array) -> Array:
    return condition().select(detached(x), x) if needs_gradient(x) else x


def without_derivative(x: Array, reason: str) -> Array:
    """Makes the build fail if a gradient reaches the value."""
    return x.emit(OP, [], x.shape, text=reason)
