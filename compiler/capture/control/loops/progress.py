"""A count that grows as a loop turns: a Python counter, or the length of a list."""

from collections.abc import Callable

import sympy

from ...ir.builder import Builder
from ...sizes.arithmetic import Condition, Size, floor_div, plain
from .plans import Mismatch


class Progress:
    """A guess at the total after any number of turns. Each path through the body must prove it."""

    def __init__(self, builder: Builder, index: sympy.Symbol, step: Size) -> None:
        self.builder = builder
        self.index = index
        self.step = step
        # In the turns where the condition holds, the count grows by the size instead.
        self._exception: tuple[Condition, Size] | None = None
        self._tried: set[Condition] = set()

    def after(self, turns: Size) -> Size:
        if self._exception is None:
            return plain(self.step * turns)
        condition, step = self._exception
        counter = _occurrences(self.builder, condition, self.index)
        assert counter is not None
        return plain(self.step * turns + (step - self.step) * counter(turns))

    def confirms(self, step: Size, conditions: tuple[Condition, ...], what: str) -> bool:
        """Whether a turn under these conditions fits the guess. If not, the guess is changed."""
        expected = self.after(self.index + 1) - self.after(self.index)
        if self.builder.proves(sympy.Eq(sympy.expand(expected - step), 0)):
            return True
        if not sympy.sympify(step).has(self.index):
            for condition in reversed(conditions):
                if condition not in self._tried and _occurrences(
                    self.builder, condition, self.index
                ):
                    self._tried.add(condition)
                    self._exception = condition, step
                    return False
        raise Mismatch(
            f"{what} changes by no fixed step from turn to turn",
            "compute it from the loop's index, or keep it in a tensor",
        )


def _occurrences(
    builder: Builder, condition: Condition, index: sympy.Symbol
) -> Callable[[Size], Size] | None:
    """A formula for how many of the first turns meet the condition, for the usual conditions."""
    if not condition.is_Relational:
        return None
    if condition.rel_op in ("!=", ">", ">="):
        opposite = _occurrences(builder, sympy.Not(condition), index)
        return opposite and (lambda turns: turns - opposite(turns))
    gap = sympy.expand(condition.lhs - condition.rhs)
    slope = gap.coeff(index)
    if slope in (1, -1) and not (root := index - gap * slope).has(index):

        def below(limit: Size, turns: Size) -> Size:
            return builder.min(builder.max(plain(limit), 0), turns)

        if condition.rel_op == "==":
            return lambda turns: below(root + 1, turns) - below(root, turns)
        limit = root + int((condition.rel_op == "<=") == (slope == 1))
        return lambda turns: below(limit, turns) if slope == 1 else turns - below(limit, turns)
    for term in gap.atoms(sympy.Function):
        if condition.rel_op == "==" and "Mod" in type(term).__name__ and gap.coeff(term) in (1, -1):
            top, period = term.args
            shift = top - index - (term - gap * gap.coeff(term))
            if period.is_Integer and period > 0 and not shift.has(index):
                return lambda turns: (
                    floor_div(turns - 1 + shift, period) - floor_div(shift - 1, period)
                )
    return None
