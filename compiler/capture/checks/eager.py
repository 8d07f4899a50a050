"""Runs an entry on real tensors, to tell the model's own failures from the tracer's."""

import functools

import torch

from ..cases import Case
from ..devices import cuda_on_cpu
from ..domain import Point
from ..errors import interrupts
from ..inputs import arguments_at
from ..subject import Subject

MOST_INPUT_BYTES = 1 << 28


def error_at(subject: Subject, case: Case, point: Point) -> Exception | None:
    """What eager raises for a case at these sizes, if anything."""
    arguments = arguments_at(case.arguments, functools.partial(case.at, point=point))
    try:
        with subject.unchanged(), interrupts(), torch.no_grad(), cuda_on_cpu():
            with subject.libraries.watching():
                subject.target(case)(arguments)
    except Exception as error:
        return error
    return None
