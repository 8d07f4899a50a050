"""A key-value cache in buffers of the model, which become the program's state."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from transformers import Cache, DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer


def is_plain(cache: Any) -> bool:
    """Whether it holds only keys and values, each with one position for each token."""
    kinds = (DynamicLayer, DynamicSlidingWindowLayer)
    if type(cache) is not DynamicCache or any(type(layer) not in kinds for layer in cache.layers):
        return False
    used = [layer.is_initialized for layer in cache.layers]
    # A configuration may count more layers than the decoder has.
    return any(used) and used == sorted(used, reverse=True)


def room_for(sample: Tensor, positions: int) -> Tensor:
    return sample.new_zeros((*sample.shape[:-2], positions, sample.shape[-1]))


class _Buffers(nn.Module):
    keys: Tensor
    values: Tensor

    def __init__(self, sample: Any, positions: int) -> None:
        super().__init__()
        self.register_buffer("keys", room_for(sample.keys, positions), persistent=False)
        self.register_buffer("values", room_for(sample.values, positions), persistent=False)


class _Layer(DynamicLayer):  # type: ignore[misc]
    """Acts as a layer that grows. It keeps all of a sliding window's past, which masks hide."""

    def __init__(self, buffers: _Buffers, length: int) -> None:
        super().__init__()
        self._buffers, self.is_initialized = buffers, True
        self._show(length)

    def _show(self, length: int) -> None:
        self._length = length
        self.keys = self._buffers.keys[..., :length, :]
        self.values = self._buffers.values[..., :length, :]

    def get_seq_length(self) -> int:
        return self._length

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Any, Any]:
        end = self._length + keys.shape[-2]
        self._buffers.keys[..., self._length : end, :] = keys
        self._buffers.values[..., self._length : end, :] = values
        self._show(end)
        return self.keys, self.values


class StoredCache(nn.Module):
    def __init__(self, sample: Any, positions: int) -> None:
        super().__init__()
        self.layers: Sequence[Any] = nn.ModuleList(  # type: ignore[assignment]
            _Buffers(layer, positions) for layer in sample.layers if layer.is_initialized
        )

    def filled(self, length: int) -> Cache:
        """The cache of the first `length` positions. What follows them is overwritten."""
        return Cache(layers=[_Layer(buffers, length) for buffers in self.layers])
