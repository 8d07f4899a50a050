"""Gives the eager model the weights files' values, as its user would."""

import json
import os
from collections.abc import Sequence

import torch

from ..errors import Kind, Refusal


def _read(paths: Sequence[str]) -> dict[str, torch.Tensor]:
    found: dict[str, torch.Tensor] = {}
    for path in paths:
        with open(path, "rb") as file:
            start = file.read(9)
        if start[8:] == b"{":
            import safetensors.torch

            found |= safetensors.torch.load_file(path)
        elif start.lstrip().startswith(b"{"):
            with open(path, encoding="utf-8") as index:
                shards = sorted(set(json.load(index)["weight_map"].values()))
            found |= _read([os.path.join(os.path.dirname(path), shard) for shard in shards])
        else:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            nested = [part for part in checkpoint.values() if isinstance(part, dict)]
            for table in (*reversed(nested), checkpoint):
                found |= {name: item for name, item in table.items() if torch.is_tensor(item)}
    return found


def load_weights(root: torch.nn.Module, paths: Sequence[str]) -> None:
    """By `load_state_dict`, so that the model's own hooks run. A tied tensor needs one name."""
    tensors, own = _read(paths), root.state_dict(keep_vars=True)
    try:
        missing = root.load_state_dict(tensors, strict=False).missing_keys
    except RuntimeError as error:
        reason = f"PyTorch cannot load {{weights}} ({str(error).splitlines()[-1].strip()})"
        raise Refusal(reason, "supply the weights of this model", kind=Kind.DECLARATION) from error
    loaded = {own[name].untyped_storage().data_ptr() for name in tensors.keys() & own.keys()}
    for name in missing:
        if torch.is_tensor(own.get(name)) and own[name].untyped_storage().data_ptr() not in loaded:
            raise Refusal(f"{{weights}} has no {name}", "supply it", kind=Kind.DECLARATION)
