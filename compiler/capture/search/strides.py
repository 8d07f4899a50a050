"""Makes guards of a trace's assumptions, and finds which inputs' strides it depends on."""

from dataclasses import replace
from typing import Any

from ..base.errors import Interrupt, Refusal
from ..ir.analysis import Numbering
from ..model.subject import Subject
from .trace import Trace, trace

# With more tensors than this, all must be contiguous if one must.
_MOST_TRIED = 6


def note_assumptions(subject: Subject, whole: Trace) -> None:
    """Adds `assumes` to the variant's structure, unless it assumes nothing."""
    found: dict[str, set[Any]] = {}
    for piece in whole.pieces or [whole]:
        assumptions = piece.assumptions
        if assumptions.open_contiguity and not _is_unchanged(subject, piece, set()):
            raise Refusal(
                "this line asks whether a tensor is contiguous, which eager does not promise",
                "call .contiguous() on it first",
                assumptions.open_contiguity[0],
            )
        own: dict[str, set[Any]] = {
            "contiguous": _stride_dependent(subject, piece),
            "distinct": assumptions.distinct,
            "starts_storage": assumptions.starts_storage,
            "needs_no_gradient": assumptions.needs_no_gradient,
        }
        for key, numbers in own.items():
            found.setdefault(key, set()).update(numbers)
    if assumes := {key: sorted(numbers) for key, numbers in found.items() if numbers}:
        whole.notes = whole.notes | {"assumes": assumes}


def _stride_dependent(subject: Subject, piece: Trace) -> set[int]:
    inputs = {n for n in piece.assumptions.inputs if piece.body.parameters[n].rank}
    if not piece.assumptions.minds_strides or not inputs or _is_unchanged(subject, piece, inputs):
        return set()
    if not 1 < len(inputs) <= _MOST_TRIED:
        return inputs
    free = {number for number in inputs if _is_unchanged(subject, piece, {number})}
    return inputs - free if free < inputs and _is_unchanged(subject, piece, free) else inputs


def _is_unchanged(subject: Subject, original: Trace, strided: set[int]) -> bool:
    """Whether the graph is the same when these inputs may have any strides."""
    for answer in (False, True):
        settings = replace(original.settings.copy(), strided=frozenset(strided), contiguity=answer)
        subject.forget_cached_tensors()
        try:
            again = trace(subject, original.case, settings)
        except (Interrupt, Exception):
            return False
        if not original.agrees_with(again, Numbering()):
            return False
        if not again.assumptions.open_contiguity:
            break
    return True
