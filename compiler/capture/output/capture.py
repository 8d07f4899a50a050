"""Turns a model and its entries into a graph file."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..adapters.reseeding import Reseeding
from ..base.context import lasting, new_capture
from ..base.errors import Kind, Refusal, Unsupported
from ..base.source_lines import defined_at
from ..ir.analysis import walk
from ..ir.libtorch_uses import Use, listed
from ..model.cases import Case
from ..model.entries import Entry, Range, parse_entry
from ..model.examples import completed
from ..model.signatures import suggestion
from ..model.subject import SEED_NAME, Subject
from ..search.growing_state import GrowingState
from ..search.lasting_state import check_lasting_state
from ..search.modes import trace_other_mode
from ..search.settings import Option
from ..search.strides import note_assumptions
from ..search.trace import Trace
from ..search.variants import cover
from ..search.warm_caches import traced_cold
from .generation_advice import advise_generator
from .graph_file import Captured, assemble, prune
from .training import check_hooks, check_trainable, check_wrappers, refusal_notes
from .unwritten import check_unwritten


@new_capture()
def capture(
    model: Any,
    entries: Sequence[str | Entry],
    dims: Mapping[str, Range] | None = None,
    examples: Any = None,
    fallback: bool = False,
    backward: Sequence[str] = (),
    max_state_length: int = 0,
) -> Captured:
    """Raises a Refusal for what cannot be compiled, or with `fallback` run in LibTorch."""
    if max_state_length < 0 or (max_state_length and backward):
        reason = "{max_state_length} must be above 0, and cannot be combined with {backward}"
        raise Refusal(reason, "leave it out", kind=Kind.DECLARATION)
    subject = Subject(model, bool(backward), max_state_length)
    cases = _cases(subject, entries, dict(dims or {}), examples)
    _check_backward(subject, cases, backward)
    try:
        return _captured(subject, cases, fallback, backward)
    except Refusal as refusal:
        # What is refused once an entry has returned has no running line.
        names = list(dict.fromkeys(case.name for case in cases))
        if refusal.position is None and len(names) == 1:
            refusal.position = defined_at(subject.target(cases[0]).method)
        if refusal.position is None:
            refusal.details.append(f"It is in {' or '.join(names)} of {type(model).__name__}.")
        advise_generator(refusal, subject.libraries.started())
        raise


def _captured(
    subject: Subject, cases: list[Case], fallback: bool, backward: Sequence[str]
) -> Captured:
    def traced(runs: list[tuple[Case, bool]]) -> list[Trace]:
        def covered() -> list[Trace]:
            traces = _covered(subject, runs)
            for trace in traces:
                note_assumptions(subject, trace)
            return traces

        traces = covered()
        try:
            check_lasting_state(subject, traces)
        except Refusal as refusal:
            return traced_cold(subject, traces, covered, refusal)
        return traces

    def retrace(name: str) -> list[Trace]:
        return traced([(case, False) for case in cases if case.name == name])

    try:
        differentiated = [(case, True) for case in cases if case.name in backward]
        traces = traced([(case, False) for case in cases] + differentiated)
    except Refusal as refusal:
        uses = [u for u in subject.unsupported if not u.is_random]
        if fallback or not uses:
            raise
        first = listed(uses)
        first.details.append(f"The trace then stopped: {refusal.message('')}")
        raise first from refusal
    traces += trace_other_mode(subject, traces, retrace, trains=bool(backward))
    if _is_outdated(traces):
        return _captured(subject, cases, fallback, backward)
    if not fallback:
        _refuse_external_calls(traces)
    return _finish(subject, traces)


def _covered(subject: Subject, runs: list[tuple[Case, bool]]) -> list[Trace]:
    """One entry may show a form of the state that another must take, or cannot do without."""
    while True:
        version, traces, refusals = lasting(GrowingState).version, [], []
        for case, gradients in runs:
            try:
                traces += cover(subject, case, gradients)
            except Refusal as error:
                if subject.is_spoiled or not subject.max_state_length:
                    raise
                refusals.append(error)
        if refusals and version == lasting(GrowingState).version:
            # An entry may fail only for want of what a refused one would have left.
            raise min(refusals, key=lambda refusal: refusal.kind is Kind.MODEL_ERROR)
        if not refusals and not _is_outdated(traces):
            return traces


def _is_outdated(traces: list[Trace]) -> bool:
    pieces = (piece for trace in traces for piece in trace.pieces or [trace])
    return any(piece.state_version != lasting(GrowingState).version for piece in pieces)


def _check_backward(subject: Subject, cases: list[Case], backward: Sequence[str]) -> None:
    names = list(dict.fromkeys(case.name for case in cases))
    for name in backward:
        if name not in names:
            reason = f"{{backward}} names {name}{suggestion(name, names)}, which is no entry"
            raise Refusal(reason, f"list one of {', '.join(names)}")
    if backward:
        check_hooks(subject)
        check_wrappers(subject)


def _finish(subject: Subject, traces: list[Trace]) -> Captured:
    prune(traces)
    check_trainable(traces)
    if any(map(_draws, traces)):
        lasting(Reseeding).check()
    for trace in traces:
        check_unwritten(trace)
    try:
        captured = assemble(traces, subject.inventory)
    except Unsupported as error:
        raise Refusal(error.reason, error.remedy) from error
    captured.source_map |= refusal_notes(subject, traces)
    # For verification.
    captured.source_map["names_cuda"] = subject.names_cuda
    captured.source_map["needs_dynamo"] = subject.needs_dynamo
    captured.source_map["says_compiling"] = any(
        Option.SAYS_COMPILING in trace.settings.options for trace in traces
    )
    tests = {trace.settings.skipped_test for trace in traces}
    captured.source_map["skipped_tests"] = sorted(str(test) for test in tests if test)
    return captured


def _draws(trace: Trace) -> bool:
    in_libtorch = (getattr(node.use, "is_random", False) for node in walk(trace.body))
    return any(stored.name == SEED_NAME for stored in trace.final) or any(in_libtorch)


def _cases(
    subject: Subject, entries: Sequence[str | Entry], dims: dict[str, Range], examples: Any
) -> list[Case]:
    """Where an entry is listed several times, the overload that takes the fewest sizes is first."""
    if not entries:
        raise Refusal(
            "there is no entry",
            "list one in {entries}, such as forward(x: f32[T, 8])",
            kind=Kind.DECLARATION,
        )
    parsed = [parse_entry(entry, dims) if isinstance(entry, str) else entry for entry in entries]
    overloads: dict[str, dict[str, list[Case]]] = {}
    for entry in completed(subject.model, parsed, examples, dims):
        cases = Case.whole(entry, dims)
        subject.target(cases[0])
        overloads.setdefault(entry.name, {}).setdefault(cases[0].signature(), cases)
    ordered = (sorted(alike.values(), key=_breadth) for alike in overloads.values())
    return [case for alike in ordered for cases in alike for case in cases]


def _breadth(cases: list[Case]) -> int:
    ranges = (case.domain.fixed_limits().values() for case in cases)
    return sum(math.prod(last - first + 1 for first, last in each) for each in ranges)


def _refuse_external_calls(traces: list[Trace]) -> None:
    prune(traces)
    uses = [node.use for trace in traces for node in walk(trace.body) if isinstance(node.use, Use)]
    if uses:
        raise listed(uses)
