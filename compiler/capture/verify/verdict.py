"""Runs a list of calls in the groups that can share a state, and sums up what was checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..base.errors import Refusal
from .calls import Call
from .comparison import EAGER_IS_ENDLESS, Candidate, Comparison, Difference
from .execution_path import Side
from .graph import Graph
from .limits import SpareBudget
from .reference import Reference
from .rounding import Float64Interpreter

RANDOM = "it draws random numbers, so what depends on them was compared only by type and shape"


@dataclass
class Verdict:
    agreed: list[Call] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Of branches and loops on values, those that ran in a call which agreed.
    sides: set[Side] = field(default_factory=set)
    # The sizes that were not checked, by the entry's name and the reason.
    _unchecked: dict[tuple[str, str], dict[str, None]] = field(default_factory=dict)

    def skip(self, call: Call, reason: str) -> None:
        sizes = self._unchecked.setdefault((call.name, reason), {})
        sizes.update({call.sizes: None} if call.sizes and reason != RANDOM else {})

    def has_skipped(self, call: Call, reason: str) -> bool:
        return (call.name, reason) in self._unchecked

    @property
    def skipped(self) -> list[str]:
        def where(sizes: list[str]) -> str:
            more = (
                f" and {len(sizes) - 1} other sizes"
                if len(sizes) > 2
                else "".join(f" and {s}" for s in sizes[1:])
            )
            return f" at {sizes[0]}{more}" if sizes else ""

        rows = self._unchecked.items()
        return self.notes + [f"{name}{where([*sizes])}: {reason}" for (name, reason), sizes in rows]

    def described(self) -> dict[str, Any]:
        return {"calls": len(self.agreed), "skipped": self.skipped}


@dataclass
class Checker:
    """`explain` makes the refusal for a difference. The rest are as for a Comparison."""

    reference: Reference
    graph: Graph
    captured: Mapping[str, Tensor]
    candidate: Callable[[Mapping[str, Tensor]], Candidate]
    explain: Callable[[Comparison, Difference], Refusal]
    tolerance: tuple[float, float] | None = None
    rounding: type[Float64Interpreter] = Float64Interpreter
    verdict: Verdict = field(default_factory=Verdict)
    spare_budget: SpareBudget = field(default_factory=SpareBudget)
    # Then it makes no more calls.
    has_hung: bool = False

    def check(self, calls: Sequence[Call], prepare: Callable[[], None] = lambda: None) -> None:
        """Calls after which the two states would part come last."""
        for is_in_eval_mode in (False, True):
            group = [call for call in calls if call.is_in_eval_mode == is_in_eval_mode]
            group.sort(key=lambda call: call.is_random or call.variant is None)
            if group and not self.has_hung:
                self._check_group(group, prepare)

    def _check_group(self, calls: list[Call], prepare: Callable[[], None]) -> None:
        def start() -> Mapping[str, Tensor]:
            prepare()
            torch.clear_autocast_cache()
            if calls[0].is_in_eval_mode:
                self.reference.root.eval()
            tensors = self.reference.graph_tensors(self.graph, self.captured)
            # Eager may write to a parameter, whose memory the graph's tensor shares.
            return {key: x.detach().clone() if "state" in key else x for key, x in tensors.items()}

        judging = self.tolerance, self.rounding, self.spare_budget
        comparison = Comparison(self.reference, self.graph, calls, start, self.candidate, *judging)
        progress = comparison.run()
        if progress.difference is not None:
            raise self.explain(comparison, progress.difference)
        self.verdict.sides |= progress.sides
        self.spare_budget = progress.spare_budget
        for call in (calls[number] for number in progress.agreed):
            if call.is_random:
                self.verdict.skip(call, RANDOM)
            else:
                self.verdict.agreed.append(call)
        for number, reason in progress.unchecked:
            self.has_hung |= reason == EAGER_IS_ENDLESS
            if calls[number].is_required or reason == EAGER_IS_ENDLESS:
                self.verdict.skip(calls[number], reason)
