"""CUDA tensors over the emulator's memory, since a CPU build of PyTorch has none."""

import collections
import types

import torch

from . import bindings

_EMPTY = torch.empty


class FakeCudaTensor(torch.Tensor):
    """Has only what ingot asks of a tensor. `offset` is in elements."""

    def __new__(cls, shape, dtype, offset=0):
        tensor = cls._make_wrapper_subclass(cls, shape, dtype=dtype, device="cuda:0")
        tensor.address = (
            bindings.make("cuMemAlloc_v2", tensor.nbytes + 64) + offset * dtype.itemsize
        )
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise NotImplementedError(func)

    def data_ptr(self):
        return self.address

    def detach(self):
        return self

    def as_subclass(self, cls):
        return self

    def contiguous(self):
        return self


def to_gpu(tensor, stream, offset=0):
    fake = FakeCudaTensor(tensor.shape, tensor.dtype, offset)
    bindings.call("cuMemcpyHtoDAsync_v2", fake.address, tensor.data_ptr(), tensor.nbytes, stream)
    return fake


def to_host(fake, stream):
    """Waits for `stream` alone."""
    tensor = _EMPTY(fake.shape, dtype=fake.dtype)
    bindings.call("cuMemcpyDtoHAsync_v2", tensor.data_ptr(), fake.address, fake.nbytes, stream)
    bindings.call("cuStreamSynchronize", stream)
    return tensor


def install(monkeypatch):
    """Returns PyTorch's current stream, whose `cuda_stream` a test may change."""
    reused = collections.deque()

    def alternate_results(first, second):
        """From now on, as PyTorch's allocator does while a caller holds the last result."""
        reused.extend([*first, *second])

    def empty(*shape, device=None, **options):
        if device is not None and torch.device(device).type == "cuda":
            reused.rotate(-1)
            return reused[-1] if reused else FakeCudaTensor(*shape, **options)
        return _EMPTY(*shape, device=device, **options)

    current = types.SimpleNamespace(cuda_stream=bindings.make("cuStreamCreate", 1))
    current.alternate_results = alternate_results
    monkeypatch.setattr(torch, "empty", empty)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: current)
    return current
