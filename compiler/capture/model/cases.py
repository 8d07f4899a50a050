"""An entry over a part of its declared sizes. Each case becomes one variant of the program."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import sympy

from ..base.structure import leaves, rebuilt
from ..sizes.arithmetic import Condition, Size, plain
from ..sizes.domain import Domain, Point, evaluate
from ..sizes.printing import size_words
from ..sizes.symbols import size_symbol
from .entries import Entry, Range, ScalarSpec, TensorSpec, dimension, with_dimensions
from .signatures import signature_text


@dataclass(frozen=True)
class Case:
    """`sizes` gives each of the entry's dimensions in terms of the domain's symbols."""

    name: str
    arguments: dict[str, Any]
    domain: Domain
    names: dict[sympy.Symbol, str]
    sizes: dict[sympy.Symbol, sympy.Expr]

    @staticmethod
    def whole(entry: Entry, dims: dict[str, Range]) -> list[Case]:
        """One case, or one for each choice of the entry's bool arguments."""
        arguments, ranges = with_dimensions(entry, dims)
        used = list(ranges)
        sizes = {dim: size_symbol(i, ranges[dim][0]) for i, dim in enumerate(used)}
        domain = Domain({sizes[dim]: ranges[dim] for dim in used})
        names = {sizes[dim]: dim.name for dim in used}
        cases = [Case(entry.name, arguments, domain, names, dict(sizes))]
        for spec in leaves(arguments):
            if isinstance(spec, ScalarSpec) and spec.type is bool and spec.dim is not None:
                cases = [c.narrowed(sympy.Eq(sizes[spec.dim], on)) for c in cases for on in (0, 1)]
        return [case.simplified() for case in cases]

    def size(self, size: Size) -> Size:
        return size if isinstance(size, int) else plain(size.xreplace(self.sizes))

    def narrowed(self, condition: Condition) -> Case:
        return replace(self, domain=self.domain.assuming(condition))

    def simplified(self) -> Case:
        """Drops the symbols that follow from the others."""
        scalars = {self.size(s.dim) for s in leaves(self.arguments) if getattr(s, "dim", None)}
        found = self.domain.substitutions()
        found = {s: size for s, size in found.items() if size.is_Number or s not in scalars}
        if not found:
            return self
        domain = Domain({s: ends for s, ends in self.domain.limits.items() if s not in found})
        facts = [fact.xreplace(found) for fact in self.domain.facts]
        for symbol, size in found.items():
            facts += [size >= self.domain.limits[symbol][0], size <= self.domain.limits[symbol][1]]
        for fact in facts:
            domain = domain.assuming(fact)
        sizes = {dim: sympy.sympify(size).xreplace(found) for dim, size in self.sizes.items()}
        return replace(self, domain=domain, sizes=sizes).simplified()

    def in_words(self, size: Size) -> str:
        names = {symbol: dimension(name) for symbol, name in self.names.items()}
        return size_words(size if isinstance(size, int) else size.xreplace(names))

    def described(self) -> str:
        """The sizes that this case covers, as in `T = 9..64, T % 2 == 1`."""
        parts = []
        for dim, size in self.sizes.items():
            if isinstance(size, sympy.Symbol) and self.names.get(size) == dim.name:
                parts.append("{} = {}..{}".format(dim.name, *self.domain.limits[size]))
            else:
                parts.append(f"{dim.name} = {self.in_words(size)}")
        return ", ".join([*parts, *map(self.in_words, self.domain.facts)])

    def point_in_words(self, point: Point) -> str:
        return ", ".join(f"{dim.name} = {self.at(dim, point)}" for dim in self.sizes)

    def signature(self) -> str:
        def narrowed(path: tuple[Any, ...], spec: Any) -> Any:
            if isinstance(spec, ScalarSpec) and isinstance(spec.dim, sympy.Dummy):
                return replace(spec, dim=None)
            return spec

        return signature_text(self.name, rebuilt(self.arguments, narrowed, ()))

    def at(self, size: Size, point: Point) -> int:
        return int(evaluate(self.size(size), point))

    def input_bytes(self, point: Point) -> int:
        tensors = [spec for spec in leaves(self.arguments) if isinstance(spec, TensorSpec)]
        return sum(
            s.dtype.itemsize * math.prod(self.at(n, point) for n in s.shape) for s in tensors
        )

    def point_near(self, size: int, apart: Point | None = None) -> Point | None:
        """The member nearest to `apart`, or else to this size, whose ints keep to their `in`."""
        aims = dict.fromkeys(self.domain.limits, size) | (apart or {})
        for spec in leaves(self.arguments):
            if isinstance(spec, ScalarSpec) and spec.values and spec.dim is not None:
                symbol = self.size(spec.dim)
                if isinstance(symbol, sympy.Symbol):
                    aim = aims.get(symbol, size)
                    aims[symbol] = int(min(max(aim, spec.values[0]), spec.values[1]))
        return self.domain.nearest(aims)
