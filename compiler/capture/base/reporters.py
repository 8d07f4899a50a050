"""The functions that really only print, log or fail, whatever they are called."""

import logging
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import torch

# transformers adds the last three to Python's class.
_LEVELS = (
    *("debug", "info", "warn", "warning", "error", "critical", "exception", "log"),
    *("info_once", "warning_once", "warning_advice"),
)
_FUNCTIONS = (
    *(warnings.warn, torch._assert, torch._assert_async, torch._check_with),
    *(torch._check, torch._check_tensor_all, torch._check_tensor_all_with),
    *(torch.autograd.profiler.record_function, torch.cuda.nvtx.range, torch.cuda.nvtx.range_push),
    *(getattr(logging, level) for level in _LEVELS if hasattr(logging, level)),
)


def _is_console(stream: Any) -> bool:
    """Text in any other stream could be read back."""
    try:
        return stream.fileno() in (1, 2)
    except (AttributeError, OSError, ValueError):
        return False


def is_reporter(function: Any, keywords: Mapping[str, Any]) -> bool:
    if function is print:
        return _is_console(keywords.get("file") or sys.stdout)
    owner = getattr(function, "__self__", None)
    if isinstance(owner, logging.Logger | logging.LoggerAdapter):
        base = logging.Logger if isinstance(owner, logging.Logger) else logging.LoggerAdapter
        method = getattr(function, "__func__", function)
        return any(method is getattr(base, level, None) for level in _LEVELS)
    if owner is not None and getattr(function, "__name__", "") == "write":
        return _is_console(owner)
    return any(function is known for known in _FUNCTIONS)
