"""Unusual values for a call's arguments, to lead it down other sides of its branches."""

import math
import random
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..base.structure import leaves, rebuilt
from ..model.entries import ScalarSpec, TensorSpec

# Floats take a scale and a shift. Numbers of a declared range keep to a part of it, and other
# integers to these ends.
_FLOATS = (
    *((1, 0), (1, 3), (1, -3), (0, 0), (0.1, 0), (10, 0), (0.1, 0.5), (-1, 0), (1e-3, 0), (1e3, 0)),
    *((0.1, 1), (0.1, -1), (10, 30), (10, -30), (0, 1), (3, 0), (1e3, 1e4), (1e3, -1e4), (1e-7, 0)),
)
_PARTS = ((0, 1), (0.9, 1), (0, 0.1), (0, 0), (1, 1), (0.4, 0.6), (0, 0.5))
_INTEGERS = ((0, 1), (1, 1), (0, 3), (0, 0), (2, 9), (-3, 3), (0, 100), (-9, -1))
# The first variations treat all arguments alike, and the rest each in its own way.
_ALIKE = len(_FLOATS)
# Those after this many also put one of these in each floating tensor.
FINITE = 3 * _ALIKE
_SPECIAL = (math.inf, math.nan, -math.inf)
COUNT = FINITE + len(_SPECIAL)


def varied(
    specs: Mapping[str, Any], arguments: dict[str, Any], variation: int, is_example: bool
) -> dict[str, Any]:
    """`variation` is below COUNT. An example keeps its integers, which are likely to be valid."""
    chooser, generator = random.Random(variation), torch.Generator().manual_seed(variation)
    given = iter(leaves(arguments))

    def argument(path: tuple[Any, ...], spec: Any) -> Any:
        item, way = next(given), variation if variation < _ALIKE else chooser.getrandbits(16)
        if isinstance(spec, ScalarSpec) and spec.type is float:
            number = torch.tensor(item, dtype=torch.float64, device="cpu")
            return _floats(number, spec.values, way, generator).item()
        if not isinstance(spec, TensorSpec):
            return item
        if not item.is_floating_point():
            return item if is_example else _integers(item, spec.values, way, generator)
        if variation < FINITE or spec.values or not item.numel():
            return _floats(item, spec.values, way, generator)
        item.view(-1)[chooser.randrange(item.numel())] = _SPECIAL[variation - FINITE]
        return item

    return {name: rebuilt(spec, argument, (name,)) for name, spec in specs.items()}


def _part(ends: tuple[float, float], way: int) -> tuple[float, float]:
    first, last = (ends[0] * (1 - share) + ends[1] * share for share in _PARTS[way % len(_PARTS)])
    return first, last


def _floats(
    x: Tensor, ends: tuple[float, float] | None, way: int, generator: torch.Generator
) -> Tensor:
    if ends is not None:
        return x.double().uniform_(*_part(ends, way), generator=generator).to(x.dtype)
    scale, shift = _FLOATS[way % len(_FLOATS)]
    return x * scale + shift


def _integers(
    x: Tensor, ends: tuple[float, float] | None, way: int, generator: torch.Generator
) -> Tensor:
    if x.dtype == torch.bool:
        ends = ends or (0, 1)
    wanted = _part(ends, way) if ends else _INTEGERS[way % len(_INTEGERS)]
    low, high = ends or (torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    first, last = (min(max(round(n), math.ceil(low)), math.floor(high), 2**63 - 2) for n in wanted)
    return torch.randint(first, last + 1, x.shape, generator=generator, device="cpu").to(x.dtype)
