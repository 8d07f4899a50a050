"""Seeded arguments for an entry, at given sizes."""

import math
from typing import Any

import torch

from ..cases import Case
from ..domain import Point
from ..entries import ScalarSpec, TensorSpec
from ..structure import leaves, rebuilt


def arguments_at(case: Case, point: Point, seed: int = 0) -> dict[str, Any]:
    """Without an `in` range, floats are normally distributed, and integers are 0 or 1."""
    generator = torch.Generator().manual_seed(seed)

    def argument(path: tuple[Any, ...], spec: Any) -> Any:
        if isinstance(spec, TensorSpec):
            return _tensor(spec, [case.at(size, point) for size in spec.shape], generator)
        if not isinstance(spec, ScalarSpec):
            return spec
        if spec.type is not float:
            return spec.type(case.at(spec.dim, point))
        like = TensorSpec(torch.float64, (), spec.values or (0.5, 1.5))
        return _tensor(like, [], generator).item()

    return {name: rebuilt(spec, argument, (name,)) for name, spec in case.arguments.items()}


def _tensor(spec: TensorSpec, shape: list[int], generator: torch.Generator) -> torch.Tensor:
    if spec.example is not None and list(spec.example.shape) == shape:
        return spec.example.detach().clone(memory_format=torch.contiguous_format)
    if not spec.dtype.is_floating_point:
        first, last = spec.values or (0, 1)
        ends = math.ceil(first), min(max(math.floor(last), math.ceil(first)) + 1, 2**63 - 1)
        return torch.randint(*ends, shape, generator=generator).to(spec.dtype)
    wide = torch.promote_types(spec.dtype, torch.float32)
    if spec.values is None:
        return torch.randn(shape, generator=generator, dtype=wide).to(spec.dtype)
    return torch.empty(shape, dtype=wide).uniform_(*spec.values, generator=generator).to(spec.dtype)


def input_bytes(case: Case, point: Point) -> int:
    tensors = [spec for spec in leaves(case.arguments) if isinstance(spec, TensorSpec)]
    return sum(s.dtype.itemsize * math.prod(case.at(n, point) for n in s.shape) for s in tensors)


def allowed_point(case: Case, wanted: Any) -> Point | None:
    """The member nearest to `wanted`, as for `Domain.nearest`, whose ints keep to their `in`."""
    symbols = case.domain.limits
    aims = dict.fromkeys(symbols, wanted) if isinstance(wanted, int) else dict(wanted)
    for spec in leaves(case.arguments):
        if isinstance(spec, ScalarSpec) and spec.values and spec.dim is not None:
            symbol = case.size(spec.dim)
            aims[symbol] = int(min(max(aims.get(symbol, 1), spec.values[0]), spec.values[1]))
    return case.domain.nearest(aims)
