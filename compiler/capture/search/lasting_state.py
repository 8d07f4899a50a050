"""Proves that what calls leave in Python's state never changes what a later call does."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ..base.errors import PYTHON_RANDOMNESS, Interrupt, Kind, Refusal
from ..base.source_lines import Position
from ..heap.blame import Place, has_changed, line_where
from ..heap.snapshots import Change
from ..ir.analysis import Numbering, walk
from ..model.cases import Case
from ..model.subject import RANDOM_STATE, Subject
from ..sizes.oracle import StaleValue
from ..tracer.retained_values import Formulas
from .caches_by_shape import are_only_caches
from .eager import error_at
from .side_effects import matters
from .trace import Trace, trace

# Every order of calls must stop changing the state within this many calls.
MOST_CALLS = 4
_REMEDY = "keep it in a buffer (register_buffer), or pass it as an argument"


def check_restorable(subject: Subject, case: Case) -> None:
    """Refuses a change to an object that cannot be put back."""
    name = subject.snapshot.lasting_change()
    if name is None:
        return
    subject.is_spoiled = True
    subject.snapshot = snapshot = subject.look()
    place = _line(subject, case, lambda: snapshot.lasting_change() is not None)
    if name == RANDOM_STATE:
        raise _refusal(*PYTHON_RANDOMNESS, place)
    raise _refusal(f"this line changes {name}, which lasts from call to call", _REMEDY, place)


def check_lasting_state(subject: Subject, traces: Sequence[Trace]) -> None:
    """Traces every case again in each state that calls can lead to, and expects the same graph."""
    pieces = [piece for each in traces for piece in each.pieces or [each]]
    explorer = _Explorer(subject, pieces)
    try:
        explorer.follow(pieces, 1)
    except StaleValue:
        if explorer.has_hidden_state() or not are_only_caches(subject, pieces):
            raise
    if explorer.has_hidden_state():
        explorer.repeat()
        # If that only filled a cache again, no trace has found it full yet.
        if subject.snapshot.has_sealed_change():
            explorer.repeat()
    subject.forget_cached_tensors()


class _Explorer:
    def __init__(self, subject: Subject, originals: Sequence[Trace]) -> None:
        self.subject, self.originals = subject, originals
        self.numbering = Numbering()
        self._matters = functools.partial(matters, formulas=Formulas(subject.inventory))
        self.seen: set[frozenset[Any]] = set()
        self.history: list[Any] = []

    def has_hidden_state(self) -> bool:
        return self.subject.libraries.saw_hidden_state or self.subject.snapshot.has_sealed_change()

    def follow(self, traces: Sequence[Trace], calls: int) -> None:
        subject, base = self.subject, self.subject.snapshot
        for last in traces:
            causes = [change for change in last.effects if self._matters(change)]
            if not causes:
                continue
            marks = [_mark(change, key) for change in causes for key in self._matters(change)]
            if (state := frozenset(self.history + marks)) in self.seen and calls == 1:
                continue
            self.seen.add(state)
            repeated = [
                c
                for c in causes
                if any(_mark(c, k)[:2] in [m[:2] for m in self.history] for k in self._matters(c))
            ]
            if calls >= MOST_CALLS and (repeated or calls > 2 * MOST_CALLS):
                self._refuse(last.case, (repeated or causes)[0], "with every call")
            for change in last.effects:
                change.referrer.write(change.new)
            subject.snapshot = subject.look()
            self.history += marks
            try:
                again = [self._retraced(original) for original in self.originals]
                if None not in again:
                    self.follow([each for each in again if each], calls + 1)
            finally:
                del self.history[len(self.history) - len(marks) :]
                subject.snapshot = base
                base.restore()
            if None in again:
                self._refuse(last.case, causes[0], "and later calls depend on it")

    def repeat(self) -> None:
        """State that can be neither read nor restored may still show in a second trace."""
        self.subject.snapshot = self.subject.look()
        traces = []
        for original in self.originals:
            again = self._traced(original)
            if again is None or not original.agrees_with(again, self.numbering):
                raise Refusal(
                    f"{original.case.name} computes something else when it is called again: it "
                    "depends on a clock, on randomness, or on state inside a library",
                    "compute that value in the caller, and pass it as an argument",
                    self._first_difference(original, again) if again else None,
                    kind=Kind.STATE,
                )
            traces.append(again)
        self.follow(traces, 1)

    def _first_difference(self, original: Trace, again: Trace) -> Position | None:
        numbers = self.numbering.values
        known = {numbers[value] for node in walk(original.body) for value in node.results}
        for node in walk(again.body):
            if not node.regions and any(numbers[value] not in known for value in node.results):
                return getattr(node.origin, "position", None)
        return None

    def _traced(self, original: Trace) -> Trace | None:
        try:
            again = trace(self.subject, original.case, original.settings.copy())
        except Refusal:
            raise
        except (Interrupt, Exception):
            return None
        check_restorable(self.subject, original.case)
        return again

    def _retraced(self, original: Trace) -> Trace | None:
        again = self._traced(original)
        return again if again and original.agrees_with(again, self.numbering) else None

    def _refuse(self, case: Case, change: Change, how: str) -> NoReturn:
        key = self._matters(change)[0]
        name = (
            change.referrer.part_name(key) if isinstance(change.old, dict) else change.referrer.name
        )
        place = _line(self.subject, case, has_changed(change, key))
        is_the_models = name.startswith("self") and not self.subject.max_state_length
        remedy = _REMEDY + ", or set {max_state_length} if it is a length" * is_the_models
        raise _refusal(f"this line changes the Python value {name} {how}", remedy, place)


def _mark(change: Change, key: Any) -> tuple[Any, ...]:
    new = next(new for each, _, new in change.parts() if each == key)
    place = key if isinstance(change.old, dict) else None
    is_plain = isinstance(new, int | float | str | None)
    return id(change.referrer.target), place, repr(new) if is_plain else id(new)


def _line(subject: Subject, case: Case, condition: Callable[[], bool]) -> Place:
    point = case.point_near(2)
    if point is None:
        return Place()
    return line_where(condition, lambda: error_at(subject, case, point))


def _refusal(reason: str, remedy: str, place: Place) -> Refusal:
    refusal = Refusal(reason, remedy, place.user or place.library, kind=Kind.STATE)
    if place.library:
        where = f", at {place.library}" if place.user else ""
        refusal.details.append(
            f"A library does that{where}: call it outside the entry, or replace it."
        )
    return refusal
