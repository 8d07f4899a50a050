"""Finds what a call leaves that may depend on random numbers. The rest can be compared."""

from .graph import Graph, Variant
from .ir_parser import Node, symbols_in
from .outcomes import GRADIENT, Outcome, named


def undrawn_names(variant: Variant, outcome: Outcome) -> set[str]:
    """Among the outcome's tensors, which are the results, the arguments, and then the rest."""
    graph, body, written = variant.graph, variant.body, variant.described["written_inputs"]
    # Values, and the sizes that follow from them.
    drawn: set[str] = set()
    states = set()
    for node in body.nodes:
        if _draws(graph, node) or not drawn.isdisjoint(_uses(node)):
            drawn.update(node.results, (binding.symbol for binding in node.binds))
            states.update([int(node.sizes)] if node.op == "set_state" else [])
    count, names = len(body.results) - len(written), list(outcome.tensors)
    places = [*range(count), *(count + number for number in written)]
    left_out = {names[i] for i, value in zip(places, body.results, strict=True) if value in drawn}
    left_out |= {f"the buffer {name}" for name, i in named(graph, "states").items() if i in states}
    return {name for name in names if name not in left_out and not name.startswith(GRADIENT)}


def _within(node: Node) -> list[Node]:
    return [node, *(inner for region in node.regions for inner in region.walk())]


def _uses(node: Node) -> set[str]:
    used: set[str] = set()
    for each in _within(node):
        sizes = ",".join([each.sizes, *(declared.sizes for declared in each.types)])
        used.update(each.operands, symbols_in(sizes), *(region.results for region in each.regions))
    return used


def _draws(graph: Graph, node: Node) -> bool:
    nodes = _within(node)
    for call in [each for each in nodes if each.op == "call"]:
        nodes += graph.module.inlined(graph.module.callee(call))
    return any(map(graph.is_draw, nodes))
