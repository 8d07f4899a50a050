"""Functions that stand in for those which the user's code calls."""

import dataclasses
import datetime
import functools
import inspect
import math
import os
import time
import types
from collections.abc import Callable
from typing import Any

import torch

from ...base.callers import relay
from ...base.context import active, is_tracing, user_files
from ...base.errors import PYTHON_RANDOMNESS, Kind, refuse
from ...base.packages import is_ours
from ...base.structure import flat
from ...control import higher_order_ops
from ...control.loops import lists
from ...control.loops.columns import rows_as_items
from ...heap.snapshots import Snapshot, is_immutable
from ...model import legacy_constructors
from ...sizes.symbols import SYMBOLIC
from ...tracer.memory import Memory
from ...tracer.tally import Tally
from ...tracer.tensors import Traced
from ..numpy_arrays import ARRAY_FUNCTIONS
from .iteration import ITERATION_FUNCTIONS
from .libraries import HookedLibraries
from .questions import QUESTIONS
from .symbolic_numbers import NUMBER_FUNCTIONS

_CLOCKS = [
    getattr(time, name + suffix)
    for name in ("time", "monotonic", "perf_counter", "process_time", "thread_time")
    for suffix in ("", "_ns")
]
_GENERATORS = {"Random", "SystemRandom", "RandomState", "Generator"}
_IMPURE_MODULES = {"random", "secrets", "uuid"}
# These only hold or print a list, or must be called from the user's own frame.
_HARMLESS = {
    *("append", "extend", "insert", "get", "setdefault", "update", "pop", "setattr", "print"),
    *("super", "locals", "globals", "eval", "exec", "_getframe", "currentframe"),
}
_STORES = ("__setattr__", "__setitem__")
_LIST_READERS = {"append", "copy", "clear"}


def substitute(function: Any) -> Any:
    # The checks would take most of a skim's time, and the trace that follows it makes them.
    checks = is_tracing() and not active(Tally).is_skimming
    if is_tracing():
        if id(function) in _WHILE_TRACING:
            return _WHILE_TRACING[id(function)]
        is_method = isinstance(function, types.BuiltinMethodType)
        if is_method and type(function.__self__) is list and function.__name__ == "extend":
            return functools.partial(_extend, function)
        if is_method and lists.has_runs(function.__self__):
            is_safe = function.__name__ in _LIST_READERS
            return (
                function if is_safe else lists.Spliced(function.__self__).method(function.__name__)
            )
        if (
            isinstance(getattr(function, "__self__", None), torch.Size)
            and function.__name__ == "numel"
        ):
            return functools.partial(math.prod, function.__self__)
        if checks:
            _check_repeatable(function)
        if isinstance(function, functools._lru_cache_wrapper):
            return functools.partial(_uncached, function)
        if replacement := higher_order_ops.replacement(function):
            return replacement
    if id(function) in _ALWAYS:
        return _ALWAYS[id(function)]
    if checks and _may_misread_runs(function):
        return functools.partial(_given_no_runs, function)
    return function


def _extend(extend: Callable[[Any], None], items: Any) -> None:
    if isinstance(items, Traced) and items.dim() and isinstance(items.shape[0], torch.SymInt):
        items = rows_as_items(active(Memory), items, items.new_zeros(items.shape[1:]))
    extend(items)


def _check_repeatable(function: Any) -> None:
    while isinstance(function, functools.partial):
        function = function.func
    routines = types.BuiltinMethodType | types.MethodType | types.FunctionType
    if not isinstance(function, routines) and not type(function).__name__.startswith("cython"):
        return
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    is_calendar = owner in (datetime.datetime, datetime.date) if isinstance(owner, type) else False
    is_calendar |= owner is time and name in ("localtime", "gmtime", "ctime", "strftime")
    if function in _CLOCKS or (is_calendar and not name.startswith("from")):
        refuse(
            "this line reads a clock, which a program cannot",
            "pass the time as an argument",
            kind=Kind.STATE,
        )
    library = type(owner).__module__.partition(".")[0]
    is_generator = library in ("random", "numpy") and type(owner).__name__ in _GENERATORS
    if is_generator or function is os.urandom or function.__module__ in _IMPURE_MODULES:
        refuse(*PYTHON_RANDOMNESS, kind=Kind.STATE)


def _uncached(function: Any, *args: Any, **kwargs: Any) -> Any:
    """A cache would keep this call's tensors for the next. Skipping it is right if none changes."""
    code = getattr(function.__wrapped__, "__code__", _uncached.__code__)
    is_keyed_by_sizes = any(isinstance(item, SYMBOLIC) for item in flat((args, kwargs)))
    if code.co_filename not in user_files() and not is_keyed_by_sizes:
        return function(*args, **kwargs)
    result = function.__wrapped__(*args, **kwargs)
    if not is_immutable(result) and not _holds_stand_ins((args, kwargs, result)):
        # Each call must get the one object, which it may change.
        return function(*args, **kwargs)
    for tensor in flat(result):
        if isinstance(tensor, Traced):
            tensor.traced_view.storage.before_write = lambda: refuse(
                f"this line changes a tensor that {function.__name__} caches",
                "clone() it first",
                kind=Kind.STATE,
            )
    return result


def _holds_stand_ins(items: Any) -> bool:
    if any(isinstance(item, (torch.Tensor, *SYMBOLIC)) for item in flat(items)):
        return True
    return any(isinstance(item, Traced) for item in Snapshot([("", items)]).seen.values())


@relay
def _given_no_runs(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Code that is not rewritten would take a run for a single item."""
    if lists.holds_runs((*args, *kwargs.values())):
        code, hooked = _code_of(function), active(HookedLibraries)
        if code is None or not (hooked.has(code.co_filename) or hooked.add([code.co_filename])):
            lists.refuse_runs((args, kwargs))
    return function(*args, **kwargs)


def _code_of(function: Any) -> types.CodeType | None:
    if isinstance(function, torch.nn.Module | type):
        function = function.__init__ if isinstance(function, type) else function.forward  # type: ignore[misc]
    elif not hasattr(function, "__wrapped__") and inspect.isfunction(type(function).__call__):
        function = type(function).__call__
    return getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)


def _may_misread_runs(function: Any) -> bool:
    """PyTorch's functions refuse a run themselves, and containers only hold it."""
    if isinstance(function, type) and (
        dataclasses.is_dataclass(function) or issubclass(function, tuple | dict | BaseException)
    ):
        return False
    code = _code_of(function)
    if code is not None and active(HookedLibraries).has(code.co_filename):
        return False
    owner = getattr(function, "__self__", None)
    module = (
        "torch"
        if isinstance(owner, torch.Tensor)
        else getattr(function, "__module__", None) or type(owner).__module__
    )
    name = getattr(function, "__name__", "")
    is_harmless = module in ("builtins", "sys", "inspect") and name in _HARMLESS
    is_harmless |= isinstance(function, types.MethodWrapperType) and name in _STORES
    return not (is_harmless or str(module).partition(".")[0] == "torch" or is_ours(str(module)))


def _with_substitute(function: Callable[..., Any]) -> Callable[..., Any]:
    """For `map(type, sizes)`, where no hook sees the calls."""
    return lambda given, *items: function(_WHILE_TRACING.get(id(given), given), *items)


def _by_identity(table: dict[Any, Callable[..., Any]]) -> dict[int, Callable[..., Any]]:
    return {id(function): replacement for function, replacement in table.items()}


_WHILE_TRACING = _by_identity(
    {
        **NUMBER_FUNCTIONS,
        **ITERATION_FUNCTIONS,
        **ARRAY_FUNCTIONS,
        **QUESTIONS,
        map: _with_substitute(ITERATION_FUNCTIONS[map]),
        filter: _with_substitute(filter),
    }
)
_ALWAYS = _by_identity(legacy_constructors.CONSTRUCTORS)
