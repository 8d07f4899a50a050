"""A count that grows as a loop runs: a Python counter, or the length of a list."""

from collections.abc import Callable

import sympy

from ...ir.builder import Builder
from ...sizes.arithmetic import Condition, Size, floor_div, plain
from .plans import Mismatch


class Progress:
    """A guess at the total after any number of iterations. Each path of the body must prove it."""

    def __init__(self, builder: Builder, index: sympy.Symbol, step: Size) -> None:
        self.builder = builder
        self.index = index
        self.step = step
        # In the iterations where the condition holds, the count grows by the size instead.
        self._exception: tuple[Condition, Size] | None = None
        self._tried: set[Condition] = set()

    def after(self, iterations: Size) -> Size:
        if self._exception is None:
            return plain(self.step * iterations)
        condition, step = self._exception
        counter = _occurrences(self.builder, condition, self.index)
        assert counter is not None
        return plain(self.step * iterations + (step - self.step) * counter(iterations))

    def confirms(self, step: Size, conditions: tuple[Condition, ...], what: str) -> bool:
        """Whether an iteration under these conditions fits the guess, which changes if not."""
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
            f"{what} changes by no fixed step from iteration to iteration",
            "compute it from the loop's index, or keep it in a tensor",
            is_of_sizes=True,
        )


def _occurrences(
    builder: Builder, condition: Condition, index: sympy.Symbol
) -> Callable[[Size], Size] | None:
    """A formula for how many of the first iterations meet the condition, if it is a usual one."""
    if not condition.is_Relational:
        return None
    if condition.rel_op in ("!=", ">", ">="):
        opposite = _occurrences(builder, sympy.Not(condition), index)
        return opposite and (lambda iterations: iterations - opposite(iterations))
    gap = sympy.expand(condition.lhs - condition.rhs)
    slope = gap.coeff(index)
    if slope in (1, -1) and not (root := index - gap * slope).has(index):

        def below(limit: Size, iterations: Size) -> Size:
            return builder.min(builder.max(plain(limit), 0), iterations)

        if condition.rel_op == "==":
            return lambda iterations: below(root + 1, iterations) - below(root, iterations)
        limit = root + int((condition.rel_op == "<=") == (slope == 1))
        return lambda iterations: (
            below(limit, iterations) if slope == 1 else iterations - below(limit, iterations)
        )
    for term in gap.atoms(sympy.Function):
        if condition.rel_op == "==" and "Mod" in type(term).__name__ and gap.coeff(term) in (1, -1):
            top, period = term.args
            shift = top - index - (term - gap * gap.coeff(term))
            if period.is_Integer and period > 0 and not shift.has(index):
                return lambda iterations: (
                    floor_div(iterations - 1 + shift, period) - floor_div(shift - 1, period)
                )
    return None
