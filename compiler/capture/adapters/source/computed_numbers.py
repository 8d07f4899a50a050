"""Python's arithmetic on numbers that only the running program has, where sympy's would differ.

sympy reasons as if no float were NaN or infinite, so the program takes these steps itself.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import sympy
import torch

from ...base.context import active
from ...base.patching import Patch
from ...lowering.array import Array
from ...lowering.scalars import as_array
from ...sizes.symbols import plain_type
from ...tracer.known_values import computed_number
from ...tracer.memory import Memory

type Method = Callable[..., Any]

_NUMBERS = (int, float, torch.SymInt, torch.SymFloat)
_COMPARISONS = {"eq": Array.eq, "ne": Array.ne} | {
    name: getattr(Array, f"__{name}__") for name in ("lt", "le", "gt", "ge")
}
_ROUNDINGS = {"__trunc__": "trunc", "__floor__": "floor", "__ceil__": "ceil", "__round__": "round"}


def are_computed(*numbers: Any) -> bool:
    """Whether the model asks about numbers of which one depends on values."""
    sizes = active(Memory).sizes
    if sizes.operators or not all(isinstance(number, _NUMBERS) for number in numbers):
        return False
    return any(sizes.depends_on_values(sizes.expression(number)) for number in numbers)


def _double(number: Any) -> Array:
    memory = active(Memory)
    return as_array(memory.builder, memory.sizes.expression(number), torch.float64)


def _number(result: Array) -> Any:
    memory = active(Memory)
    return memory.sizes.number(computed_number(memory, result.value()))


def _comparing(method: Method, name: str) -> Method:
    def compared(a: Any, b: Any) -> Any:
        if float not in map(plain_type, (a, b)) or not are_computed(a, b):
            return method(a, b)
        return _number(_COMPARISONS[name](_double(a), _double(b)))

    return compared


def _uncancelled(method: Method, name: str, is_reflected: bool) -> Method:
    """`v - v` and `v * 0` are not always 0."""

    def combined(a: Any, b: Any) -> Any:
        result = method(a, b)
        if not are_computed(a, b):
            return result
        *given, kept = (sympy.sympify(active(Memory).sizes.expression(x)) for x in (a, b, result))
        if all(each.free_symbols <= kept.free_symbols for each in given):
            return result
        left, right = map(_double, (b, a) if is_reflected else (a, b))
        return _number(left.apply(name, right))

    return combined


def _dividing(method: Method, is_reflected: bool) -> Method:
    def divided(a: Any, b: Any) -> Any:
        divisor = a if is_reflected else b
        is_numpys = any(getattr(x, "is_numpys", False) for x in (a, b))
        if (
            are_computed(divisor)
            and plain_type(a) in (int, float)
            and plain_type(b) in (int, float)
            and not is_numpys
        ):
            _double(divisor).ne(0).check("division by zero")
        return method(a, b)

    return divided


def _rounding(method: Method, name: str) -> Method:
    def rounded(number: Any, *digits: Any) -> Any:
        if any(each is not None for each in digits) or not are_computed(number):
            return method(number, *digits)
        whole = _double(number).apply(name)
        (abs(whole) < 2.0**63).check("a float that is made an int is NaN, infinite or too large")
        return _number(whole.cast(torch.int64))

    return rounded


def _truth(method: Method) -> Method:
    return lambda number: bool(number != 0) if are_computed(number) else method(number)


def computed_patches() -> Iterator[Patch]:
    """They wrap the methods that the classes have now."""
    for kind in (torch.SymInt, torch.SymFloat):
        for name in _COMPARISONS:
            yield kind, f"__{name}__", _comparing(getattr(kind, f"__{name}__"), name)
        for side in ("", "r"):
            method = f"__{side}truediv__"
            yield kind, method, _dividing(getattr(kind, method), bool(side))
    for name, side in ((name, side) for name in ("add", "sub", "mul") for side in ("", "r")):
        method = f"__{side}{name}__"
        yield (
            torch.SymFloat,
            method,
            _uncancelled(getattr(torch.SymFloat, method), name, bool(side)),
        )
    for method, name in _ROUNDINGS.items():
        yield torch.SymFloat, method, _rounding(getattr(torch.SymFloat, method), name)
    yield torch.SymFloat, "__bool__", _truth(torch.SymFloat.__bool__)


def extreme(name: str, a: Any, b: Any) -> Any:
    """Python's `min` or `max`, which keep the first unless the second is past it."""
    first, second = _double(a), _double(b)
    return _number((second > first if name == "max" else second < first).select(second, first))


def _testing(function: Method, test: Callable[[Array], Array]) -> Method:
    return lambda number: (
        _number(test(_double(number))) if are_computed(number) else function(number)
    )


FLOAT_TESTS: dict[Any, Method] = {
    math.isnan: _testing(math.isnan, Array.is_nan),
    math.isinf: _testing(math.isinf, lambda x: abs(x).eq(math.inf)),
    math.isfinite: _testing(math.isfinite, lambda x: abs(x) < math.inf),
}
