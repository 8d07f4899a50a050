"""Walks over the IR that capture built. None recurses on anything but the nesting of regions."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import sympy

from ..sizes.arithmetic import Size
from .nodes import Node, Region, Value
from .operators import Trait

_LOOPS = ("loop", "while")


def walk(region: Region) -> Iterator[Node]:
    """Every node, in the order in which they print."""
    for node in region.nodes:
        yield node
        for inner in node.regions:
            yield from walk(inner)


def live_values(body: Region, roots: Iterable[Value]) -> set[Value]:
    """What the roots and the checks need. A loop's result stands for its carried value too."""
    needs: dict[Value, list[Value]] = {}
    pending, binders = list(roots), _binders(body)

    def control(node: Node) -> list[Value]:
        """What decides whether its regions run, and how often."""
        flags = [*node.operands[:1], *node.regions[0].results[:1]] if node.op == "while" else []
        return (flags if node.op in _LOOPS else [*node.operands]) + _named(node.sizes, binders)

    for node in walk(body):
        if _has_effect(node):
            pending += control(node)
        if node.op in _LOOPS:
            (inner,), skipped = node.regions, int(node.op == "while")
            for i, (result, parameter) in enumerate(
                zip(node.results, inner.parameters, strict=True), skipped
            ):
                needs[result] = [node.operands[i], inner.results[i], *control(node)]
                needs[parameter] = [result]
        elif node.regions:
            for i, result in enumerate(node.results):
                picked = [
                    r.results[i : i + 1] if node.op == "if" else r.results for r in node.regions
                ]
                needs[result] = [*control(node), *(value for part in picked for value in part)]
    live: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in live:
            live.add(value)
            pending += needs.get(value, value.node.operands if value.node else ())
            if binders:
                pending += _named(
                    (*value.shape, *(value.node.sizes if value.node else ())), binders
                )
    return live


def _binders(body: Region) -> dict[sympy.Symbol, Value]:
    """For each late symbol, the result that gives it its value."""
    return {
        symbol: next(value for value in node.results if symbol in value.shape)
        for node in walk(body)
        for symbol, _, _ in node.late
    }


def _named(sizes: Iterable[Size], binders: dict[sympy.Symbol, Value]) -> list[Value]:
    symbols = (symbol for size in sizes for symbol in getattr(size, "free_symbols", ()))
    return [binders[symbol] for symbol in symbols if symbol in binders]


def remove_dead_nodes(region: Region, live: set[Value]) -> None:
    region.nodes[:] = [n for n in region.nodes if not live.isdisjoint(n.results) or _has_effect(n)]
    for node in region.nodes:
        if node.op in (*_LOOPS, "if"):
            kept = [i for i, result in enumerate(node.results) if result in live]
            returned = [0, *(i + 1 for i in kept)] if node.op == "while" else kept
            node.results = tuple(node.results[i] for i in kept)
            node.late = tuple(x for x in node.late if any(x[0] in v.shape for v in node.results))
            if node.op in _LOOPS:
                node.operands = tuple(node.operands[i] for i in returned)
                node.regions[0].parameters = [node.regions[0].parameters[i] for i in kept]
            for inner in node.regions:
                inner.results = [inner.results[i] for i in returned]
        for inner in node.regions:
            remove_dead_nodes(inner, live)


def _has_effect(node: Node) -> bool:
    if not node.regions:
        is_sized_by_libtorch = node.op == "external" and bool(node.late)
        return node.has(Trait.HAS_EFFECT) or is_sized_by_libtorch or not node.results
    return any(
        not each.regions and _has_effect(each) for region in node.regions for each in walk(region)
    )


def without_constant_checks(body: Region) -> Region:
    """Leaves out the checks that no argument has a part in."""
    varying, nodes = set(body.parameters), []
    for node in body.nodes:
        is_varying = bool(node.regions) or not varying.isdisjoint(node.operands)
        varying.update(node.results if is_varying else ())
        nodes += [node] if is_varying or node.op != "check" else []
    return Region(body.parameters, body.symbols, nodes, body.results)


class Numbering:
    """Gives values that are computed alike the same number, whatever the order of their nodes."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self.values: dict[Value, int] = {}
        self._indices: dict[sympy.Symbol, sympy.Symbol] = {}

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _neutral(self, size: Size) -> Size:
        return size.xreplace(self._indices) if isinstance(size, sympy.Basic) else size

    def region(self, region: Region, roots: Sequence[Value], depth: int = 0) -> Any:
        """Equal for regions that compute and check the same. Leaves must have their numbers."""
        # Each trace has symbols of its own for the loops that an operator's lowering makes.
        for symbol in filter(lambda symbol: symbol.is_Dummy, region.symbols):
            self._indices[symbol] = sympy.Symbol(f"index{depth}", **symbol.assumptions0)
        for place, parameter in enumerate(region.parameters):
            self.values[parameter] = self.number((depth, place, parameter.type))
        effects = set()
        for node in region.nodes:
            inner = tuple(self.region(each, each.results, depth + 1) for each in node.regions)
            operands = tuple(self.values[operand] for operand in node.operands)
            sizes = tuple(map(self._neutral, node.sizes)) if depth else node.sizes
            whole = self.number((node.op, sizes, node.text, operands, inner, node.late))
            for place, result in enumerate(node.results):
                self.values[result] = self.number((whole, place, result.type, None))
            # What uses a late symbol has no operand that leads to the node that binds it.
            if _has_effect(node) or node.late:
                effects.add(whole)
        return tuple(self.values[root] for root in roots), frozenset(effects)
