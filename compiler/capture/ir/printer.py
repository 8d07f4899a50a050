"""Writes the IR as the text of docs/ir.md."""

from __future__ import annotations

import json
from collections.abc import Sequence

import sympy

from ..sizes.printing import size_text
from .analysis import walk
from .nodes import DTYPE_NAMES, Function, Module, Region, Type, Value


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
        for symbol, first, last in (late for node in walk(function.body) for late in node.late):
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
