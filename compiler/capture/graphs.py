"""Walks over the IR that capture built. None recurses on anything but the nesting of regions."""

from collections.abc import Iterator

from .ir import Node, Region, Value

_EFFECTS = ("check", "set_state")


def walk(region: Region) -> Iterator[Node]:
    """Every node, in the order in which they print."""
    for node in region.nodes:
        yield node
        for inner in node.regions:
            yield from walk(inner)


def remove_dead_nodes(region: Region, live: set[Value]) -> None:
    """Adds the values that the region still uses to `live`."""
    live.update(region.results)
    kept = []
    for node in reversed(region.nodes):
        if not live.isdisjoint(node.results) or _has_effect(node):
            kept.append(node)
            live.update(node.operands)
            for inner in node.regions:
                remove_dead_nodes(inner, live)
    region.nodes[:] = reversed(kept)


def _has_effect(node: Node) -> bool:
    inner = (each for region in node.regions for each in walk(region))
    return node.op in _EFFECTS or any(each.op in _EFFECTS for each in inner)
