"""Proves that what calls leave in Python's state never changes what a later call does."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .cases import Case
from .checks.eager import error_at
from .checks.inputs import allowed_point
from .errors import Interrupt, Position, Refusal
from .graphs import Numbering
from .python_state import Change
from .side_effects import has_changed, line_where, matters
from .subject import RANDOM_STATE, Subject
from .trace import Trace, trace

# Every order of calls must stop changing the state within this many calls.
MOST_CALLS = 4
_REMEDY = "keep it in a buffer (register_buffer), or pass it as an argument"

type Cause = tuple[Case, Change]


def check_restorable(subject: Subject, case: Case) -> None:
    """Refuses a change to an object that cannot be put back."""
    name = subject.snapshot.lasting_change()
    if name is None:
        return
    subject.is_spoiled = True
    subject.snapshot = snapshot = subject.look()
    position = _line(subject, case, lambda: snapshot.lasting_change() is not None)
    if name == RANDOM_STATE:
        reason = "this line draws a random number in Python, which would freeze in the program"
        raise Refusal(reason, "draw it in the caller, and pass it as an argument", position)
    raise Refusal(f"this line changes {name}, which lasts from call to call", _REMEDY, position)


def check_lasting_state(subject: Subject, traces: Sequence[Trace]) -> None:
    """Traces every case again in each state that calls can lead to, and expects the same graph."""
    pieces = [piece for each in traces for piece in each.pieces or [each]]
    _Explorer(subject, pieces).follow(pieces, 1)


class _Explorer:
    def __init__(self, subject: Subject, originals: Sequence[Trace]) -> None:
        self.subject, self.originals = subject, originals
        self.numbering = Numbering()
        self.seen: set[frozenset[Any]] = set()
        self.history: list[Any] = []

    def follow(self, traces: Sequence[Trace], calls: int) -> None:
        subject, base = self.subject, self.subject.snapshot
        for last in traces:
            causes = [change for change in last.effects if matters(change)]
            if not causes:
                continue
            marks = [_mark(change, key) for change in causes for key in matters(change)]
            if (state := frozenset(self.history + marks)) in self.seen and calls == 1:
                continue
            self.seen.add(state)
            repeated = [
                c
                for c in causes
                if any(_mark(c, k)[:2] in [m[:2] for m in self.history] for k in matters(c))
            ]
            if calls >= MOST_CALLS and (repeated or calls > 2 * MOST_CALLS):
                self._refuse(last.case, (repeated or causes)[0], "with every call")
            for change in last.effects:
                change.holder.write(change.new)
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

    def _retraced(self, original: Trace) -> Trace | None:
        try:
            again = trace(self.subject, original.case, original.settings.copy())
        except Refusal:
            raise
        except (Interrupt, Exception):
            return None
        check_restorable(self.subject, original.case)
        return again if again.meaning(self.numbering) == original.meaning(self.numbering) else None

    def _refuse(self, case: Case, change: Change, how: str) -> NoReturn:
        key = matters(change)[0]
        name = change.holder.part_name(key) if isinstance(change.old, dict) else change.holder.name
        position = _line(self.subject, case, has_changed(change, key))
        raise Refusal(f"this line changes the Python value {name} {how}", _REMEDY, position)


def _mark(change: Change, key: Any) -> tuple[Any, ...]:
    new = next(new for each, _, new in change.parts() if each == key)
    place = key if isinstance(change.old, dict) else None
    is_plain = isinstance(new, int | float | str | None)
    return id(change.holder.target), place, repr(new) if is_plain else id(new)


def _line(subject: Subject, case: Case, condition: Callable[[], bool]) -> Position | None:
    point = allowed_point(case, 2)
    return None if point is None else line_where(condition, lambda: error_at(subject, case, point))
