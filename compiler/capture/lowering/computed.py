"""Python ints whose values only the running program has, as from `item()`.

They are symbols like sizes, but the IR's sizes cannot name them. So a node that has one among its
sizes is restated with values, where that can be done.
"""

import functools
from collections.abc import Callable, Sequence

import sympy
import torch

from ..ir.builder import Builder
from ..ir.nodes import Node, Region, Type, Value
from ..sizes.arithmetic import Size
from .array import Array
from .overflow import check_fits

_FOLDS = {"Add": "add", "Mul": "mul", "Min": "min", "Max": "max", "And": "and", "Or": "or"}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "lt", ">=": "le"}


class ComputingBuilder(Builder):
    """`refuse_size` is called with a size that can be neither printed nor restated."""

    def __init__(self, refuse_size: Callable[[Size], None]) -> None:
        super().__init__()
        self.refuse_size = refuse_size
        # For each such symbol, what emits its value.
        self.integers: dict[sympy.Symbol, Callable[[], Array]] = {}

    def is_computed(self, size: Size) -> bool:
        if not self.integers or not isinstance(size, sympy.Basic):
            return False
        return not size.free_symbols.isdisjoint(self.integers)

    def emit_node(
        self,
        op: str,
        operands: Sequence[Value],
        types: Sequence[Type],
        sizes: Sequence[Size] = (),
        text: str | None = None,
        regions: Sequence[Region] = (),
    ) -> Node:
        if op in ("size", "if") and sizes:
            check_fits(self, sizes[0])
        if not self.integers:
            return super().emit_node(op, operands, types, sizes, text, regions)
        shapes = [size for each in types for size in each.shape]
        found = [size for size in (*shapes, *sizes) if self.is_computed(size)]
        if not found:
            return super().emit_node(op, operands, types, sizes, text, regions)
        if op == "if":
            return super().emit_node(op, [self._array(sizes[0]).value()], types, (), None, regions)
        if op not in ("size", "slice", "update") or any(map(self.is_computed, shapes)):
            self.refuse_size(found[0])
        if op == "size":
            result = self._array(sizes[0]).cast(torch.int64)
        else:
            x, *part = (Array.of(self, operand) for operand in operands)
            axis, (start, step) = int(sizes[0]), sizes[1:]
            count = (part[0].shape if part else types[0].shape)[axis]
            places = Array.iota(self, count) * self._array(step) + self._array(start)
            result = (
                x.scatter(axis, places.along(axis, x.rank), part[0])
                if part
                else x.take(axis, places)
            )
        return Node(op, results=(result.value(),))

    def _array(self, size: Size) -> Array:
        is_condition = isinstance(size, sympy.Basic) and not isinstance(size, sympy.Expr)
        if isinstance(size, int) or not self.is_computed(size):
            return Array.full(self, size, torch.bool if is_condition else torch.int64)
        if size in self.integers:
            return self.integers[size]()
        kind, parts = type(size).__name__, [self._array(part) for part in size.args]
        if kind in _FOLDS:
            return functools.reduce(lambda a, b: a.apply(_FOLDS[kind], b), parts)
        tests_a_bit = size.is_Relational and size.rel_op in ("==", "!=") and size.rhs in (0, 1)
        if tests_a_bit and (flag := parts[0].uncast_flags()) is not None:
            return flag if (size.rel_op == "==") == (size.rhs == 1) else ~flag
        if size.is_Relational:
            a, b = parts[::-1] if ">" in size.rel_op else parts
            return a.apply(_COMPARISONS[size.rel_op], b)
        if kind in ("Not", "Indicator", "Abs"):
            return ~parts[0] if kind == "Not" else abs(parts[0].cast(torch.int64))
        if kind in ("Pow", "PowByNatural") and size.args[1].is_nonnegative:
            return parts[0].apply("pow", parts[1])
        if kind not in ("FloorDiv", "CleanDiv", "Mod", "PythonMod"):
            self.refuse_size(size)
        a, b = parts
        self.require(sympy.Ne(size.args[1], 0), "integer division by zero")
        remainder = (a.apply("fmod", b) + b).apply("fmod", b)
        return remainder if "Mod" in kind else (a - remainder) / b
