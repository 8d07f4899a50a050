"""Turns a model and its entries into a graph file."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .cases import Case
from .checks.unwritten import check_unwritten
from .entries import Entry, Range, TensorSpec, parse_entry
from .errors import Refusal
from .examples import completed
from .graph_file import Captured, assemble, prune
from .ir import Unsupported
from .lasting_state import check_lasting_state
from .subject import Subject
from .trace import Trace
from .variants import cover

_MOST_LISTED = 20


def capture(
    model: Any,
    entries: Sequence[str | Entry],
    dims: Mapping[str, Range] | None = None,
    examples: Any = None,
) -> Captured:
    """Raises a Refusal for what cannot be compiled."""
    subject = Subject(model)
    traces = trace_entries(subject, entries, dict(dims or {}), examples)
    if subject.unsupported:
        raise _unsupported(subject)
    check_lasting_state(subject, traces)
    return finish(subject, traces)


def finish(subject: Subject, traces: list[Trace]) -> Captured:
    prune(traces)
    for trace in traces:
        check_unwritten(trace)
    try:
        return assemble(traces, subject.inventory)
    except Unsupported as error:
        raise Refusal(error.reason, error.remedy) from error


def capture_call(model: Any, *inputs: torch.Tensor) -> Captured:
    """Captures `model(*inputs)` as the entry `forward`, for these types and sizes only."""
    specs = {f"x{i}": TensorSpec(x.dtype, tuple(x.shape)) for i, x in enumerate(inputs)}
    return capture(model, [Entry("forward", specs)])


def trace_entries(
    subject: Subject, entries: Sequence[str | Entry], dims: dict[str, Range], examples: Any
) -> list[Trace]:
    """Where an entry is listed several times, the listing that takes the fewest sizes is first."""
    if not entries:
        raise Refusal("there is no entry", "list one in {entries}, such as forward(x: f32[T, 8])")
    parsed = [parse_entry(entry, dims) if isinstance(entry, str) else entry for entry in entries]
    listings: dict[str, dict[str, list[Case]]] = {}
    for entry in completed(subject.model, parsed, examples, dims):
        cases = Case.whole(entry, dims)
        subject.target(cases[0])
        listings.setdefault(entry.name, {}).setdefault(cases[0].signature(), cases)
    traces = []
    for listed in listings.values():
        for case in (case for cases in sorted(listed.values(), key=_breadth) for case in cases):
            try:
                traces += cover(subject, case)
            except Refusal as refusal:
                if subject.unsupported and refusal.__cause__ is not None:
                    raise _unsupported(subject) from refusal
                raise
    return traces


def _breadth(cases: list[Case]) -> int:
    return sum(math.prod(b - a + 1 for a, b in case.domain.limits.values()) for case in cases)


def _unsupported(subject: Subject) -> Refusal:
    places = {name: sorted(set(filter(None, found))) for name, found in subject.unsupported.items()}
    (name, first), *others = places.items()
    what = f"{len(places)} operators" if others else f"the operator {name}"
    remedy = f"write {'them' if others else 'it'} with other operators"
    refusal = Refusal(f"{what} cannot be compiled", remedy, first[0] if first else None)
    if others or len(first) > 1:
        lines = [f"{name}: {', '.join(map(str, found))}" for name, found in places.items()]
        refusal.details += [line.removesuffix(": ") for line in lines[:_MOST_LISTED]]
    return refusal
