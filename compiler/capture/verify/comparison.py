"""Makes calls on eager and on what is checked, one after another, and compares their outcomes."""

import collections
import contextlib
import functools
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..base.errors import describe
from ..base.forking import Crashed, forked
from ..base.source_lines import raised_at
from ..model.inputs import Values
from . import judge
from .calls import Call
from .costs import Cost
from .draws import undrawn_names
from .execution_path import ExecutionPath, Side
from .graph import Graph
from .interpreter import Endless
from .limits import OutOfTime, SpareBudget, eager_time_limit
from .outcomes import GRADIENT, Interpreted, Outcome, Refused
from .reference import Reference
from .rounding import Float64Interpreter

type Candidate = Callable[[Call, dict[str, Any]], Outcome]

# What running a malformed graph raises.
GRAPH_ERRORS = (AssertionError, RuntimeError, IndexError, ZeroDivisionError)
EAGER_IS_ENDLESS = "eager does not end on a generated input"
# A float64 run may spend this much more than twice what the graph's own run did.
_SPARE = Cost(0, 1e8, 2_000)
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
    # Those that the agreed calls ran.
    sides: set[Side] = field(default_factory=set)
    spare_budget: SpareBudget = field(default_factory=SpareBudget)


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
    spare_budget: SpareBudget = field(default_factory=SpareBudget)

    def run(self) -> Progress:
        attempts = (Attempt(number, call.values) for number, call in enumerate(self.calls))
        progress = Progress(collections.deque(attempts), spare_budget=self.spare_budget)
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
        return self.calls[attempt.number].arguments(attempt.number, attempt.values)


class _Unusable(Exception):
    """The call compared nothing. It may have changed the state on one side."""


class _Session:
    """Calls from the first state, until all are made or the state is in doubt."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.graph = comparison, comparison.graph
        self.has_state = bool(self.graph.module.states)
        self.history: list[Attempt] = []
        self._gradient_scale = 0.0
        # Of the candidate's latest call, if it is the interpreter.
        self._path: ExecutionPath | None = None
        self._seconds: float | None = None
        self._most_spent = Cost()
        # Each float64 run, with the count of calls that it has made and its last outcome.
        self._runs: list[tuple[Interpreted, int, Outcome | None]] = []

    def run(self, progress: Progress) -> Progress:
        self._spare_budget = progress.spare_budget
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
            except OutOfTime:
                # The other calls would each take as long to find that out.
                left = (attempt, *progress.pending)
                progress.unchecked += [(each.number, EAGER_IS_ENDLESS) for each in left]
                progress.pending.clear()
                break
            if progress.difference is not None:
                break
            call = self.comparison.calls[attempt.number]
            if call.variant is not None:
                progress.agreed.append(attempt.number)
                progress.sides |= self._path.sides if self._path else set()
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
        if call.variation is not None:
            progress.unchecked.append((attempt.number, why))
        elif self.has_state and len(self.history) > 1:
            # The earlier calls may have filled a cache.
            progress.pending.appendleft(attempt)
        elif others and call.variant is not None and call.values is Values.RANDOM:
            progress.pending.appendleft(Attempt(attempt.number, others[0], attempt.failure or why))
        else:
            progress.unchecked.append((attempt.number, attempt.failure or why))

    def _eager(self, attempt: Attempt) -> Outcome:
        comparison = self.comparison
        call, arguments = comparison.calls[attempt.number], comparison.arguments(attempt)
        limit = None if self._seconds is None else eager_time_limit(self._seconds)
        try:
            with limit or contextlib.nullcontext():
                return comparison.reference.run(self.graph, call, arguments)
        except (Exception, SystemExit) as error:
            where = f" at {position}" if (position := raised_at(error)) else ""
            raise _Unusable(f"eager takes no generated input ({describe(error)}{where})") from error

    def _ours(self, attempt: Attempt) -> Outcome:
        call, arguments = self.comparison.calls[attempt.number], self.comparison.arguments(attempt)
        if not isinstance(self.candidate, Interpreted):
            return self.candidate(call, arguments)
        interpreter, start = self.candidate.interpreter, time.process_time()
        interpreter.allowance = self._spare_budget.allowance(call)
        try:
            return self.candidate(call, arguments)
        finally:
            self._path = interpreter.path
            self._most_spent = Cost(*map(max, self._most_spent, self._path.spent))
            self._spare_budget.pay(self._path.spent)
            self._seconds = time.process_time() - start if interpreter.allowance else None

    def _compare(self, attempt: Attempt) -> Difference | None:
        call = self.comparison.calls[attempt.number]
        if call.variant is None:
            try:
                self._eager(attempt)
            except _Unusable:
                return None
            raise _Unusable("a guard refuses sizes that eager takes")
        try:
            ours = self._ours(attempt)
        except Refused as refusal:
            # Eager might not end either, so it is left out if that was the reason.
            if isinstance(refusal.__cause__, Endless):
                self._spare_budget.pay_for_overrun()
            else:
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
        follows_values = call.variant is not None and call.variant.follows_values
        if (ours.dtype, ours.shape) != (eager.dtype, eager.shape):
            if ours.dtype == eager.dtype and follows_values and self._may_vary(call, name, ours):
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
        has_levels = call.variant is not None and call.variant.has_levels
        is_coarse = has_levels or self.comparison.rounding.is_coarse
        if self.comparison.tolerance is not None:
            is_wrong = judge.outside_tolerance(ours, eager, *self.comparison.tolerance)
        else:
            runs = self._on_our_path(name)
            is_wrong = judge.differing(ours, eager, runs, scale, has_levels, is_coarse)
        if is_wrong is None:
            return None
        if follows_values and any(run is None for run in self._on_our_path(name)):
            # Eager may have taken another path too, and then nothing was compared.
            every = [run.tensors[name] if run else None for run in self._in_float64()]
            if any(x is None or x.shape != ours.shape for x in every) or (
                judge.differing(ours, eager, iter(every), scale, has_levels, True) is None
            ):
                raise _Unusable("a branch or a loop depends on rounding")
        return judge.in_words(ours, eager, is_wrong)

    def _may_vary(self, call: Call, name: str, ours: Tensor) -> bool:
        runs = self._in_float64()
        return call.is_random or any(
            run is None or run.tensors[name].shape != ours.shape for run in runs
        )

    def _on_our_path(self, name: str) -> Iterator[Tensor | None]:
        """None stands for each other run. A compiled program is taken to follow the exact one."""
        path = self._path
        for run in self._in_float64():
            path = path or (run.path if run else None)
            is_alike = run and run.path and path and run.path.digest == path.digest
            yield run.tensors[name] if run and is_alike else None

    def _allowance_in_float64(self, call: Call) -> Cost | None:
        least = SpareBudget(share=0).allowance(call)
        if least is None or self._path is None:
            return None
        return least.then(self._most_spent, 2).then(_SPARE)

    def _in_float64(self) -> Iterator[Outcome | None]:
        """A run has state of its own, so it first catches up with the session's calls."""
        for number, noise in enumerate((0, *judge.NOISES)):
            if number == len(self._runs):
                interpreter = self.graph.interpreter(
                    self.comparison.rounding, self.tensors, noise, number
                )
                self._runs.append((Interpreted(self.graph, interpreter), 0, None))
            run, done, outcome = self._runs[number]
            for attempt in self.history[done:][0 if self.has_state else -1 :]:
                call = self.comparison.calls[attempt.number]
                # With errors, a loop that ends on equal values never does.
                run.interpreter.allowance = self._allowance_in_float64(call)
                try:
                    outcome = run(call, self.comparison.arguments(attempt))
                except Refused:
                    outcome = None
            self._runs[number] = run, len(self.history), outcome
            yield outcome
