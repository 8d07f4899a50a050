"""A tensor's value that is used as a size, as in `torch.arange(lengths.max())`.

LibTorch can make a size of it. Where the model then needs that size to equal another, it is that
other from the start, and each call checks so.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import sympy
import torch

from ..base.errors import Retrace, Unsupported, throw
from ..ir.nodes import Value
from ..lowering.array import Array
from ..lowering.registry import aten
from ..sizes.arithmetic import Condition, Size, plain
from .fallback.calls import call_external
from .known_values import computed_int
from .memory import Memory

if TYPE_CHECKING:
    from .dispatch import Tracer

# For the numbers that are sizes, by their places among those that the entry takes from tensors:
# what each equals, or None.
type Plan = dict[int, Size | None]


class ValueSizes:
    """`substitutions` gives the symbols that the plan may name, in terms of the present ones."""

    def __init__(self, plan: Plan, substitutions: Mapping[sympy.Symbol, Size]) -> None:
        self._plan, self._substitutions = plan, substitutions
        self._count = 0
        self._late: dict[Size, int] = {}

    def number(self, tracer: Tracer, value: Value) -> Size:
        """The only element of an integer value."""
        sizes = tracer.sizes
        if tracer.builder.current is not tracer.builder.top:
            return computed_int(tracer.memory, value)
        place, self._count = self._count, self._count + 1
        if place not in self._plan:
            number = computed_int(tracer.memory, value)
            for symbol in getattr(number, "free_symbols", ()):
                sizes.places.setdefault(symbol, place)
            return number
        count = Array.of(tracer.builder, value).reshape((1,)).cast(torch.int64)
        if (equal := self._plan[place]) is None:
            reason = "a tensor's value is used as a size"
            why = Unsupported(reason, "keep the full size and mask it, as with torch.where")
            operands = (tracer.memory.new_tensor(count.value()),)
            made = call_external(
                tracer, aten.repeat_interleave.Tensor, operands, {}, why, is_for_a_size=True
            )
            (symbol,) = tracer.memory.view_of(made).shape
            self._late[symbol] = place
            return symbol
        size = plain(sympy.sympify(equal).xreplace(self._substitutions))
        count.eq(size).check(
            f"a tensor's value is used as a size, and must be {sizes.in_words(size)}"
        )
        return size

    def learn(self, memory: Memory, claim: Condition) -> None:
        """Starts the trace again if what an operator needs fixes one of the sizes."""
        found = [s for s in memory.sizes.late if isinstance(claim, sympy.Eq) and claim.has(s)]
        is_at_top = memory.builder.current is memory.builder.top
        if len(found) != 1 or found[0] not in self._late or not is_at_top:
            return
        gap = sympy.expand(claim.lhs - claim.rhs)
        size = found[0] - gap * gap.coeff(found[0])
        if not size.has(found[0]):
            self._plan[self._late[found[0]]] = size
            throw(Retrace())
