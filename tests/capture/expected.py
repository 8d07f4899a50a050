"""The decorator by which a model says what is expected of it. It imports nothing of Ingot's."""

from dataclasses import dataclass, field

import torch


@dataclass
class Expected:
    """A refusal must name the line that ends in `# here`. `skipped` is what cannot be verified."""

    entries: tuple = ("forward(x: f32[T, 3])",)
    dims: dict = field(default_factory=lambda: {"T": (1, 4096)})
    at: tuple = (1, 2, 3, 5, 17, 66)
    loops: int | None = None
    whiles: int | None = None
    variants: int | None = None
    refusal: str | None = None
    skipped: str | None = None
    assumes: dict | None = None
    # Whether the decorated function returns the model.
    is_factory: bool = False
    # Absolute and relative, for results in half types.
    tolerance: float | None = None


def expect(*entries, **fields):
    def decorate(model):
        model.expected = Expected(*([entries] if entries else []), **fields)
        return model

    return decorate


def instance(model):
    torch.manual_seed(0)
    if hasattr(model, "expected") and model.expected.is_factory:
        return model()
    if not isinstance(model, type):
        return model
    model = model()
    return model.eval() if isinstance(model, torch.nn.Module) and model.training is True else model
