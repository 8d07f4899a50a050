"""Spares a build the import of Dynamo, which takes as long as that of the rest of PyTorch.

Symbolic sizes and fake tensors import it only to read a few settings.
"""

import importlib
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

_DYNAMO = "torch._dynamo"


def _module(name: str, **members: Any) -> types.ModuleType:
    module = types.ModuleType(name)
    vars(module).update(members)
    return module


_CONFIG = _module(
    f"{_DYNAMO}.config",
    fake_tensor_cache_enabled=False,
    fake_tensor_cache_crosscheck_enabled=False,
    _custom_ops_profile=None,
)
_STAND_INS = [
    _module(_DYNAMO, config=_CONFIG, disable=lambda function, *_, **options: function),
    _module("torch.fx.experimental.validator", translation_validation_enabled=lambda: False),
    _CONFIG,
]


def without_dynamo[T](action: Callable[[], T]) -> T:
    """If the action turns out to need more of Dynamo, it runs again with the real one."""
    if _DYNAMO in sys.modules:
        return action()
    sys.modules.update({module.__name__: module for module in _STAND_INS})
    vars(torch)["_dynamo"] = _STAND_INS[0]
    try:
        return action()
    except (ImportError, AttributeError):
        pass
    finally:
        del vars(torch)["_dynamo"]
        for module in _STAND_INS:
            del sys.modules[module.__name__]
    importlib.import_module(_DYNAMO)
    return action()
