"""Safetensors files. Capture needs only PyTorch, so the `safetensors` package may be absent."""

import json
import math
import mmap
from collections.abc import Mapping
from typing import BinaryIO

import torch

from ..ir.nodes import DTYPE_NAMES

_DTYPES = {name.upper(): dtype for dtype, name in DTYPE_NAMES.items()} | {
    # A program has none of these, but a load hook may convert them.
    "U16": torch.uint16,
    "U32": torch.uint32,
    "U64": torch.uint64,
    "C64": torch.complex64,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E4M3FNUZ": torch.float8_e4m3fnuz,
    "F8_E5M2": torch.float8_e5m2,
    "F8_E5M2FNUZ": torch.float8_e5m2fnuz,
    "F8_E8M0": torch.float8_e8m0fnu,
}


def tensor_bytes(tensor: torch.Tensor) -> memoryview:
    flat = tensor.detach().resolve_neg().contiguous().reshape(-1)
    return memoryview(flat.as_strided([flat.numel()], [1]).view(torch.uint8).numpy())


def write_safetensors(tensors: Mapping[str, torch.Tensor], file: BinaryIO) -> None:
    """Streams them, shared memory included. Larger elements come first, which aligns them all."""
    ordered = sorted(tensors.items(), key=lambda pair: -pair[1].element_size())
    header, end = {}, 0
    for name, tensor in ordered:
        span = [end, end := end + tensor.nbytes]
        dtype = DTYPE_NAMES[tensor.dtype].upper()
        header[name] = {"dtype": dtype, "shape": list(tensor.shape), "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for _, tensor in ordered:
        file.write(tensor_bytes(tensor))


def map_safetensors(path: str) -> dict[str, torch.Tensor]:
    """Each tensor has a storage of its own, and writing to it leaves the file as it is."""
    with open(path, "rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, row in header.items():
        dtype, shape, (first, end) = _DTYPES[row["dtype"]], row["shape"], row["data_offsets"]
        count = math.prod(shape)
        if end - first != count * dtype.itemsize or not 0 <= first <= end <= len(content) - start:
            raise ValueError(f"the bytes of {name!r} are cut short or do not match its shape")
        flat = (
            torch.frombuffer(content, dtype=dtype, count=count, offset=start + first)
            if count
            else torch.zeros(0, dtype=dtype, device="cpu")
        )
        tensors[name] = flat.view(shape)
    return tensors
