"""Loads one state dict by the model's own `load_state_dict`."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..base.errors import describe
from ..base.source_lines import Position, raised_at
from .reading import StateDict


@dataclass
class Misfit:
    missing: list[str] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)
    # Names that the model lacks, and that may be left out.
    dropped: list[str] = field(default_factory=list)
    error: str = ""
    position: Position | None = None


def is_weight(name: str, value: Any) -> bool:
    """Not so an epoch, say, that was saved beside the tensors."""
    return torch.is_tensor(value) or name.rpartition(".")[2] == "_extra_state"


def is_unused(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def load_state(root: torch.nn.Module, state: StateDict, unused: Sequence[str] = ()) -> Misfit:
    """A tied tensor needs only one of its names."""
    misfit = Misfit()

    def last_hook(_: torch.nn.Module, keys: Any) -> None:
        own = dict(root.named_buffers(remove_duplicate=False))
        own |= root.named_parameters(remove_duplicate=False)
        given = {own[name].untyped_storage() for name in own.keys() & state.keys()}
        for name in keys.missing_keys:
            if name not in own or own[name].untyped_storage() not in given:
                misfit.missing.append(name)
        for name in keys.unexpected_keys:
            may_go = is_unused(name, unused) or (name in state and not is_weight(name, state[name]))
            (misfit.dropped if may_go else misfit.unexpected).append(name)
        keys.missing_keys[:], keys.unexpected_keys[:] = misfit.missing, misfit.unexpected

    hooks: dict[Any, Any] = root._load_state_dict_post_hooks
    hooks[last_hook] = last_hook
    try:
        root.load_state_dict(state)
    except Exception as error:
        # PyTorch lists every problem in one message, with those of types and shapes last.
        lines = [line.strip() for line in str(error).splitlines()]
        is_list = len(lines) > 1 + bool(misfit.missing) + bool(misfit.unexpected)
        if is_list or not (misfit.missing or misfit.unexpected):
            misfit.error = lines[-1].rstrip(".") if is_list else describe(error)
            misfit.position = raised_at(error)
        return misfit
    finally:
        del hooks[last_hook]
    return Misfit(dropped=misfit.dropped)
