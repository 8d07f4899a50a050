"""Looks for calls that run more sides of the branches on values, with the interpreter alone."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..base.forking import Crashed, forked
from ..model.inputs import Values
from . import variations
from .branches import Branches, sides_of
from .calls import BUDGET, CHEAP, Call, EntryForm, interleaved
from .comparison import GRAPH_ERRORS
from .costs import Cost
from .execution_path import Side
from .interpreter import Endless, Interpreter
from .outcomes import Interpreted, Refused
from .verdict import Checker

# For the whole search; for the sides of lines that are done; and for one call beyond its estimate.
_BUDGET = Cost(BUDGET.largest_bytes, BUDGET.multiplications, 100_000)
_BUDGET_WHEN_DONE = Cost(BUDGET.largest_bytes, 2e9, 6_000)
_BUDGET_OF_CALL = Cost(CHEAP.largest_bytes, 2e9, 10_000)
# Making a call's arguments takes as long as this many nodes.
_OVERHEAD = Cost(nodes=10)
# Eager may reject what was found, and then the search goes on.
_ROUNDS = 4
_MOST_EXAMPLES = 3
# A branch on the state may wait for many calls.
_CALLS_IN_A_ROW = 40


@dataclass(frozen=True)
class _Trial:
    """A call that is made `count` times, from the first state."""

    call: Call
    count: int = 1


def check_sides(
    checker: Checker, forms: Sequence[EntryForm], made: Sequence[Call], branches: Branches
) -> None:
    """Compares further calls, each of which runs a side that those `made` have not."""
    starts = interleaved([_starts(form, made) for form in forms])
    search = _Search(checker, branches, list(_trials(starts, bool(checker.graph.module.states))))
    for _ in range(_ROUNDS):
        if not search.has_work(checker.verdict.sides) or checker.has_hung:
            return
        try:
            found, search.tried, search.spent = forked(search.run)
        except Crashed:
            return
        groups = [[search.trials[number].call] * count for number, count in found]
        for calls in groups if checker.graph.module.states else [interleaved(groups)]:
            checker.check(calls)


def _starts(form: EntryForm, made: Sequence[Call]) -> list[Call]:
    """For each variant that branches on values, calls at a few sizes and on the first examples."""
    starts = []
    for finder in (finder for finder in form.finders if finder.variant.forks):
        own = [call for call in made if call.variant is finder.variant]
        sizes = (finder.odd(2), finder.smallest(), finder.smallest(12), finder.smallest(70))
        calls = [c for c in form.calls([*map(finder.point, sizes)]) if c.variant is finder.variant]
        starts += [call for call in own if call.values is Values.EXAMPLE][:_MOST_EXAMPLES]
        starts += [call for call in calls if call.cost.fits(CHEAP)] or own[:1]
    return [replace(call, is_required=False) for call in starts]


def _trials(starts: list[Call], has_state: bool) -> Iterator[_Trial]:
    for variation in range(variations.COUNT):
        calls = [replace(call, variation=variation) for call in starts]
        yield from map(_Trial, calls)
        if has_state and variation < 4:
            smallest = {call.variant: call for call in reversed(calls)}
            yield from (_Trial(call, _CALLS_IN_A_ROW) for call in smallest.values())


@dataclass
class _Search:
    checker: Checker
    branches: Branches
    trials: list[_Trial]
    tried: int = 0
    spent: Cost = Cost()

    def __post_init__(self) -> None:
        variants = {trial.call.variant for trial in self.trials}
        self._sides = {v: set().union(*map(sides_of, v.forks)) for v in variants if v is not None}

    def has_work(self, ran: set[Side]) -> bool:
        return self.tried < len(self.trials) and bool(self._wanted(ran))

    def _wanted(self, ran: set[Side]) -> set[Side]:
        if self.spent.fits(_BUDGET_WHEN_DONE):
            return set().union(*self._sides.values()) - ran
        return self.branches.wanted(ran) if self.spent.fits(_BUDGET) else set()

    def run(self) -> tuple[list[tuple[int, int]], int, Cost]:
        """Each useful trial's number and count of calls, and then how far the search has come."""
        graph, ran, found = self.checker.graph, set(self.checker.verdict.sides), []
        tensors = self.checker.reference.graph_tensors(graph, self.checker.captured)
        while self.tried < len(self.trials) and (wanted := self._wanted(ran)):
            trial, self.tried = self.trials[self.tried], self.tried + 1
            variant = trial.call.variant
            if variant is None or wanted.isdisjoint(self._sides[variant]):
                continue
            # Infinities and NaNs are a last resort.
            if (trial.call.variation or 0) >= variations.FINITE:
                wanted = self.branches.wanted(ran)
            interpreted = Interpreted(graph, graph.interpreter(Interpreter, tensors))
            useful = 0
            for count, sides in enumerate(self._calls(trial, interpreted), 1):
                if not wanted.isdisjoint(sides - ran):
                    useful, ran = count, ran | sides
            found += [(self.tried - 1, useful)] * bool(useful)
        return found, self.tried, self.spent

    def _calls(self, trial: _Trial, interpreted: Interpreted) -> Iterator[set[Side]]:
        """The sides that each ran, until one is refused."""
        call, interpreter = trial.call, interpreted.interpreter
        interpreter.allowance = _BUDGET_OF_CALL.then(call.cost, 2)
        for _ in range(trial.count):
            try:
                # A side on which the graph is malformed is one to compare.
                with contextlib.suppress(*GRAPH_ERRORS):
                    interpreted(call, call.arguments(0, call.values))
            except Refused as refusal:
                # Other values are unlikely to end the loop either.
                if isinstance(refusal.__cause__, Endless):
                    self.spent = self.spent.then(Cost(nodes=_BUDGET.nodes / 8))
                return
            finally:
                work = interpreter.path.spent._replace(largest_bytes=0)
                self.spent = self.spent.then(work).then(_OVERHEAD)
            yield interpreter.path.sides
            if not self.spent.fits(_BUDGET):
                return
