"""Reads the IR text of docs/ir.md, sharing no code with its printer."""

import json
import operator
import re
from dataclasses import dataclass, field

import torch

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
_SIZE_FUNCTIONS = {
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


def evaluate(sizes, symbols):
    """The values of comma-separated size expressions."""
    return [int(size) for size in eval(f"[{sizes}]", _SIZE_FUNCTIONS, symbols)]


@dataclass
class Type:
    dtype: torch.dtype
    sizes: str

    def literal_ones(self):
        flat = self.sizes
        while "(" in flat:
            flat = re.sub(r"\([^()]*\)", "", flat)
        return [size.strip() == "1" for size in flat.split(",") if size]


@dataclass
class Region:
    symbols: list
    ranges: list
    parameters: list
    types: list
    nodes: list = field(default_factory=list)
    results: list = field(default_factory=list)


@dataclass
class Node:
    line: str
    op: str
    sizes: str
    operands: list
    text: str | None
    results: list
    types: list
    regions: list = field(default_factory=list)


@dataclass
class Module:
    weights: list = field(default_factory=list)
    states: list = field(default_factory=list)
    functions: list = field(default_factory=list)


def _types(text):
    return [Type(DTYPES[name], sizes) for name, sizes in re.findall(r"(\w+)\[([^\]]*)\]", text)]


def _values(text):
    return re.findall(r"%\d+", text or "")


def _region(header, lines):
    symbols, parameters = _HEADER.fullmatch(header).groups("")
    ranges = [(int(a), int(b)) for a, b in re.findall(r"in (-?\d+)\.\.(-?\d+)", symbols)]
    region = Region(re.findall(r"s\d+", symbols), ranges, _values(parameters), _types(parameters))
    while not (line := next(lines)).startswith("return("):
        parts = _NODE.fullmatch(line)
        assert parts, f"cannot parse: {line}"
        node = Node(
            line,
            parts["op"],
            parts["sizes"] or "",
            _values(parts["operands"]),
            parts["text"] and json.loads(parts["text"]),
            _values(parts["results"]),
            _types(parts["types"] or ""),
        )
        opens = parts["opens"]
        while opens:
            node.regions.append(_region(next(lines), lines))
            opens = next(lines) == "} {"
        region.nodes.append(node)
    region.results = _values(line)
    return region


def parse(text):
    stripped = (line.strip() for line in text.splitlines())
    lines = (line for line in stripped if line and not line.startswith("#"))
    module = Module()
    for line in lines:
        if line.startswith("func"):
            module.functions.append(_region(line, lines))
            assert next(lines) == "}"
        else:
            {"weight": module.weights, "state": module.states}[line.split()[0]].extend(_types(line))
    return module
