"""The IR of docs/ir.md as Python objects, with its builder and its printer."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import sympy
import torch
from torch.utils._sympy import functions as symbolic

from .ir_sizes import Condition as Condition
from .ir_sizes import Ranges, plain
from .ir_sizes import Size as Size
from .ir_sizes import Unsupported as Unsupported
from .ir_sizes import size_text as size_text

DTYPE_NAMES = {
    torch.float32: "f32",
    torch.float64: "f64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.bool: "bool",
}
# Capture's own. The text has a last axis of two floats in their place.
COMPLEX_TYPES = (torch.complex64, torch.complex128)
MAX_RANK = 16

type Shape = tuple[Size, ...]
# A symbol that depends on tensor values, and its inclusive range.
type LateSize = tuple[sympy.Symbol, int, int]


@dataclass(frozen=True, init=False)
class Type:
    dtype: torch.dtype
    shape: Shape

    def __init__(self, dtype: torch.dtype, shape: Sequence[Size]) -> None:
        if dtype not in DTYPE_NAMES and dtype not in COMPLEX_TYPES:
            raise Unsupported(
                f"tensors of {dtype} are not supported",
                f"use one of {' '.join(DTYPE_NAMES.values())}",
            )
        if len(shape) > MAX_RANK:
            raise Unsupported(f"a tensor needs more than {MAX_RANK} axes", "merge some of them")
        object.__setattr__(self, "dtype", dtype)
        object.__setattr__(self, "shape", tuple(map(plain, shape)))


@dataclass(eq=False, slots=True)
class Value:
    """A node's result, or a region's parameter if `node` is None."""

    type: Type
    node: Node | None = field(default=None, repr=False)

    @property
    def dtype(self) -> torch.dtype:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.type.shape)


@dataclass(eq=False, slots=True)
class Node:
    op: str
    operands: tuple[Value, ...] = ()
    sizes: tuple[Size, ...] = ()
    text: str | None = None
    regions: tuple[Region, ...] = ()
    results: tuple[Value, ...] = ()
    # The builder's `origin` when the node was made. It is never printed.
    origin: object = None
    # The symbols that its results' sizes define, and why it needs LibTorch.
    late: tuple[LateSize, ...] = ()
    use: object = None


@dataclass(eq=False)
class Region:
    parameters: list[Value] = field(default_factory=list)
    symbols: list[sympy.Symbol] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class Function:
    """`ranges` holds the inclusive range of each of the body's symbols."""

    body: Region
    ranges: list[tuple[int, int]] = field(default_factory=list)


@dataclass(eq=False)
class Module:
    weights: list[Type] = field(default_factory=list)
    states: list[Type] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)


class Builder:
    """Appends nodes to `current`, and answers questions about sizes.

    Whoever traces sets two hooks. `decide` settles a condition, by proof or by adding a guard.
    `knows` says whether guards and branches taken so far prove one, and adds nothing.
    """

    def __init__(self, region: Region | None = None) -> None:
        self.current = region or Region()
        self.ranges = Ranges()
        # The `f64[]` values of float symbols, which stand for numbers given at run time.
        self.scalars: dict[sympy.Symbol, Value] = {}
        self.origin: object = None
        self.decide: Callable[[Condition], bool] = _undecidable
        self.knows: Callable[[Condition], bool] = lambda condition: False
        # For lowering/gradients.py.
        self.is_differentiated = False
        self.varying: dict[Value, bool] = {}
        # Advances the program's random state and returns it, if the program may have one.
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
        return plain(b if self.proves(b <= a) else symbolic.Min(a, b))

    def max(self, a: Size, b: Size) -> Size:
        if self.proves(a >= b):
            return plain(a)
        return plain(b if self.proves(b >= a) else symbolic.Max(a, b))


def _undecidable(condition: Condition) -> bool:
    raise Unsupported(f"cannot tell whether {condition}", "narrow the dimension's range")


def type_text(of: Type, names: dict[sympy.Symbol, str]) -> str:
    if of.dtype.is_complex:
        of = Type(of.dtype.to_real(), (*of.shape, 2))
    return f"{DTYPE_NAMES[of.dtype]}[{', '.join(size_text(size, names) for size in of.shape)}]"


def module_text(module: Module) -> str:
    declarations = [f"weight {type_text(weight, {})}\n" for weight in module.weights]
    declarations += [f"state {type_text(state, {})}\n" for state in module.states]
    sections = ["".join(declarations), *map(function_text, module.functions)]
    return "\n".join(section for section in sections if section)


def function_text(function: Function) -> str:
    """Equal for two functions that differ only in their symbols' names."""
    return _Printer().function(function)


class _Printer:
    def __init__(self) -> None:
        self.values: dict[Value, str] = {}
        self.symbols: dict[sympy.Symbol, str] = {}
        self.types: dict[Type, str] = {}
        self.value_count = 0
        self.symbol_count = 0
        self.lines: list[str] = []

    def function(self, function: Function) -> str:
        names = self.bind(function.body.symbols)
        pairs = zip(names, function.ranges, strict=True)
        symbols = [f"{name} in {first}..{last}" for name, (first, last) in pairs]
        for symbol, first, last in (late for node in function.body.nodes for late in node.late):
            symbols.append(f"late {self.bind([symbol])[0]} in {first}..{last}")
        self.lines.append(f"func{_angled(symbols)}({self.parameters(function.body)}) {{")
        self.nodes(function.body, "  ")
        return "\n".join([*self.lines, "}\n"])

    def bind(self, symbols: Sequence[sympy.Symbol]) -> list[str]:
        for symbol in symbols:
            if symbol in self.symbols:
                self.types.clear()
            self.symbols[symbol] = f"s{self.symbol_count}"
            self.symbol_count += 1
        return [self.symbols[symbol] for symbol in symbols]

    def define(self, value: Value) -> str:
        self.values[value] = f"%{self.value_count}"
        self.value_count += 1
        return self.values[value]

    def type(self, value: Value) -> str:
        if value.type not in self.types:
            self.types[value.type] = type_text(value.type, self.symbols)
        return self.types[value.type]

    def parameters(self, region: Region) -> str:
        return ", ".join(f"{self.define(p)}: {self.type(p)}" for p in region.parameters)

    def uses(self, values: Sequence[Value]) -> str:
        return ", ".join(self.values[value] for value in values)

    def nodes(self, region: Region, indent: str) -> None:
        for node in region.nodes:
            sizes = _angled([size_text(size, self.symbols) for size in node.sizes])
            if node.op == "permute" and node.results[0].dtype.is_complex:
                sizes = _angled([*map(str, node.sizes), str(len(node.sizes))])
            line = f"{node.op}{sizes}({self.uses(node.operands)})"
            if node.text is not None:
                line += f" {json.dumps(node.text)}"
            if node.results:
                types = ", ".join(map(self.type, node.results))
                line = f"{', '.join(map(self.define, node.results))} = {line} : {types}"
            self.lines.append(indent + line)
            for inner in node.regions:
                self.lines[-1] += " {"
                symbols = _angled(self.bind(inner.symbols))
                self.lines.append(f"{indent}  body{symbols}({self.parameters(inner)})")
                self.nodes(inner, indent + "  ")
                self.lines.append(indent + "}")
        self.lines.append(f"{indent}return({self.uses(region.results)})")


def _angled(items: Sequence[str]) -> str:
    return f"<{', '.join(items)}>" if items else ""
