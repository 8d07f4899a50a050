"""What a test model's decorator says of it. A refusal must name the line that ends in `# here`."""

from dataclasses import dataclass, field

import torch


@dataclass
class Expected:
    entry: str = "forward(x: f64[T, 3])"
    dims: dict = field(default_factory=lambda: {"T": (1, 4096)})
    at: tuple = (1, 2, 5, 9)
    # In the forward pass. The backward pass may repeat them, but never unrolls one.
    loops: int | None = None
    refusal: str | None = None


def expect(*entry, **fields):
    def decorate(model):
        model.expected = Expected(*entry, **fields)
        return model

    return decorate


def instance(model):
    torch.manual_seed(0)
    return model().double() if isinstance(model, type) else model
