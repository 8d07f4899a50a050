"""Every case that a contender can be given, by its name."""

from collections.abc import Callable
from functools import partial

from torch import nn

from . import cases
from .sweep import architectures

SWEEP_BATCHES = (1, 8)

CASES = cases.CASES | {
    f"{name}_b{batch}": cases.Case(
        partial(architectures.model, name),
        partial(architectures.inputs, name, batch),
        *architectures.declaration(name),
        partial(architectures.calibrate, name),
    )
    for name in architectures.ARCHITECTURES
    for batch in SWEEP_BATCHES
}


def __getattr__(name: str) -> Callable[[], nn.Module]:
    """Lets `ingot build --model tests.benchmarks.catalog:NAME` find a case's model."""
    if name not in CASES:
        raise AttributeError(name)
    return CASES[name].model
