"""Makes the random numbers of a model's construction the same in every process."""

import random
from collections.abc import Callable

import numpy.random
import torch

from ..base.patching import Patch


def seed_everything() -> None:
    random.seed(0)
    torch.default_generator.manual_seed(0)
    numpy.random.seed(0)


def seeding_patches() -> list[Patch]:
    """A generator that is made without a seed asks the system for one through these."""
    return [
        (random.Random, "seed", _seeded(random.Random.seed)),
        (numpy.random.bit_generator, "randbits", random.Random(0).getrandbits),
    ]


def _seeded(seed: Callable[..., None]) -> Callable[..., None]:
    entropy = random.Random(1)
    return lambda self, a=None, version=2: seed(self, entropy.random() if a is None else a, version)
