"""A model, its entries, and the sizes at which it is compared with eager."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from compiler.capture.capture import capture
from compiler.capture.entries import dimension, parse_entry
from tests.operators.agreement import assert_agree

CASES = {}


@dataclass
class Case:
    build: Callable
    entries: list
    dims: dict = field(default_factory=dict)

    def model(self, *arguments):
        torch.manual_seed(0)
        return self.build(*arguments).eval()

    def points(self):
        """The least sizes, and two odd ones. All dimensions differ from one another."""
        return [
            {name: min(low + (i + 1) * step, high) for i, (name, (low, high)) in ranges}
            for step in (0, 2, 9)
            for ranges in [enumerate(self.dims.items())]
        ]

    def inputs(self, entry, sizes):
        symbols = {dimension(name): size for name, size in sizes.items()}
        inputs = []
        for spec in entry.arguments.values():
            shape = [n if isinstance(n, int) else int(n.subs(symbols)) for n in spec.shape]
            low, high = spec.values or (0, 1)
            if spec.dtype.is_floating_point:
                inputs.append(torch.randn(shape, dtype=spec.dtype))
            else:
                inputs.append(torch.randint(int(low), int(high) + 1, shape).to(spec.dtype))
        return inputs

    def check(self, model, make_runner):
        run = make_runner(capture(model, self.entries, self.dims))
        for text in self.entries:
            entry = parse_entry(text, self.dims)
            eager = model if entry.name == "forward" else getattr(model, entry.name)
            for sizes in self.points():
                inputs = self.inputs(entry, sizes)
                try:
                    assert_agree(run(entry.name, inputs), eager, inputs, list(entry.arguments))
                except AssertionError as error:
                    error.add_note(f"in {entry.name} at {sizes}")
                    raise


def case(*entries, **dims):
    """Registers a function that builds a model. Each keyword is a dimension's range."""

    def register(build):
        CASES[build.__name__] = Case(build, list(entries), dims)
        return build

    return register


def with_trained_look(model):
    """Fresh norms and biases are all zeros and ones, which would hide mistakes."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if tensor.is_floating_point() and tensor.numel() and tensor.min() == tensor.max():
                tensor += torch.rand_like(tensor) * 0.4 - (0 if "var" in name else 0.2)
    return model
