"""A graph file's entries: which variant takes a call, and with which sizes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .external import draws_random_numbers
from .interpreter import Interpreter
from .ir_parser import Module, Node, Region, Symbols, evaluate, parse

SEED_NAME = "ingot.seed"


class GuardFailed(Exception):
    """No variant accepts the inputs."""


@dataclass(eq=False)
class Variant:
    """`described` is its part of the graph file."""

    entry: str
    number: int
    described: dict[str, Any]
    body: Region
    graph: Graph

    @functools.cached_property
    def is_random(self) -> bool:
        """Lazy, because the user's libraries and sources must first register their operators."""
        return any(map(self.graph.is_draw, self.graph.module.inlined(self.body)))

    @functools.cached_property
    def has_levels(self) -> bool:
        """Whether it rounds to whole numbers, as a quantized model does."""
        return any(node.op == "round" for node in self.graph.module.inlined(self.body))

    @functools.cached_property
    def forks(self) -> list[Node]:
        """The branches and loops that tensor values decide."""
        return [node for node in self.graph.module.inlined(self.body) if node.fork]

    @property
    def follows_values(self) -> bool:
        """Whether tensor values decide what runs, or how large it is."""
        return bool(self.forks or self.body.late)

    @property
    def guards(self) -> list[str]:
        return [guard["holds"] for guard in self.described["guards"]]

    def failed_guards(self, symbols: Symbols) -> list[str]:
        def holds(guard: str) -> bool:
            try:
                return bool(evaluate(guard, symbols)[0])
            except ZeroDivisionError:
                return False

        return [guard for guard in self.guards if not holds(guard)]

    def facts(self, symbols: Symbols) -> list[list[int]]:
        """For each input, its value if that is guarded, and else its shape."""
        found = []
        for port, declared in zip(self.described["inputs"], self.body.types, strict=True):
            if "dim" in port:
                found.append([symbols[self.body.symbols[port["dim"]]]])
            else:
                found.append(
                    [port["equals"]] if "equals" in port else evaluate(declared.sizes, symbols)
                )
        return found

    def symbols_for(self, facts: list[list[int]]) -> dict[str, int] | None:
        """The values of its symbols, or None if it does not take such inputs."""
        given = [size for fact in facts for size in fact]
        symbols = {
            name: (given[place] - start) // step for name, place, start, step in self._sources
        }
        ranges = zip(symbols.values(), self.body.ranges, strict=True)
        fits = all(first <= size <= last for size, (first, last) in ranges)
        return (
            symbols
            if fits and self.facts(symbols) == facts and not self.failed_guards(symbols)
            else None
        )

    @functools.cached_property
    def _sources(self) -> list[tuple[str, int, int, int]]:
        """For each symbol, which of the facts' numbers is `start + step * symbol`."""

        def numbers(others: int, name: str, size: int) -> list[int]:
            symbols = dict.fromkeys(self.body.symbols, others) | {name: size}
            return [number for fact in self.facts(symbols) for number in fact]

        def source(name: str) -> tuple[str, int, int, int]:
            samples = (numbers(1, name, 1), numbers(1, name, 2), numbers(77, name, 1001))
            for place, (one, two, far) in enumerate(zip(*samples, strict=True)):
                if two != one and far == one + 1000 * (two - one):
                    return name, place, 2 * one - two, two - one
            raise AssertionError(f"no input gives the size {name}")

        return [source(name) for name in self.body.symbols]

    def bind(self, inputs: Sequence[Tensor]) -> dict[str, int] | None:
        types = [(declared.dtype, len(declared.axes)) for declared in self.body.types]
        if [(tensor.dtype, tensor.dim()) for tensor in inputs] != types:
            return None
        ports = zip(self.described["inputs"], inputs, strict=True)
        return self.symbols_for(
            [[int(x)] if port.keys() & {"dim", "equals"} else list(x.shape) for port, x in ports]
        )


class Graph:
    """`file` is the parsed JSON."""

    def __init__(self, file: dict[str, Any]) -> None:
        self.file = file
        self.module: Module = parse(file["ir"])
        self.entries = {
            entry["name"]: [
                self._variant(entry["name"], *pair) for pair in enumerate(entry["variants"])
            ]
            for entry in file["entries"]
        }

    def _variant(self, entry: str, number: int, described: dict[str, Any]) -> Variant:
        body = self.module.functions[described["function"]]
        return Variant(entry, number, described, body, self)

    def is_draw(self, node: Node) -> bool:
        """Whether random numbers start at this node."""
        if node.op == "state":
            return SEED_NAME in self.file["states"][int(node.sizes)]["names"]
        return node.op == "external" and draws_random_numbers(node)

    def choose(
        self, entry: str, inputs: Sequence[Tensor], arguments: Any = None
    ) -> tuple[Variant, list[int]]:
        """The first variant that takes the inputs and has these `arguments`, and its sizes."""
        for variant in self.entries[entry]:
            is_alike = arguments in (None, variant.described["structure"]["arguments"])
            if is_alike and (symbols := variant.bind(inputs)) is not None:
                return variant, list(symbols.values())
        raise GuardFailed(f"no variant of {entry} takes {[list(x.shape) for x in inputs]}")

    def interpreter[T: Interpreter](
        self, kind: type[T], tensors: Mapping[str, Tensor], *options: Any
    ) -> T:
        """`tensors` maps `weight.0`, `state.0` and so on to their values."""
        weights, states = (
            [tensors[f"{group}.{number}"].detach() for number in range(len(self.file[f"{group}s"]))]
            for group in ("weight", "state")
        )
        return kind(self.module, weights, states, *options)
