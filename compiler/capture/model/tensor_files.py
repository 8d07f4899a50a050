"""Safetensors files. Capture needs only PyTorch, so the `safetensors` package may be absent."""

import json
import os
from collections.abc import Mapping
from typing import BinaryIO

import torch

from ..ir.nodes import DTYPE_NAMES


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
    """Of a file that `write_safetensors` wrote."""
    content = torch.from_file(path, size=os.path.getsize(path), dtype=torch.uint8, device="cpu")
    start = 8 + int(content[:8].view(torch.int64))
    dtypes = {name.upper(): dtype for dtype, name in DTYPE_NAMES.items()}
    return {
        name: content[start:][slice(*row["data_offsets"])]
        .view(dtypes[row["dtype"]])
        .view(row["shape"])
        for name, row in json.loads(content[8:start].numpy().tobytes()).items()
    }
