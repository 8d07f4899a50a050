"""Runs an entry on real tensors, and compares its calls with those that the trace stands for."""

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .. import running
from ..cases import Case
from ..devices import redirected
from ..domain import Point
from ..errors import Interrupt, interrupts, is_called_by_user, refuse, throw
from ..origins import ModuleStack
from ..standard_modules import traceable_modules
from ..subject import Subject
from ..trace import Trace
from .call_log import Call, CallLog, agree, count_at, expanded, repeats
from .inputs import allowed_point, arguments_at, input_bytes

SHORT_LENGTHS = (1, 2, 3)
MODERATE_LENGTHS = (70, 35, 18, 9)
# The moderate length is the longest that needs no more calls than this.
MODERATE_CALLS = 8_000
MOST_CALLS = 100_000
MOST_INPUT_BYTES = 1 << 28


class _Enough(Interrupt):
    pass


class _Logging(TorchFunctionMode):
    def __init__(self, log: CallLog) -> None:
        super().__init__()
        self.log = log

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        func, args, kwargs = redirected(func, args, kwargs or {})
        if self.log.muted:
            return func(*args, **kwargs)
        summary = self.log.summary(args, kwargs)
        result = func(*args, **kwargs)
        self.log.record(func, summary, result, is_called_by_user(sys._getframe(1)))
        return result


@contextmanager
def eagerly(
    subject: Subject, sink: Callable[[Call], None] | None = None, gradients: bool = False
) -> Iterator[None]:
    """The model runs as plain PyTorch inside this. Each of its calls goes to the sink."""
    log = CallLog(subject.snapshot.seen, sink)
    log.muted = int(sink is None)
    with (
        interrupts(),
        running.entry(None, log),
        torch.set_grad_enabled(gradients),
        _Logging(log),
        subject.libraries.watching(),
    ):
        yield


def call_eagerly(subject: Subject, case: Case, point: Point) -> None:
    with eagerly(subject):
        subject.target(case)(arguments_at(case, point))


def error_at(subject: Subject, case: Case, point: Point) -> Exception | None:
    """What eager raises for a case at these sizes, if anything."""
    try:
        with subject.unchanged():
            call_eagerly(subject, case, point)
    except Exception as error:
        return error
    return None


def check_loops(subject: Subject, trace: Trace) -> None:
    """Catches Python state that the tracer could not see, if it shows at short lengths."""
    loops = list(repeats(trace.calls))
    if not loops and not trace.has_runs:
        return
    lengths = {
        s for loop in loops if not isinstance(loop.count, int) for s in loop.count.free_symbols
    }
    lengths = lengths or set(trace.case.domain.limits)
    aims = [dict.fromkeys(lengths, n) for n in (*SHORT_LENGTHS, *MODERATE_LENGTHS)]
    points = [p for aim in aims if (p := allowed_point(trace.case, aim)) is not None]
    short, moderate = points[: len(SHORT_LENGTHS)], points[len(SHORT_LENGTHS) :]
    affordable = [point for point in moderate if count_at(trace.calls, point) <= MODERATE_CALLS]
    chosen = {tuple(point.values()): point for point in short + (affordable or moderate[-1:])[:1]}
    for point in chosen.values():
        if input_bytes(trace.case, point) <= MOST_INPUT_BYTES:
            with subject.unchanged():
                compare_calls(subject, trace, point)


def _same_function(a: Call, b: Call) -> bool:
    return bool(a.function == b.function)


def compare_calls(subject: Subject, trace: Trace, point: Point, most: int = MOST_CALLS) -> None:
    """Outside loops, only the user's own calls count: libraries treat symbolic sizes specially."""
    counts_all = any(repeats(trace.calls))
    expected = (call for call in expanded(trace.calls, point) if counts_all or call.is_direct)
    # Generated values need not be the sizes that the trace took them for.
    are_alike = _same_function if trace.settings.value_sizes else agree
    done, modules = 0, ModuleStack(subject.module_names)

    def differ(eager: Call | None, traced: Call | None) -> None:
        ours, theirs = (f"calls {c.name}" if c else "has finished" for c in (traced, eager))
        what = f"eager {theirs} where the trace {ours}"
        if eager and ours == theirs:
            what = f"eager passes other sizes or numbers to {eager.name}"
        if sizes := trace.case.point_in_words(point):
            what = f"at {sizes}, {what}"
        if modules.calls:
            what = f"{what} in {modules.calls[-1].name}"
        refuse(
            f"{what}: the model depends on Python state that the tracer cannot see",
            "keep what changes between turns in local variables or tensors",
        )

    def sink(call: Call) -> None:
        nonlocal done
        if counts_all or call.is_direct:
            traced, done = next(expected, None), done + 1
            if traced is None or not are_alike(call, traced):
                differ(call, traced)
            if done == most:
                throw(_Enough())

    arguments = arguments_at(trace.case, point)
    try:
        with (
            trace.settings.applied(),
            traceable_modules(),
            modules.following(),
            eagerly(subject, sink, trace.settings.is_differentiated),
        ):
            subject.target(trace.case)(arguments)
            if (traced := next(expected, None)) is not None:
                differ(None, traced)
    except _Enough:
        return
    except Exception as error:
        *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
        if raiser.f_code in (sink.__code__, differ.__code__):
            raise
        # Generated values may fail an assertion or an index check. The calls up to there agreed.
