"""Makes the random numbers of a model's construction the same in every process."""

import random
import sys
from collections.abc import Callable

import torch


def seed_everything() -> None:
    random.seed(0)
    torch.manual_seed(0)
    import numpy.random

    numpy.random.seed(0)
    # A generator that is made without a seed asks the system for one through these.
    random.Random.seed = _seeded(random.Random.seed)  # type: ignore[method-assign]
    entropy = random.Random(0)
    setattr(sys.modules["numpy.random.bit_generator"], "randbits", entropy.getrandbits)  # noqa: B010


def _seeded(seed: Callable[..., None]) -> Callable[..., None]:
    entropy = random.Random(1)
    return lambda self, a=None, version=2: seed(self, entropy.random() if a is None else a, version)
