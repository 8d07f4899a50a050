"""Makes nodes, and answers their makers' questions about sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import sympy
import torch
from torch.utils._sympy import functions as symbolic

from ..base.errors import Unsupported
from ..sizes.arithmetic import Condition, Size, plain
from ..sizes.ranges import Ranges
from .nodes import LateSize, Node, Region, Type, Value
from .operators import OPERATORS
from .origins import Origin


class Builder:
    """Appends nodes to `current`, and answers questions about sizes.

    Whoever traces sets two hooks. `decide` settles a condition, by proof or by adding a guard.
    `knows` says whether guards and branches taken so far prove one, and adds nothing.
    """

    def __init__(self, region: Region | None = None) -> None:
        self.top = self.current = region or Region()
        self.ranges = Ranges()
        # The `f64[]` values of float symbols, which stand for numbers given at run time.
        self.scalars: dict[sympy.Symbol, Value] = {}
        self.origin: Origin | None = None
        self.decide: Callable[[Condition], bool] = _undecidable
        self.knows: Callable[[Condition], bool] = lambda condition: False
        # Makes the symbol of a size that depends on values, given the most that it can be.
        self.new_size: Callable[[Size], LateSize] = _no_late_size
        # For lowering/value_sizes.py: the positions that a mask selects, in a region.
        self.selections: dict[tuple[Value, Region], Value] = {}
        # For lowering/gradients.py.
        self.is_differentiated = False
        self.varying: dict[Value, bool] = {}
        # Whether any entry of the program has a backward pass.
        self.trains = False
        # Advances the program's random state and returns it.
        self.next_key: Callable[[], Value] | None = None

    def emit_node(
        self,
        op: str,
        operands: Sequence[Value],
        types: Sequence[Type],
        sizes: Sequence[Size] = (),
        text: str | None = None,
        regions: Sequence[Region] = (),
    ) -> Node:
        assert op in OPERATORS, op
        node = Node(op, tuple(operands), tuple(map(plain, sizes)), text, tuple(regions))
        node.results = tuple(Value(result, node) for result in types)
        node.origin = self.origin
        self.current.nodes.append(node)
        return node

    def emit(
        self,
        op: str,
        operands: Sequence[Value],
        result: Type,
        sizes: Sequence[Size] = (),
        text: str | None = None,
    ) -> Value:
        return self.emit_node(op, operands, [result], sizes, text).results[0]

    @contextmanager
    def inside(self, region: Region) -> Iterator[Region]:
        """Emits into `region` for a while. Attach it afterwards with `emit_node`."""
        outer, self.current = self.current, region
        try:
            yield region
        finally:
            self.current = outer

    @contextmanager
    def declared(self, symbol: sympy.Symbol, first: Size, last: Size) -> Iterator[None]:
        """Gives a symbol its inclusive range, which may name earlier symbols, for a while."""
        self.ranges.limits[symbol] = (plain(first), plain(last))
        try:
            yield
        finally:
            self.ranges.limits.pop(symbol, None)

    def proves(self, condition: Condition) -> bool:
        """Whether the condition is known to hold. Never adds a guard."""
        if isinstance(condition, bool) or condition in (sympy.true, sympy.false):
            return bool(condition)
        return self.ranges.proves(condition) or self.knows(condition)

    def holds(self, condition: Condition) -> bool:
        """Settles the condition, with a guard if the ranges do not."""
        if isinstance(condition, bool) or condition in (sympy.true, sympy.false):
            return bool(condition)
        if self.ranges.proves(condition):
            return True
        return not self.ranges.proves(sympy.Not(condition)) and bool(self.decide(condition))

    def require(self, condition: Condition, message: str) -> None:
        """Makes the call fail with `message` at sizes where the condition is false."""
        if self.proves(condition):
            return
        size = self.emit("size", [], Type(torch.int64, ()), [condition])
        self.emit_node("check", [self.emit("cast", [size], Type(torch.bool, ()))], [], text=message)

    def min(self, a: Size, b: Size) -> Size:
        if self.proves(a <= b):
            return plain(a)
        return plain(b if self.proves(b <= a) else symbolic.Min(*map(sympy.sympify, (a, b))))

    def max(self, a: Size, b: Size) -> Size:
        if self.proves(a >= b):
            return plain(a)
        return plain(b if self.proves(b >= a) else symbolic.Max(*map(sympy.sympify, (a, b))))


def _no_late_size(most: Size) -> LateSize:
    raise Unsupported("the size of its result depends on tensor values")


def _undecidable(condition: Condition) -> bool:
    raise Unsupported(f"cannot tell whether {condition}", "narrow the dimension's range")
