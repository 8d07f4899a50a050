"""A model and its entries. It imports nothing of Ingot's, since it is among the model's sources."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

CASES = {}


@dataclass
class Case:
    build: Callable
    entries: list
    dims: dict = field(default_factory=dict)
    # The file of a branch whose one side no input can take.
    unreached: str | None = None

    def model(self, *arguments):
        torch.manual_seed(0)
        return self.build(*arguments).eval()


def case(*entries, unreached=None, **dims):
    """Registers a function that builds a model. Each other keyword is a dimension's range."""

    def register(build):
        CASES[build.__name__] = Case(build, list(entries), dims, unreached)
        return build

    return register


def with_trained_look(model):
    """Fresh norms and biases are all zeros and ones, which would hide mistakes."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if tensor.is_floating_point() and tensor.numel() and tensor.min() == tensor.max():
                tensor += torch.rand_like(tensor) * 0.4 - (0 if "var" in name else 0.2)
    return model
