"""Makes PyTorch's symbolic numbers act as the ints and floats that the user's code expects."""

import functools
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils._sympy import functions as symbolic

from .. import running
from ..errors import USER_FILES, is_text_used
from ..loops.lists import has_runs, refuse_runs
from ..symbols import SYMBOLIC

_PLAIN: dict[type, type] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


def _hash(number: Any) -> int:
    # Libraries rely on this error to skip their caches.
    if sys._getframe(1).f_code.co_filename not in USER_FILES:
        raise TypeError(f"unhashable type: {type(number).__name__}")
    return hash(_PLAIN[type(number)](number))


def _text(number: Any, spec: str = "") -> str:
    if is_text_used():
        return format(_PLAIN[type(number)](number), spec)
    return running.active().sizes.in_words(number.node._expr)


def _comparison(compare: Callable[[Any, Any], Any], decides: bool) -> Callable[[Any, Any], Any]:
    def compared(a: Any, b: Any) -> Any:
        result, sizes = compare(a, b), running.active().sizes
        if not isinstance(result, torch.SymBool) or sizes.operators:
            return result
        truth = sizes.domain.truth(sizes.expression(result))
        return bool(result) if decides else result if truth is None else truth

    return compared


@contextmanager
def as_python_numbers(decides: bool) -> Iterator[None]:
    """A comparison gives a plain bool if its answer is proved, or always if it `decides`."""
    methods = {"__hash__": _hash, "__repr__": _text, "__format__": _text}
    patches = [(kind, name, method) for kind in SYMBOLIC for name, method in methods.items()]
    for name in (f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")):
        patches.append((torch.SymInt, name, _comparison(getattr(torch.SymInt, name), decides)))
    saved = [(kind, name, getattr(kind, name)) for kind, name, _ in patches]
    for patch in patches:
        setattr(*patch)
    try:
        yield
    finally:
        for kind, name, method in saved:
            setattr(kind, name, method)


def plain_type(item: Any) -> type:
    return _PLAIN.get(type(item), type(item))


def _int(*arguments: Any, **options: Any) -> Any:
    if len(arguments) != 1 or options:
        return int(*arguments, **options)
    number = arguments[0].item() if isinstance(arguments[0], torch.Tensor) else arguments[0]
    if isinstance(number, torch.SymFloat):
        return math.trunc(number)
    return number if isinstance(number, torch.SymInt) else int(number)


def _float(number: Any = 0.0) -> Any:
    number = number.item() if isinstance(number, torch.Tensor) else number
    return torch.sym_float(bool(number) if isinstance(number, torch.SymBool) else number)


def _extreme(builtin: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*numbers: Any, **options: Any) -> Any:
        if any(map(has_runs, (numbers, *numbers))):
            refuse_runs(numbers)
        kinds = {plain_type(number) for number in numbers}
        if options or len(numbers) < 2 or not any(isinstance(n, SYMBOLIC) for n in numbers):
            return builtin(*numbers, **options)
        if kinds == {float}:
            return functools.reduce(getattr(torch, f"sym_{builtin.__name__}"), numbers)
        if kinds != {int}:
            return builtin(*numbers)
        tracer = running.active()
        choose = getattr(tracer.builder, builtin.__name__)
        return tracer.sizes.number(functools.reduce(choose, map(tracer.sizes.expression, numbers)))

    return extreme


def _elementary(name: str, library: Any = math) -> Callable[..., Any]:
    def function(*numbers: Any, **options: Any) -> Any:
        if len(numbers) != 1 or not isinstance(numbers[0], torch.SymInt | torch.SymFloat):
            return getattr(library, name)(*numbers, **options)
        sizes = running.active().sizes
        argument = sizes.expression(torch.sym_float(numbers[0]))
        return sizes.real(getattr(symbolic, f"OpaqueUnaryFn_{name}")(argument))

    return function


def _divmod(a: Any, b: Any) -> Any:
    return (a // b, a % b) if isinstance(a, SYMBOLIC) or isinstance(b, SYMBOLIC) else divmod(a, b)


NUMBER_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    int: _int,
    float: _float,
    min: _extreme(min),
    max: _extreme(max),
    divmod: _divmod,
    **{getattr(np, name): _elementary(name, np) for name in ("sqrt", "exp", "log")},
    math.pow: lambda a, b: _float(a) ** _float(b),
    **{
        getattr(math, name): _elementary(name)
        for name in ["sqrt", "exp", "log", "log2", "sin", "cos", "tan", "tanh"]
    },
}
