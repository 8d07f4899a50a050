"""A `.pt2` file of `torch.export`, as a model to trace."""

import logging
import os
from collections.abc import Sequence

import torch

from ..base.errors import Kind, Refusal, describe
from .signatures import suggestion


def load_exported(name: str, declared: Sequence[str]) -> torch.nn.Module:
    """`name` is a path, or the end of a declared file's."""
    matches = [path for path in declared if f"/{path}".endswith(f"/{name}")]
    path = matches[0] if matches else name
    if not os.path.isfile(path):
        raise Refusal(
            f"there is no file {name}{suggestion(name, declared)}",
            "add it to {data}",
            kind=Kind.DECLARATION,
        )
    logging.getLogger("torch.export").setLevel(logging.CRITICAL)
    try:
        with torch._C.DisableTorchFunction():
            module: torch.nn.Module = torch.export.load(path).module()
    except Exception as error:
        reason = f"{name} is no file of torch.export.save ({describe(error)})"
        raise Refusal(
            reason, "export it again with this version of PyTorch", kind=Kind.DECLARATION
        ) from error
    return module
