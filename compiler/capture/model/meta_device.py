"""Gives memory to a model that was made on the `meta` device, for a weights file to fill.

Its other tensors, such as tables of frequencies, come from repeating the calls that made them.
"""

import gc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy
import torch
from torch import Tensor, UntypedStorage

from ..base.structure import flat, map_nested

# A call on a larger real tensor is not repeated, since that would keep the tensor alive.
_MOST_BYTES_KEPT = 16 << 20


@dataclass(frozen=True)
class _Place:
    """A meta tensor, as a view of its storage."""

    storage: UntypedStorage
    dtype: torch.dtype
    geometry: tuple[Any, ...]

    @staticmethod
    def of(tensor: Tensor) -> "_Place":
        geometry = tensor.shape, tensor.stride(), tensor.storage_offset()
        return _Place(tensor.untyped_storage(), tensor.dtype, geometry)

    def within(self, memory: UntypedStorage) -> Tensor:
        sizes, strides, offset = self.geometry
        return torch.empty(0, dtype=self.dtype).set_(memory, offset, sizes, strides)


@dataclass
class _Step:
    function: Callable[..., Any] | None  # None if it cannot be repeated.
    arguments: Any
    results: list[Any]
    read: set[UntypedStorage]
    written: set[UntypedStorage]


def _is_meta(item: Any) -> bool:
    return (
        issubclass(type(item), Tensor)
        and not torch.nn.parameter.is_lazy(item)
        and item.is_meta
        and item.layout == torch.strided
    )


def _version(tensor: Tensor) -> object:
    return object() if tensor.is_inference() else tensor._version


def _zeros(size: int) -> UntypedStorage:
    """Its pages take no memory until they are written."""
    return torch.from_numpy(numpy.zeros(size, numpy.uint8)).untyped_storage()


def _kept(item: Any) -> Any:
    if _is_meta(item):
        return _Place.of(item)
    if isinstance(item, str | torch.device) and str(item) == "meta":
        return torch.device("cpu")
    return item.detach().clone() if isinstance(item, Tensor) else item


def _is_repeatable(item: Any) -> bool:
    if isinstance(item, Tensor):
        return item.is_meta or (item.layout == torch.strided and item.nbytes <= _MOST_BYTES_KEPT)
    return not isinstance(item, torch.Generator)


class MetaTape:
    """The calls that have made or changed meta tensors."""

    def __init__(self) -> None:
        self._steps: list[_Step] = []

    def call(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if function is Tensor.__deepcopy__ and _is_meta(args[0]):
            # Its other argument holds all that has been copied so far.
            return self._record(Tensor.clone, args[:1], {}, lambda: function(*args, **kwargs))
        return self._record(function, args, kwargs, lambda: function(*args, **kwargs))

    def _record(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        run: Callable[[], Any],
    ) -> Any:
        # Before the first, there can be no meta tensor among the arguments.
        inputs = [x for x in flat((args, kwargs)) if _is_meta(x)] if self._steps else []
        versions = list(map(_version, inputs))
        result = run()
        results = list(result) if isinstance(result, tuple | list) else [result]
        read = {x.untyped_storage() for x in inputs}
        written = {x.untyped_storage() for x in results if _is_meta(x)} - read
        changed = zip(inputs, versions, strict=True)
        written |= {x.untyped_storage() for x, version in changed if _version(x) != version}
        if written:
            can_repeat = all(map(_is_repeatable, flat((args, kwargs))))
            arguments = map_nested(_kept, (list(args), dict(kwargs))) if can_repeat else None
            places = [_Place.of(x) if _is_meta(x) else None for x in results]
            self._steps.append(
                _Step(function if can_repeat else None, arguments, places, read, written)
            )
        return result

    def materialise(self, root: torch.nn.Module) -> list[str]:
        """Returns the names of the weights, which hold zeros where no call tells their values.

        Any other tensor stays as it is if its values would be random, or depend on a parameter.
        """
        weights = {n: x for n, x in root.state_dict(keep_vars=True).items() if _is_meta(x)}
        tensors = [item for item in gc.get_objects() if _is_meta(item)] if weights else []
        parameters = {x.untyped_storage() for x in root.parameters() if _is_meta(x)}
        memory = self._replayed({x.untyped_storage() for x in tensors}, parameters)
        for storage in {x.untyped_storage() for x in weights.values()} - memory.keys():
            memory[storage] = _zeros(storage.nbytes())
        for tensor in tensors:
            if (place := _Place.of(tensor)).storage in memory:
                real = place.within(memory[place.storage])
                real.requires_grad_(tensor.requires_grad and tensor.is_leaf)
                torch._C._swap_tensor_impl(tensor, real)
        self._steps.clear()
        return list(weights)

    def _replayed(
        self, wanted: set[UntypedStorage], unknown: set[UntypedStorage]
    ) -> dict[UntypedStorage, UntypedStorage]:
        needed, steps = wanted - unknown, []
        for step in reversed(self._steps):
            if step.written & needed:
                steps.append(step)
                needed |= step.read - unknown
        memory: dict[UntypedStorage, UntypedStorage] = {}
        for step in reversed(steps):
            if not _repeat(step, memory):
                for storage in step.written:
                    memory.pop(storage, None)
        return {storage: memory[storage] for storage in wanted & memory.keys()}


@torch.no_grad()
def _repeat(step: _Step, memory: dict[UntypedStorage, UntypedStorage]) -> bool:
    if step.function is None or not step.read <= memory.keys():
        return False

    def real(item: Any) -> Any:
        return item.within(memory[item.storage]) if isinstance(item, _Place) else item

    (args, kwargs), random_state = map_nested(real, step.arguments), torch.get_rng_state()
    result = step.function(*args, **kwargs)
    results = list(result) if isinstance(result, tuple | list) else [result]
    for place, value in zip(step.results, results, strict=True):
        if place is not None and place.storage not in step.read:
            memory.setdefault(place.storage, _zeros(place.storage.nbytes()))
            place.within(memory[place.storage]).copy_(value)
    return torch.equal(random_state, torch.get_rng_state())
