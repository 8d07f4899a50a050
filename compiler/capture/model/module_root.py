"""The module that names a model's weights."""

from collections.abc import Mapping
from typing import Any

import torch

from ..base.introspection import is_a
from ..heap.referrers import Cell


def root_module(model: Any) -> torch.nn.Module:
    """The weights of an object that is no module go by its attributes."""
    owner = getattr(model, "__self__", model)
    if isinstance(model, torch.ScriptMethod):
        owner = torch.jit._recursive.wrap_cpp_module(model.owner)
    if isinstance(owner, torch.nn.Module):
        return owner
    members = dict(owner) if isinstance(owner, Mapping) else dict(getattr(owner, "__dict__", {}))
    code = getattr(owner, "__code__", None)
    if code is not None:
        members |= {name: owner.__globals__.get(name) for name in code.co_names}
        for name, cell in zip(code.co_freevars, owner.__closure__ or (), strict=True):
            members[name] = next(iter(Cell(cell, name).read()), None)
    modules: dict[str, torch.nn.Module] = {
        name: item for name, item in members.items() if is_a(item, torch.nn.Module)
    }
    parameters = {n: item for n, item in members.items() if is_a(item, torch.nn.Parameter)}
    if code is not None and len(modules) == 1 and not parameters:
        return modules.popitem()[1]
    root = torch.nn.Module()
    root._modules.update(modules)
    root._parameters.update(parameters)
    return root
