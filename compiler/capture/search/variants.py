"""Covers an entry's sizes with traces, split wherever the model treats them differently."""

import collections
import re
from dataclasses import dataclass, replace
from typing import cast

import sympy

from ..adapters.source.libraries import hookable, usually_hooked
from ..adapters.source.long_whiles import LongWhile
from ..adapters.source.value_flow import while_tested_at
from ..base.context import lasting
from ..base.errors import Interrupt, Kind, Refusal, describe
from ..base.source_lines import raised_at, raised_in_library
from ..base.syntax import syntax_of
from ..control.branches import Unjoinable
from ..control.joinable import JoinableStatements, Line
from ..control.values.marks import FLAGGED, Marks
from ..ir.analysis import Numbering
from ..model.cases import Case
from ..model.subject import Subject
from ..sizes.oracle import Undecided
from .attempts import Attempts
from .eager import MOST_INPUT_BYTES, error_at
from .settings import Settings
from .trace import Trace

MOST_VARIANTS = 64
# Up to this many, each side of an `if` is worth the code that is made just for it.
_FEW_VARIANTS = 8
# A `while` that splits the sizes this often becomes one loop.
_LOOP_SPLITS = 2


class _Joinable(Interrupt):
    def __init__(self, line: Line) -> None:
        super().__init__(line)
        self.line = line


class _Repeated(Interrupt):
    """The test of a `while` statement, on these lines, would make a variant of each length."""

    def __init__(self, lines: frozenset[Line]) -> None:
        super().__init__(lines)
        self.lines = lines


@dataclass(frozen=True)
class _Failure:
    case: Case
    error: Exception


def cover(subject: Subject, case: Case, is_differentiated: bool = False) -> list[Trace]:
    """Sizes that are left out are those where eager fails for want of a relation between them."""
    joined: frozenset[Line] = frozenset()
    tried: set[Line] | None = set()
    # An open-ended loop has no backward pass.
    loops: frozenset[Line] | None = None if is_differentiated else frozenset()
    long: frozenset[Line] = frozenset()
    while True:
        flagged = frozenset() if loops is None else loops | long
        marks = Marks(dict.fromkeys(sorted(flagged), FLAGGED), loops or frozenset())
        marks.long_loops = None if loops is None else long
        files = hookable([*usually_hooked(), *(file for file, _ in joined | flagged)])
        settings = Settings(is_differentiated, joined, hooked_files=files, marks=marks)
        try:
            results = _Coverer(subject, case, tried, loops).cover(case, settings)
            return _traces(subject, case, results)
        except _Repeated as found:
            loops = marks.size_loops | found.lines
        except LongWhile as found:
            long |= {found.line}
        except _Joinable as found:
            joined, tried = joined | {found.line}, {*(tried or ()), found.line}
        except Unjoinable as found:
            joined -= {found.line}
        except Refusal:
            if not (joined or flagged) or subject.is_spoiled:
                raise
            # What was joined, or what such a loop left, may be needed as a plain number.
            joined, tried, loops = (joined, tried, None) if flagged else (frozenset(), None, loops)


def _traces(subject: Subject, case: Case, results: list[Trace | _Failure]) -> list[Trace]:
    failures = [result for result in results if isinstance(result, _Failure)]
    for failure in failures:
        if failure.case is case or not _is_guard(subject, failure):
            raise _refusal(subject, case, failure) from failure.error
    return [result for result in results if isinstance(result, Trace)]


def _refusal(subject: Subject, case: Case, failure: _Failure) -> Refusal:
    """Only eager can tell whether the error is the model's own."""
    position = raised_at(failure.error) or raised_in_library(failure.error)
    words = _with_names(case, describe(failure.error))
    point = failure.case.point_near(2)
    is_small = point is not None and failure.case.input_bytes(point) <= MOST_INPUT_BYTES
    if point is not None and is_small and error_at(subject, failure.case, point) is None:
        remedy = "write it with other operations, or list the entry with fixed sizes"
        refusal = Refusal("eager runs this line, but capture cannot follow it", remedy, position)
        refusal.details.append(f"On traced tensors it raises {words}.")
    else:
        remedy = "leave these sizes out of {dims}, or make the model take them"
        remedy = remedy if failure.case is not case else "mend the model, or correct {entries}"
        refusal = Refusal(words, remedy, position, Kind.MODEL_ERROR)
    if failure.case is not case:
        refusal.details.append(f"Not covered: {failure.case.described()}.")
    return refusal


def _with_names(case: Case, text: str) -> str:
    """An operator's error spells sizes with the tracer's symbols."""
    names = {symbol.name: name for symbol, name in case.names.items()}
    return re.sub(r"\bu\d+\b", lambda found: names.get(found[0], found[0]), text)


def _is_guard(subject: Subject, failure: _Failure) -> bool:
    """A range is the user's to declare, but divisibility and relations cannot be."""
    case = failure.case
    is_relation = any(len(f.free_symbols) > 1 or f.atoms(sympy.Function) for f in case.domain.facts)
    is_relation |= any(
        isinstance(dim, sympy.Dummy)
        or (size.free_symbols and case.names.get(cast(sympy.Symbol, size)) != dim.name)
        for dim, size in case.sizes.items()
    )
    point = case.point_near(2)
    if point is None or case.input_bytes(point) > MOST_INPUT_BYTES:
        return point is None or bool(is_relation)
    return bool(is_relation) and error_at(subject, case, point) is not None


class _Coverer:
    """Where variants grow many, it stops at a joinable statement that is not among the `tried`.

    So it does at a `while` that is not among the `loops`. If either is None, it never does.
    """

    def __init__(
        self, subject: Subject, whole: Case, tried: set[Line] | None, loops: frozenset[Line] | None
    ) -> None:
        self.subject, self.whole, self.tried, self.loops = subject, whole, tried, loops
        self.count = 1
        self._splits: collections.Counter[Line] = collections.Counter()
        self._hint: Settings | None = None

    def _solved(self, attempts: Attempts) -> Trace:
        found = attempts.solved(self._hint)
        if found.settings.marks.levels or not (self._hint and self._hint.marks.levels):
            self._hint = found.settings
        return found

    def cover(self, case: Case, settings: Settings) -> list[Trace | _Failure]:
        attempts = Attempts(self.subject, case, settings)
        try:
            return [self._solved(attempts)]
        except Undecided as undecided:
            fork = undecided
        except Refusal as refusal:
            if case is not self.whole:
                refusal.details.append(f"Not covered: {case.described()}.")
            raise
        except Exception as error:
            return [_Failure(case, error)]
        return self._split(case, attempts.settings, fork)

    def _notice_loop(self, line: Line) -> None:
        self._splits[line] += 1
        if self.loops is not None and line not in self.loops and self._splits[line] == _LOOP_SPLITS:
            file, number = line
            if found := while_tested_at(syntax_of(file), number):
                raise _Repeated(frozenset((file, each) for each in found[1]))

    def _split(self, case: Case, settings: Settings, fork: Undecided) -> list[Trace | _Failure]:
        if fork.is_pythons:
            self._notice_loop(fork.asked_at)
        if (
            self.tried is not None
            and fork.is_pythons
            and (self.tried or self.count >= _FEW_VARIANTS)
        ):
            if files := hookable(fork.asked_at[:1]) - settings.hooked_files:
                settings.hooked_files |= files
                return self.cover(case, settings)
            start = lasting(JoinableStatements).get(fork.asked_at)
            if start is not None and start not in self.tried:
                raise _Joinable(start)
        sides = [case.narrowed(fork.condition), case.narrowed(sympy.Not(fork.condition))]
        first = self._tried(sides[0], settings) if fork.is_pythons else None
        tries = [first, self._tried(sides[1], settings) if first else None]
        numbering = Numbering()
        if tries[0] and tries[1] and tries[0].meaning(numbering) == tries[1].meaning(numbering):
            pieces = [piece for tried in tries if tried for piece in tried.pieces or [tried]]
            return [replace(tries[0], case=case, pieces=pieces)]
        self.count += 1
        if self.count > MOST_VARIANTS:
            refusal = Refusal(
                f"this line splits the sizes into more than {MOST_VARIANTS} cases",
                "write a loop over a size as `for t in range(...)`, or narrow {dims}",
                fork.position,
                kind=Kind.DYNAMIC,
            )
            refusal.details.append(f"Not covered: {case.described()}.")
            raise refusal
        results: list[Trace | _Failure] = []
        for side, tried in zip(sides, tries, strict=True):
            simple = side.simplified()
            results += [tried] if tried and simple is side else self.cover(simple, settings)
        failures = [result for result in results if isinstance(result, _Failure)]
        return [_Failure(case, failures[-1].error)] if len(failures) == len(results) else results

    def _tried(self, case: Case, settings: Settings) -> Trace | None:
        try:
            return self._solved(Attempts(self.subject, case, settings))
        except (Undecided, Refusal, Exception):
            return None
