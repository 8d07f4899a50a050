"""Seeded arguments for an entry, at given sizes."""

import enum
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..base.structure import leaves, rebuilt
from .entries import ScalarSpec, TensorSpec


class Values(enum.Enum):
    """What fills the tensors. All keep to a range that the entry gives with `in`."""

    # Normally distributed floats, and the integers 0 and 1.
    RANDOM = enum.auto()
    EXAMPLE = enum.auto()
    # Floats between 0 and 1, and the greatest integer: probabilities, and masks that hide nothing.
    POSITIVE = enum.auto()
    # Integers that equal the greatest size: the lengths of a batch with no padding.
    LENGTHS = enum.auto()
    ZEROS = enum.auto()
    LARGE = enum.auto()
    SMALL = enum.auto()


_SCALES = {Values.ZEROS: 0.0, Values.LARGE: 1e3, Values.SMALL: 1e-3}


def arguments_at(
    specs: Mapping[str, Any],
    size: Callable[[Any], int],
    seed: int = 0,
    values: Values = Values.RANDOM,
) -> dict[str, Any]:
    """`size` gives the value of each size in the specs."""
    generator = torch.Generator().manual_seed(seed)
    tensors = [spec for spec in leaves(specs) if isinstance(spec, TensorSpec)]
    sizes = [n for spec in tensors for n in spec.shape]
    longest = max(map(size, [n for n in sizes if not isinstance(n, int)] or sizes), default=1)

    def argument(path: tuple[Any, ...], spec: Any) -> Any:
        if isinstance(spec, ScalarSpec) and spec.type is float:
            if values is Values.EXAMPLE and spec.example is not None:
                return float(spec.example)
            return _floats(spec.values or (0.5, 1.5), [], Values.RANDOM, generator).item()
        if not isinstance(spec, TensorSpec):
            return spec.type(size(spec.dim)) if isinstance(spec, ScalarSpec) else spec
        shape = list(map(size, spec.shape))
        if values is Values.EXAMPLE and spec.example is not None and [*spec.example.shape] == shape:
            return spec.example.detach().clone(memory_format=torch.contiguous_format)
        if spec.dtype.is_floating_point:
            return _floats(spec.values, shape, values, generator).to(spec.dtype)
        first, last = spec.values or (0, longest if values is Values.LENGTHS else 1)
        first, last = math.ceil(first), min(max(math.floor(last), math.ceil(first)), 2**63 - 2)
        fixed = {Values.POSITIVE: last, Values.LENGTHS: longest, Values.ZEROS: 0}
        if values in fixed:
            first = last = min(max(fixed[values], first), last)
        return torch.randint(first, last + 1, shape, generator=generator, device="cpu").to(
            spec.dtype
        )

    return {name: rebuilt(spec, argument, (name,)) for name, spec in specs.items()}


def _floats(
    ends: tuple[float, float] | None, shape: list[int], values: Values, generator: torch.Generator
) -> torch.Tensor:
    numbers = torch.empty(shape, dtype=torch.float64, device="cpu")
    if ends is not None or values in (Values.POSITIVE, Values.LENGTHS):
        return numbers.uniform_(*(ends or (0.05, 0.95)), generator=generator)
    return numbers.normal_(generator=generator) * _SCALES.get(values, 1)
