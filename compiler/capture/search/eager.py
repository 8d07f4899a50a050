"""Runs an entry on real tensors, to tell the model's own failures from the tracer's."""

import functools

import torch

from ..base.errors import interrupts
from ..model.cases import Case
from ..model.devices import cuda_on_cpu
from ..model.inputs import arguments_at
from ..model.subject import Subject
from ..sizes.domain import Point

MOST_INPUT_BYTES = 1 << 28


def call_eagerly(subject: Subject, case: Case, point: Point) -> None:
    arguments = arguments_at(case.arguments, functools.partial(case.at, point=point))
    with interrupts(), torch.no_grad(), cuda_on_cpu(), subject.libraries.watching():
        subject.target(case)(arguments)


def error_at(subject: Subject, case: Case, point: Point) -> Exception | None:
    """What eager raises for a case at these sizes, if anything."""
    try:
        with subject.unchanged():
            call_eagerly(subject, case, point)
    except Exception as error:
        return error
    return None
