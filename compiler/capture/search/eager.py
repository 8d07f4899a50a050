"""Runs an entry on real tensors, to tell the model's own failures from the tracer's."""

import functools

import torch

from ..adapters.source.caught_errors import Catch, CaughtErrors
from ..base.errors import interrupts
from ..heap.library_watch import OnHandler
from ..model.cases import Case
from ..model.devices import cuda_on_cpu
from ..model.inputs import arguments_at
from ..model.subject import Subject
from ..sizes.domain import Point

MOST_INPUT_BYTES = 1 << 28
# Where eager is asked about an error. After the first, only sizes that are cheap to run.
_SMALL, _MEDIUM, _LARGE, _CHEAP_INPUT_BYTES = 3, 16, 97, 1 << 20


def call_eagerly(
    subject: Subject, case: Case, point: Point, on_handler: OnHandler | None = None
) -> None:
    arguments = arguments_at(case.arguments, functools.partial(case.at, point=point))
    with interrupts(), torch.no_grad(), cuda_on_cpu(), subject.libraries.watching(None, on_handler):
        subject.target(case)(arguments)


def error_at(
    subject: Subject, case: Case, point: Point, on_handler: OnHandler | None = None
) -> Exception | None:
    """What eager raises for a case at these sizes, if anything."""
    try:
        with subject.unchanged():
            call_eagerly(subject, case, point, on_handler)
    except Exception as error:
        return error
    return None


def not_caught_in_eager(subject: Subject, case: Case, catches: set[Catch]) -> set[Catch]:
    """Those that eager does not have at every size that is tried."""
    near = [case.point_near(_SMALL), case.point_near(_MEDIUM)]
    # One axis at a time: 97 rows of 97 tokens are few bytes, but much work.
    near += [case.point_near(_SMALL, {axis: _LARGE}) for axis in case.domain.limits]
    points = {tuple(point.values()): point for point in near if point is not None}
    runs = [
        _catches_at(subject, case, point)
        for number, point in enumerate(points.values())
        if case.input_bytes(point) <= (_CHEAP_INPUT_BYTES if number else MOST_INPUT_BYTES)
    ]
    return {catch for catch in catches if not runs or any(catch not in run for run in runs)}


def _catches_at(subject: Subject, case: Case, point: Point) -> set[Catch]:
    caught = CaughtErrors()
    error_at(subject, case, point, lambda frame, error: caught.note(error))
    return caught.seen
