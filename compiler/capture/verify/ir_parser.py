"""Reads the IR text of docs/ir.md, sharing no code with its printer."""

from __future__ import annotations

import functools
import json
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple

import torch

type Symbols = Mapping[str, int]

DTYPES = {
    "f32": torch.float32,
    "f64": torch.float64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i64": torch.int64,
    "i32": torch.int32,
    "i16": torch.int16,
    "i8": torch.int8,
    "u8": torch.uint8,
    "bool": torch.bool,
}
_SIZE_FUNCTIONS: dict[str, Any] = {
    "__builtins__": {},
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
}
_NODE = re.compile(
    r"(?:(?P<results>%[%\d, ]+) = )?(?P<op>\w+)(?:<(?P<sizes>[^>]*)>)?\((?P<operands>[%\d, ]*)\)"
    r'(?: (?P<text>"(?:[^"\\]|\\.)*"))?(?: : (?P<types>[^{]+?))?(?P<opens> \{)?'
)
_BINDERS = ("external", "extent", "if", "while", "loop")
_HEADER = re.compile(r"(?:func|body)(?:<([^>]*)>)?\((.*)\)(?: \{)?")


@functools.cache
def _compiled(sizes: str) -> CodeType:
    return compile(f"[{sizes}]", "<sizes>", "eval")


def evaluate(sizes: str, symbols: Symbols) -> list[int]:
    """The values of comma-separated size expressions, which are Python's too."""
    return [int(size) for size in eval(_compiled(sizes), _SIZE_FUNCTIONS, symbols)]


@dataclass(frozen=True)
class Type:
    dtype: torch.dtype
    sizes: str

    @functools.cached_property
    def axes(self) -> list[str]:
        """Each size, with whatever is in parentheses left out."""
        flat = self.sizes
        while "(" in flat:
            flat = re.sub(r"\([^()]*\)", "_", flat)
        return [size.strip() for size in flat.split(",") if size]


@dataclass
class Region:
    """`late` has the range of each symbol that one of a function's nodes binds."""

    symbols: list[str]
    ranges: list[tuple[int, int]]
    late: dict[str, tuple[int, int]]
    parameters: list[str]
    types: list[Type]
    nodes: list[Node] = field(default_factory=list)
    results: list[str] = field(default_factory=list)

    def walk(self) -> Iterator[Node]:
        """Its nodes and those inside them, in the order of the text."""
        for node in self.nodes:
            yield node
            for region in node.regions:
                yield from region.walk()


class Binding(NamedTuple):
    """A late symbol, and the first result and axis whose size it is."""

    symbol: str
    result: int
    axis: int


@dataclass(eq=False)
class Node:
    line: str
    op: str
    sizes: str
    operands: list[str]
    text: str
    results: list[str]
    types: list[Type]
    regions: list[Region] = field(default_factory=list)
    # The values of its region that nothing uses after it.
    last_uses: list[str] = field(default_factory=list)
    binds: list[Binding] = field(default_factory=list)
    # Only for a `while`, and an `if` that tensor values decide: its function's number, and its
    # position in that function's `walk`.
    fork: tuple[int, int] | None = None


@dataclass
class Module:
    weights: list[Type] = field(default_factory=list)
    states: list[Type] = field(default_factory=list)
    functions: list[Region] = field(default_factory=list)

    def callee(self, call: Node) -> Region:
        return self.functions[int(call.sizes.partition(",")[0])]

    def inlined(self, function: Region) -> Iterator[Node]:
        """As `walk`, with each call's nodes in its place."""
        for node in function.walk():
            yield from self.inlined(self.callee(node)) if node.op == "call" else [node]


@functools.cache
def _types(text: str) -> list[Type]:
    return [Type(DTYPES[name], sizes) for name, sizes in re.findall(r"(\w+)\[([^\]]*)\]", text)]


def _values(text: str) -> list[str]:
    return re.findall(r"%\d+", text)


def _matched(pattern: re.Pattern[str], line: str) -> re.Match[str]:
    parts = pattern.fullmatch(line)
    assert parts, f"cannot parse: {line}"
    return parts


def _note_last_uses(region: Region) -> None:
    waiting = {name for node in region.nodes for name in node.results} - set(region.results)
    for node in reversed(region.nodes):
        used = set(node.operands)
        for inner in node.regions:
            used.update(inner.results)
            for each in inner.walk():
                used.update(each.operands, *(deeper.results for deeper in each.regions))
        node.last_uses = list(used & waiting)
        waiting -= used


def symbols_in(sizes: str) -> set[str]:
    return set(re.findall(r"\bs\d+", sizes))


def _note_bindings(region: Region, around: set[str], unbound: list[str]) -> None:
    """Also asserts that every symbol is used only in its scope. `unbound` is in declared order."""
    scope = around | set(region.symbols)

    def assert_in_scope(where: str, *sizes: str) -> None:
        strays = symbols_in(",".join(sizes)) - scope
        assert not strays, f"{sorted(strays)} out of scope in `{where}`"

    assert_in_scope("a region's parameters", *(declared.sizes for declared in region.types))
    for node in region.nodes:
        assert_in_scope(node.line, node.sizes)
        for result, declared in enumerate(node.types if node.op in _BINDERS else []):
            for axis, size in enumerate(declared.axes):
                if size in unbound and all(size != other.symbol for other in node.binds):
                    node.binds.append(Binding(size, result, axis))
        own = {binding.symbol for binding in node.binds}
        assert own == set(unbound[: len(own)]), f"`{node.line}` binds before {unbound[0]} is bound"
        del unbound[: len(own)]
        for inner in node.regions:
            _note_bindings(inner, scope if node.op == "if" else scope | own, unbound)
        scope |= own
        assert_in_scope(node.line, *(declared.sizes for declared in node.types))


def _note_forks(number: int, function: Region) -> None:
    for position, node in enumerate(function.walk()):
        if node.op in ("if", "while") and (
            node.operands or not symbols_in(node.sizes).isdisjoint(function.late)
        ):
            node.fork = number, position


def _ranges(declared: str) -> dict[str, tuple[int, int]]:
    found = re.findall(r"(s\d+) in (-?\d+)\.\.(-?\d+)", declared)
    return {name: (int(first), int(last)) for name, first, last in found}


def _region(header: str, lines: Iterator[str]) -> Region:
    declared, parameters = _matched(_HEADER, header).groups("")
    given, _, late = declared.partition("late ")
    symbols, ranges = re.findall(r"s\d+", given), list(_ranges(given).values())
    region = Region(symbols, ranges, _ranges(late), _values(parameters), _types(parameters))
    while not (line := next(lines)).startswith("return("):
        parts = _matched(_NODE, line).groupdict("")
        node = Node(
            line,
            parts["op"],
            parts["sizes"],
            _values(parts["operands"]),
            json.loads(parts["text"] or '""'),
            _values(parts["results"]),
            _types(parts["types"]),
        )
        opens = bool(parts["opens"])
        while opens:
            node.regions.append(_region(next(lines), lines))
            opens = next(lines) == "} {"
        region.nodes.append(node)
    region.results = _values(line)
    _note_last_uses(region)
    return region


def parse(text: str) -> Module:
    stripped = (line.strip() for line in text.splitlines())
    lines = (line for line in stripped if line and not line.startswith("#"))
    module = Module()
    for line in lines:
        if line.startswith("func"):
            module.functions.append(function := _region(line, lines))
            _note_forks(len(module.functions) - 1, function)
            if unbound := list(function.late):
                _note_bindings(function, set(), unbound)
                assert not unbound, f"nothing binds {unbound}"
            closer = next(lines)
            assert closer == "}", f"cannot parse: {closer}"
        else:
            {"weight": module.weights, "state": module.states}[line.split()[0]].extend(_types(line))
    return module
