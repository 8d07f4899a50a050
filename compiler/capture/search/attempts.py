"""Finds the settings with which one case can be traced.

A failure adds the first remedy of `_remedied` that can help it. Once a trace succeeds, each option
is taken away in turn, and stays away unless the trace needs it. So an option that was tried in
vain, or that other sizes needed, leaves no mark on the graph.
"""

import traceback
from dataclasses import replace

from ..adapters.source.failing_tests import tests_to_print
from ..adapters.source.libraries import hookable
from ..base.errors import Interrupt, Refusal, Retrace
from ..base.source_lines import model_files
from ..base.syntax import syntax_of
from ..control.values.marks import FLAGGED, NeedsBranch, Unjoined, first_mismatch, widened
from ..model.cases import Case
from ..model.subject import Subject
from ..sizes.oracle import Undecided, UnknownValue
from ..tracer.tally import TooManyOperators
from .eager import not_caught_in_eager
from .lasting_state import check_restorable
from .settings import Option, Settings
from .trace import Findings, Trace, trace


class Attempts:
    """`settings` are the latest that were tried."""

    def __init__(self, subject: Subject, case: Case, settings: Settings) -> None:
        self._subject, self._case, self.settings = subject, case, settings.copy()
        self._before = subject.inventory.notes()
        self._findings = Findings.for_trace(settings)

    def solved(self, hint: Settings | None = None) -> Trace:
        """Raises Undecided if the case must be split, or else the failure that nothing helps.

        `hint` served other sizes of the entry. It saves finding each of its marks again, and each
        library that needs hooks, which may show only as the entry returns.
        """
        if hint is not None and (hinted := _hinted(self.settings, hint)):
            own, uses = self.settings, list(self._subject.unsupported)
            self.settings = hinted
            try:
                return self.solved()
            except (Undecided, Refusal, Exception) as error:
                is_split = isinstance(error, Undecided) and not hint.marks.levels
                if self._subject.is_spoiled or is_split:
                    raise
            self.settings, self._subject.unsupported[:] = own, uses
        # The last option to be added is known to be needed.
        needed: frozenset[Option] = frozenset()
        while True:
            try:
                found = self._traced(self.settings)
                break
            except (Refusal, Exception) as error:
                better = _remedied(self.settings, error, self._findings)
                if better is None and isinstance(error, Unjoined):
                    raise first_mismatch(self.settings.marks, error) from None
                if better is None or self._subject.is_spoiled:
                    raise
                needed = better.options - self.settings.options or needed
                self.settings = better
        for option in reversed(Option):
            if option in found.settings.options - needed:
                found = self._without(option, found)
        return found

    def _without(self, option: Option, found: Trace) -> Trace:
        subject = self._subject
        notes, uses = subject.inventory.notes(), list(subject.unsupported)
        settings = found.settings.with_options(found.settings.options - {option})
        try:
            return self._traced(settings)
        except (Interrupt, Exception):
            if subject.is_spoiled:
                raise
        subject.inventory.restore(notes)
        subject.unsupported[:] = uses
        return found

    def _traced(self, settings: Settings) -> Trace:
        """Starts again for as long as that teaches the settings something."""
        while True:
            self._subject.inventory.restore(self._before)
            self._subject.forget_cached_tensors()
            self._findings = Findings.for_trace(settings)
            try:
                try:
                    found = trace(self._subject, self._case, settings, findings=self._findings)
                finally:
                    check_restorable(self._subject, self._case)
            except Retrace:
                continue
            except Undecided as undecided:
                if not _hooks_avoid(undecided, settings):
                    raise
            except (Refusal, Exception):
                if self._subject.is_spoiled or not self._hid_an_error(settings):
                    raise
            else:
                if not self._hid_an_error(settings):
                    return found

    def _hid_an_error(self, settings: Settings) -> bool:
        """Whether a handler caught what eager does not raise. The next trace then knows that."""
        suspects = self._findings.caught.seen - settings.stand_in_errors
        if not suspects:
            return False
        with settings.applied():
            hidden = not_caught_in_eager(self._subject, self._case, suspects)
        settings.stand_in_errors |= hidden
        return bool(hidden)


def _hinted(own: Settings, hint: Settings) -> Settings | None:
    """None if the hint adds nothing."""
    if hint.marks.levels:
        return replace(hint.with_options(hint.options), stand_in_errors=own.stand_in_errors)
    if hint.hooked_files <= own.hooked_files:
        return None
    return replace(own.copy(), hooked_files=own.hooked_files | hint.hooked_files)


def _hooks_avoid(undecided: Undecided, settings: Settings) -> bool:
    """Hooks a library that would split the sizes only to decide whether it prints."""
    file, line = undecided.asked_at
    if not undecided.is_pythons or file in settings.hooked_files:
        return False
    files = hookable([file]) if tests_to_print(syntax_of(file), line) else set()
    settings.hooked_files |= files
    return bool(files)


def _remedied(settings: Settings, error: BaseException, findings: Findings) -> Settings | None:
    """The remedies, from the cheapest."""
    lacking, better = set(Option) - settings.options, settings.copy()
    needs_value = isinstance(error, UnknownValue)
    if isinstance(error, NeedsBranch) and settings.marks.levels:
        # Python branches on values anyway, so only a library's test is worth avoiding.
        is_new = not error.is_users and error.level == FLAGGED
        lacking &= {Option.SAYS_COMPILING} if is_new else set()

    def adding(option: Option) -> Settings:
        return better.with_options(settings.options | {option})

    if isinstance(error, UnknownValue):
        if settings.stuck is None or settings.stuck[0] != error.place:
            better.stuck = error.place, settings.options
        if Option.SAYS_COMPILING in lacking:
            better.skipped_test = error.position if error.is_users else None
            return adding(Option.SAYS_COMPILING)
        if error.position == settings.skipped_test:
            better.skipped_test = None
    if files := hookable(_files_in_trouble(error)) - settings.hooked_files:
        better.hooked_files |= files
        return better
    if isinstance(error, TooManyOperators):
        return None
    if isinstance(error, Unjoined) and widened(better.marks, error):
        return better.with_options(settings.options)
    if Option.UNROLLS_FIXED in lacking and settings.plans.kept_fixed:
        return adding(Option.UNROLLS_FIXED)
    if Option.KNOWS_SIZE_TENSORS in lacking and needs_value:
        return adding(Option.KNOWS_SIZE_TENSORS)
    may_mind_bools = findings.comparisons.left_open and _is_from_an_exception(error)
    if Option.DECIDES_COMPARISONS in lacking and may_mind_bools:
        return adding(Option.DECIDES_COMPARISONS)
    if not needs_value or better.stuck is None:
        return None
    # The options that were added since then have not helped.
    _, useful = better.stuck
    better.stuck = None
    if isinstance(error, NeedsBranch):
        better.marks.levels[error.line] = error.level
        return better.with_options(useful)
    is_untried = Option.SIZES_FROM_VALUES in lacking
    return better.with_options(useful | {Option.SIZES_FROM_VALUES}) if is_untried else None


def _is_from_an_exception(error: BaseException) -> bool:
    """A loop or a handler that meets an exception turns it into a refusal."""
    causes = TypeError | RuntimeError | ValueError | AssertionError
    return isinstance(error, Exception) or isinstance(error.__context__, causes)


def _files_in_trouble(error: BaseException) -> list[str]:
    """Where code may have failed only because it was given a symbolic size."""
    if isinstance(error, Refusal):
        return error.files
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return model_files(reversed(frames)) if isinstance(error, TypeError | AttributeError) else []
