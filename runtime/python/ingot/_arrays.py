"""NumPy's arrays, and other libraries' by way of DLPack, in the form that the extension reads."""

import dataclasses
import sys
from typing import Any

import numpy as np

from ._arguments import Mismatch, show
from ._native import native

# NumPy has no bf16. The extension reads and gives its type of two opaque bytes as that.
BFLOAT16 = np.dtype("V2")
# In the order of the runtime's DType.
_DTYPES = tuple(map(np.dtype, ("f4", "f8", "f2", "V2", "i8", "i4", "i2", "i1", "u1", "?")))
_PLAIN = frozenset(_DTYPES) - {BFLOAT16}
# Of DLPack's kinds of device: the CPU, and memory that is pinned for CUDA.
_HOSTS = (1, 3)


@dataclasses.dataclass
class _Import:
    """The `base` of an array that came through DLPack. The capsule keeps its memory alive."""

    __array_interface__: dict[str, Any]
    capsule: Any
    source: Any


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) or hasattr(type(value), "__dlpack__")


def is_ml_bfloat16(dtype: Any) -> bool:
    """Whether it is the type that the package ml_dtypes adds to NumPy."""
    return bool(dtype.type.__name__ == "bfloat16" and dtype.isnative)


def as_array(value: Any, path: str) -> Any:
    """An ndarray over the same memory, of a type of Ingot's. Else raises Mismatch."""
    if type(value) is not np.ndarray:
        if not is_array(value):
            raise Mismatch(f"{path} is {show(value)}, not an array")
        if not isinstance(value, np.ndarray | np.generic):
            return _from_dlpack(value, path)
        if isinstance(value, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
            raise Mismatch(f"{path} has a mask, which a program would ignore; pass its filled()")
        is_scalar, value = isinstance(value, np.generic), np.asarray(value)
        if is_scalar:
            value.flags.writeable = False
    dtype = value.dtype
    if not dtype.isnative and dtype.newbyteorder() in _PLAIN:
        raise Mismatch(f"{path} is byte-swapped; pass its astype({dtype.name!r})")
    if dtype not in _PLAIN and not is_ml_bfloat16(dtype):
        raise Mismatch(f"{path} has type {dtype}, which no program takes")
    return value


def _from_dlpack(value: Any, path: str) -> Any:
    """np.from_dlpack would refuse bf16, and most versions make every array read-only."""
    # DLPack does not show that PyTorch has yet to negate a tensor.
    if hasattr(type(value), "is_neg") and value.is_neg():
        raise Mismatch(f"{path} is a negated view; pass its resolve_neg()")
    try:
        if value.__dlpack_device__()[0] not in _HOSTS:
            raise Mismatch(
                f"{path} is not in the CPU's memory; copy it there, or pass only PyTorch's tensors "
                "to a program that is a torch.nn.Module"
            )
        try:
            capsule = value.__dlpack__(max_version=(1, 0))
        except TypeError:
            capsule = value.__dlpack__()
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Mismatch(f"{path} cannot be read through DLPack: {error}") from None
    if (described := native().describe_dlpack(capsule)) is None:
        raise Mismatch(f"{path} has type {getattr(value, 'dtype', '?')}, which no program takes")
    address, number, shape, strides, is_writable = described
    dtype = _DTYPES[number]
    if not address and 0 not in shape:
        raise Mismatch(f"{path} has no memory of its own")
    interface = {
        "version": 3,
        # An empty array may have no address, but NumPy needs one.
        "data": (address or dtype.itemsize, not is_writable),
        "typestr": dtype.str,
        "shape": shape,
        "strides": tuple(step * dtype.itemsize for step in strides) if strides else None,
    }
    return np.asarray(_Import(interface, capsule, value))


def storage_offset(array: Any) -> int:
    """That of the PyTorch tensor from which `as_array` made it, or else 0."""
    source: Any = array.base.source if isinstance(array.base, _Import) else None
    return source.storage_offset() if hasattr(source, "storage_offset") else 0


def has_whole_strides(array: Any) -> bool:
    """A field of packed records may not."""
    steps = (step for size, step in zip(array.shape, array.strides, strict=True) if size > 1)
    return not any(step % array.itemsize for step in steps)


def for_runtime(array: Any) -> Any:
    """Of an array that `as_array` gave."""
    array = array.view(BFLOAT16) if is_ml_bfloat16(array.dtype) else array
    return array if has_whole_strides(array) else array.copy()


def widened(array: Any) -> Any:
    """bf16 as float32, which has each of its values exactly. Other types stay."""
    if array.dtype != BFLOAT16:
        return array
    bits = array.view(np.uint16).astype(np.uint32)
    bits <<= np.uint32(16)
    return bits.view(np.float32)


def span_of(array: Any) -> tuple[int, int]:
    """The addresses of its lowest byte and of the one past its highest."""
    if not array.size:
        return 0, 0
    first = array.__array_interface__["data"][0]
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    below, above = sum(min(x, 0) for x in reaches), sum(max(x, 0) for x in reaches)
    return first + below, first + above + array.itemsize
