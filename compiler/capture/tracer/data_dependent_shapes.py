"""A number from a tensor that is used as a size, as in `torch.arange(lengths.max())`.

It becomes a late size where it is first needed as one. If the model then needs that size to equal
another, it is that other from the start, and each call checks so.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch

from ..base.errors import Retrace, throw
from ..base.structure import map_nested
from ..ir.nodes import Region
from ..lowering.late_sizes import size_from
from ..lowering.registry import Op
from ..lowering.scalars import as_array
from ..sizes.arithmetic import Condition, Size, plain
from ..sizes.symbols import MOST_LATE, plain_type
from .memory import Memory

# What some of the sizes equal, by their places among those that the entry's top level makes.
type Plan = dict[int, Size]

# The arguments of ATen's operators that give a result its shape.
_SIZES = {
    *("size", "shape", "sizes", "k", "repeats", "length", "n", "m", "num_classes", "output_size"),
    *("split_sizes", "steps", "pad", "minlength", "window_length"),
}


class ValueSizes:
    """With no `plan` it makes no size. `substitutions` restates the plan's symbols."""

    def __init__(
        self, memory: Memory, plan: Plan | None, substitutions: Mapping[sympy.Symbol, Size]
    ) -> None:
        self._memory, self._plan, self._substitutions = memory, plan, substitutions
        self._places: dict[Size, int] = {}
        self._count = 0
        self._made: dict[Size, tuple[Size, Region]] = {}

    @property
    def is_on(self) -> bool:
        return self._plan is not None

    def applies_to(self, number: Any) -> bool:
        """Whether it is an int that only the running program has."""
        sizes = self._memory.sizes
        is_int = self.is_on and isinstance(number, sympy.Expr) and number.is_integer
        return bool(is_int and sizes.depends_on_values(number) and not sizes.expressible(number))

    def size(self, number: Size, most: Size = MOST_LATE) -> Size:
        """The number as a size. Below 0, the call fails."""
        memory, builder = self._memory, self._memory.builder
        if not self.applies_to(number):
            return number
        known = {old: new for old, (new, region) in self._made.items() if memory.is_open(region)}
        if not self.applies_to(size := plain(sympy.sympify(number).xreplace(known))):
            return size
        count, place = as_array(builder, number, torch.int64), self._count
        is_at_top = builder.current is builder.top
        self._count += is_at_top
        if is_at_top and self._plan and place in self._plan:
            size = plain(sympy.sympify(self._plan[place]).xreplace(self._substitutions))
            words = memory.sizes.in_words(size)
            count.eq(size).check(f"a tensor's value is used as a size, and must be {words}")
        else:
            size = size_from(count, most)
            self._places |= {size: place} if is_at_top else {}
            if most is not MOST_LATE:
                memory.note(sympy.sympify(size <= most))
        self._made[number] = size, builder.current
        return size

    def arguments(
        self, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """The operator's, with sizes in place of such numbers."""
        if not self.is_on:
            return args, kwargs
        sizes = self._memory.sizes
        if op._opname == "arange" and args and all(plain_type(end) is int for end in args):
            return self._counting(list(map(sizes.expression, args))), kwargs

        def sized(item: Any) -> Any:
            if not isinstance(item, torch.SymInt):
                return item
            return sizes.number(self.size(sizes.expression(item)))

        def argument(name: str, item: Any) -> Any:
            return map_nested(sized, item) if name in _SIZES else item

        pairs = zip(op._schema.arguments, args, strict=False)
        return (
            [argument(formal.name, item) for formal, item in pairs],
            {name: argument(name, item) for name, item in kwargs.items()},
        )

    def _counting(self, ends: list[Size]) -> list[Any]:
        """For `arange`, of which only the distance from the start to the end is a size."""
        start, end, *step = ends if len(ends) > 1 else (0, *ends)
        sign = -1 if step and self._memory.builder.proves(step[0] < 0) else 1
        end = start + sign * self.size(plain(sympy.expand(sign * (end - start))))
        return list(map(self._memory.sizes.number, [start, end, *step] if len(ends) > 1 else [end]))

    def learn(self, claim: Condition) -> None:
        """Starts the trace again if what an operator needs fixes one of the sizes."""
        memory = self._memory
        found = [s for s in memory.sizes.late if isinstance(claim, sympy.Eq) and claim.has(s)]
        is_at_top = memory.builder.current is memory.builder.top
        if len(found) != 1 or found[0] not in self._places or not is_at_top:
            return
        gap = sympy.expand(claim.lhs - claim.rhs)
        size = found[0] - gap * gap.coeff(found[0])
        if not size.has(found[0]) and self._plan is not None and memory.sizes.expressible(size):
            self._plan[self._places[found[0]]] = size
            throw(Retrace())
