"""Reads the IR text of docs/ir.md, sharing no code with its printer."""

from __future__ import annotations

import functools
import json
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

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
    """`late` has the symbols that results of `external` nodes give."""

    symbols: list[str]
    ranges: list[tuple[int, int]]
    late: list[str]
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


def _region(header: str, lines: Iterator[str]) -> Region:
    declared, parameters = _matched(_HEADER, header).groups("")
    given, _, late = declared.partition("late ")
    ranges = [(int(a), int(b)) for a, b in re.findall(r"in (-?\d+)\.\.(-?\d+)", given)]
    symbols, late_symbols = (re.findall(r"s\d+", text) for text in (given, late))
    region = Region(symbols, ranges, late_symbols, _values(parameters), _types(parameters))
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
            module.functions.append(_region(line, lines))
            closer = next(lines)
            assert closer == "}", f"cannot parse: {closer}"
        else:
            {"weight": module.weights, "state": module.states}[line.split()[0]].extend(_types(line))
    return module
