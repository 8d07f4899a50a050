"""Makes calls on eager and on what is checked, one after another, and compares their outcomes."""

import collections
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..base.errors import describe, raised_at
from ..base.forking import Crashed, forked
from ..model.inputs import Values, arguments_at
from . import judge
from .calls import Call
from .draws import undrawn_names
from .graph import Graph
from .interpreter import Endless
from .outcomes import GRADIENT, Interpreted, Outcome, Refused
from .overloads import size_at
from .reference import Reference
from .rounding import Float64Interpreter

type Candidate = Callable[[Call, dict[str, Any]], Outcome]

# What running a malformed graph raises.
GRAPH_ERRORS = (AssertionError, RuntimeError, IndexError, ZeroDivisionError)
# What is tried when eager or the program does not take a call's values.
_OTHER_VALUES = (Values.EXAMPLE, Values.POSITIVE, Values.LENGTHS, Values.ZEROS)


@dataclass(frozen=True)
class Attempt:
    """`number` is the call's place among those of the comparison, and seeds its values."""

    number: int
    values: Values
    # Why the call's first values were of no use.
    failure: str = ""


@dataclass(frozen=True)
class Difference:
    """`history` has the calls since the first state, and ends in the one that differs."""

    history: list[Attempt]
    words: str
    # The tensor that differs, as an Outcome names it.
    name: str = ""


@dataclass
class Progress:
    pending: collections.deque[Attempt]
    agreed: list[int] = field(default_factory=list)
    unchecked: list[tuple[int, str]] = field(default_factory=list)
    difference: Difference | None = None


@dataclass
class Comparison:
    """`start` readies the model in a copy of the process, and gives the graph's tensors.

    `candidate` makes what is checked from those. `tolerance` is the user's `rtol` and `atol`.
    Without one, runs of `rounding` show how far right results may lie apart.
    """

    reference: Reference
    graph: Graph
    calls: Sequence[Call]
    start: Callable[[], Mapping[str, Tensor]]
    candidate: Callable[[Mapping[str, Tensor]], Candidate]
    tolerance: tuple[float, float] | None = None
    rounding: type[Float64Interpreter] = Float64Interpreter

    def run(self) -> Progress:
        attempts = (Attempt(number, call.values) for number, call in enumerate(self.calls))
        progress = Progress(collections.deque(attempts))
        while progress.pending and progress.difference is None:
            try:
                progress = forked(functools.partial(_Session(self).run, progress))
            except Crashed as crash:
                progress.unchecked += [
                    (a.number, f"the process ended ({crash})") for a in progress.pending
                ]
                progress.pending.clear()
        return progress

    def arguments(self, attempt: Attempt) -> dict[str, Any]:
        call = self.calls[attempt.number]
        size = functools.partial(size_at, point=call.point)
        return arguments_at(call.overload.specs, size, attempt.number, attempt.values)


class _Unusable(Exception):
    """The call compared nothing. It may have changed the state on one side."""


class _Session:
    """Calls from the first state, until all are made or the state is in doubt."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.graph = comparison, comparison.graph
        self.has_state = bool(self.graph.module.states)
        self.history: list[Attempt] = []
        self._gradient_scale = 0.0
        # Each float64 run, with the count of calls that it has made and its last outcome.
        self._runs: list[tuple[Interpreted, int, Outcome | None]] = []

    def run(self, progress: Progress) -> Progress:
        self.tensors = self.comparison.start()
        self.candidate = self.comparison.candidate(self.tensors)
        while progress.pending:
            attempt = progress.pending.popleft()
            self.history.append(attempt)
            try:
                progress.difference = self._compare(attempt)
            except _Unusable as why:
                self._retry(progress, attempt, str(why))
                if self.has_state:
                    break
                continue
            if progress.difference is not None:
                break
            call = self.comparison.calls[attempt.number]
            if call.variant is not None:
                progress.agreed.append(attempt.number)
            if self.has_state and (call.is_random or call.variant is None):
                break
        return progress

    def _retry(self, progress: Progress, attempt: Attempt, why: str) -> None:
        call = self.comparison.calls[attempt.number]
        tried = _OTHER_VALUES.index(attempt.values) + 1 if attempt.failure else 0
        others = [
            v
            for v in _OTHER_VALUES[tried:]
            if v is not Values.EXAMPLE or call.overload.example_point()
        ]
        if self.has_state and len(self.history) > 1:
            # The earlier calls may have filled a cache.
            progress.pending.appendleft(attempt)
        elif others and call.variant is not None and call.values is Values.RANDOM:
            progress.pending.appendleft(Attempt(attempt.number, others[0], attempt.failure or why))
        else:
            progress.unchecked.append((attempt.number, attempt.failure or why))

    def _eager(self, attempt: Attempt) -> Outcome:
        comparison = self.comparison
        call, arguments = comparison.calls[attempt.number], comparison.arguments(attempt)
        try:
            return comparison.reference.run(self.graph, call, arguments)
        except (Exception, SystemExit) as error:
            where = f" at {position}" if (position := raised_at(error)) else ""
            raise _Unusable(f"eager takes no generated input ({describe(error)}{where})") from error

    def _compare(self, attempt: Attempt) -> Difference | None:
        call = self.comparison.calls[attempt.number]
        if call.variant is None:
            try:
                self._eager(attempt)
            except _Unusable:
                return None
            raise _Unusable("a guard refuses sizes that eager takes")
        try:
            ours = self.candidate(call, self.comparison.arguments(attempt))
        except Refused as refusal:
            # Eager might not end either, so it is left out if that was the reason.
            if not isinstance(refusal.__cause__, Endless):
                self._eager(attempt)
            raise _Unusable(f"the program takes no generated input ({refusal})") from refusal
        except GRAPH_ERRORS as error:
            self._eager(attempt)
            return Difference(
                self.history, f"the program fails ({describe(error)}), but eager does not"
            )
        eager = self._eager(attempt)
        if ours.structure != eager.structure:
            found, wanted = (json.dumps(each.structure)[:200] for each in (ours, eager))
            return Difference(self.history, f"the result has the form {found}, not {wanted}")
        gradients = [x for name, x in eager.tensors.items() if name.startswith(GRADIENT)]
        self._gradient_scale = max(map(judge.typical, gradients), default=0)
        fixed = undrawn_names(call.variant, eager) if call.is_random else eager.tensors
        for name, expected in eager.tensors.items():
            if words := self._difference(call, name, ours.tensors[name], expected, name in fixed):
                return Difference(self.history, f"{name} {words}", name)
        floats = [x for n, x in eager.tensors.items() if n.startswith("result") and x.numel()]
        if floats and all(x.is_floating_point() and x.isnan().all() for x in floats):
            raise _Unusable("eager gives only NaNs for generated inputs")
        return None

    def _difference(
        self, call: Call, name: str, ours: Tensor, eager: Tensor, compares_values: bool
    ) -> str | None:
        if (ours.dtype, ours.shape) != (eager.dtype, eager.shape):
            has_late_sizes = call.variant is not None and call.variant.body.late
            if ours.dtype == eager.dtype and has_late_sizes and self._may_vary(call, name, ours):
                raise _Unusable("a size depends on random draws or on rounding")
            return f"is {ours.dtype}{list(ours.shape)}, not {eager.dtype}{list(eager.shape)}"
        if not compares_values or torch.equal(ours, eager):
            return None
        scale = 0.0
        if name.startswith(GRADIENT):
            # The runs model no rounding inside one operator's backward pass, as of a softmax.
            scale = self._gradient_scale
            # Where eager multiplies a gradient of 0 by an infinite slope, a program keeps the 0.
            eager = torch.where(eager.isnan(), ours, eager)
        if self.comparison.tolerance is not None:
            is_wrong = judge.outside_tolerance(ours, eager, *self.comparison.tolerance)
        else:
            has_levels = call.variant is not None and call.variant.has_levels
            is_coarse = has_levels or self.comparison.rounding.is_coarse
            runs = self._in_float64(name)
            is_wrong = judge.differing(ours, eager, runs, scale, has_levels, is_coarse)
        return None if is_wrong is None else judge.in_words(ours, eager, is_wrong)

    def _may_vary(self, call: Call, name: str, ours: Tensor) -> bool:
        runs = self._in_float64(name)
        return call.is_random or any(run is not None and run.shape != ours.shape for run in runs)

    def _in_float64(self, name: str) -> Iterator[Tensor | None]:
        """A run has state of its own, so it first catches up with the session's calls."""
        for number, noise in enumerate((0, *judge.NOISES)):
            if number == len(self._runs):
                interpreter = self.graph.interpreter(
                    self.comparison.rounding, self.tensors, noise, number
                )
                self._runs.append((Interpreted(self.graph, interpreter), 0, None))
            run, done, outcome = self._runs[number]
            for attempt in self.history[done:][0 if self.has_state else -1 :]:
                try:
                    call = self.comparison.calls[attempt.number]
                    outcome = run(call, self.comparison.arguments(attempt))
                except Refused:
                    outcome = None
            self._runs[number] = run, len(self.history), outcome
            yield outcome.tensors[name] if outcome else None
