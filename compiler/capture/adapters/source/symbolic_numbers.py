"""Makes PyTorch's symbolic numbers act as the ints and floats that the user's code expects."""

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.sym_node import SymNode
from torch.utils._sympy import functions as symbolic

from ...base.callers import caller, is_called_by_model
from ...base.context import active
from ...base.patching import Patch, patched
from ...base.text_flow import is_only_reported
from ...control.loops.lists import Spliced, has_runs, refuse_runs
from ...sizes.arithmetic import FloatFloorDiv, FloatMod
from ...sizes.oracle import SizeOracle
from ...sizes.symbols import SYMBOLIC, is_numpys, plain_type
from ...tracer.memory import Memory
from ..numpy_arrays import SizedArray
from .bools_as_ints import bool_patches
from .computed_numbers import FLOAT_TESTS, are_computed, computed_patches
from .computed_numbers import extreme as computed_extreme
from .questions import needs_rewriting, number_attributes, plain_number


def _hash(number: Any) -> int:
    # PyTorch relies on this error to skip its caches.
    if not is_called_by_model():
        raise TypeError(f"unhashable type: {type(number).__name__}")
    # With hooks, a library skips its caches too.
    frame = caller(sys._getframe())
    assert frame is not None
    needs_rewriting(frame)
    return hash(plain_number(number))


def _formatted(text: Callable[..., str]) -> Callable[..., str]:
    def formatted(number: Any, *spec: str) -> str:
        sizes = active(SizeOracle)
        if not sizes.operators and not is_only_reported():
            return text(plain_number(number), *spec)
        sizes.has_spelled = True
        return sizes.in_words(number.node._expr)

    return formatted


@dataclass
class Comparisons:
    """A comparison of sizes gives a plain bool if its answer is proved, or if this `decides`."""

    decides: bool
    # Whether Python was given a symbolic bool that a split of the sizes would settle.
    left_open: bool = False


def _comparison(
    compare: Callable[[Any, Any], Any], comparisons: Comparisons
) -> Callable[[Any, Any], Any]:
    def compared(a: Any, b: Any) -> Any:
        result, sizes = compare(a, b), active(SizeOracle)
        if not isinstance(result, torch.SymBool) or sizes.operators:
            return result
        condition = sizes.expression(result)
        if comparisons.decides and not sizes.depends_on_values(condition):
            return bool(result)
        if (truth := sizes.truth(condition)) is not None:
            return truth
        comparisons.left_open |= sizes.expressible(condition) and not sizes.is_late(condition)
        return result

    return compared


def _rounding(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """sympy would make `T * 0.1 * 3` the product of T and 0.3, which rounds otherwise."""

    def rounded(a: Any, b: Any) -> Any:
        result = operation(a, b)
        number: Any = result.node._expr if isinstance(result, torch.SymFloat) else None
        if number is None or number.is_Atom:
            return result
        return active(SizeOracle).real(symbolic.ToFloat(number))

    return rounded


def _dividing(operation: Callable[[Any, Any], Any], name: str) -> Callable[[Any, Any], Any]:
    """For `//` and `%`, where one operand may be a float."""
    function = FloatMod if "mod" in name else FloatFloorDiv

    def divided(a: Any, b: Any) -> Any:
        kinds = {float if isinstance(x, float) else plain_type(x) for x in (a, b)}
        if kinds not in ({float}, {int, float}):
            return operation(a, b)
        top, bottom = (b, a) if name.startswith("__r") else (a, b)
        # By a short divisor the floor of the quotient is exact, and can be a size at any range.
        is_short = not isinstance(bottom, torch.SymFloat) and (
            isinstance(bottom, torch.SymInt) or abs(bottom.as_integer_ratio()[0]) < 2**12
        )
        if function is FloatFloorDiv and is_short:
            return operation(a, b)
        sizes = active(SizeOracle)
        return sizes.real(function(*(sizes.expression(torch.sym_float(x)) for x in (top, bottom))))

    return divided


def _as_numpys(number: Any) -> Any:
    if isinstance(number, torch.SymInt | torch.SymFloat):
        number = _item(number)
        number.is_numpys = True
    return number


def _ufunc(_: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """NumPy computes with symbolic numbers as with any objects, but the result is its own."""
    if any(isinstance(item, SizedArray) for item in inputs):
        return NotImplemented
    # An object would not round to the narrower type.
    is_narrow = any(isinstance(item, np.float32 | np.float16) for item in inputs)

    def operand(item: Any) -> Any:
        if not isinstance(item, SYMBOLIC):
            return item
        return plain_type(item)(item) if is_narrow else np.array(item, object)

    return _as_numpys(getattr(ufunc, method)(*map(operand, inputs), **options))


def _giving_numpys(function: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: _as_numpys(function(*args, **kwargs))


def _keeping_numpys(operation: Callable[..., Any]) -> Callable[..., Any]:
    def kept(*numbers: Any) -> Any:
        result = operation(*numbers)
        return _as_numpys(result) if any(map(is_numpys, numbers)) else result

    return kept


def _arithmetic(kind: type) -> Iterator[Patch]:
    binary = ("add", "sub", "mul", "floordiv", "mod", "truediv", "pow")
    names = [(name, f"__{side}{name}__") for name in binary for side in ("", "r")]
    for name, method in [*names, ("neg", "__neg__"), ("abs", "__abs__")]:
        operation = getattr(kind, method)
        if name in ("add", "sub", "mul"):
            operation = _rounding(operation)
        elif name in ("floordiv", "mod"):
            operation = _dividing(operation, method)
        yield kind, method, _keeping_numpys(operation)


def _admitted(initialise: Callable[..., None]) -> Callable[..., None]:
    def admitted(node: SymNode, expr: Any, shape_env: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(shape_env, SizeOracle):
            shape_env.admit(expr)
        initialise(node, expr, shape_env, *args, **kwargs)

    return admitted


@contextmanager
def as_python_numbers(comparisons: Comparisons) -> Iterator[None]:
    methods = {
        "__hash__": _hash,
        "__repr__": _formatted(repr),
        "__str__": _formatted(str),
        "__format__": _formatted(format),
    }
    patches: list[Patch] = [
        (kind, name, method) for kind in SYMBOLIC for name, method in methods.items()
    ]
    for name in (f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")):
        patches.append((torch.SymInt, name, _comparison(getattr(torch.SymInt, name), comparisons)))
    patches.append((torch.SymFloat, "is_integer", lambda number: plain_number(number).is_integer()))
    patches.append((SymNode, "__init__", _admitted(SymNode.__init__)))
    added: list[Patch] = [(torch.SymInt, "bit_length", _bit_length), *number_attributes()]
    for kind in (torch.SymInt, torch.SymFloat):
        patches += _arithmetic(kind)
        added += [(kind, "astype", _as_type), (kind, "item", _item)]
        added.append((kind, "__array_ufunc__", _ufunc))
    with patched(patches, added), patched(list(computed_patches())), patched(list(bool_patches())):
        yield


def _int(*arguments: Any, **options: Any) -> Any:
    if len(arguments) != 1 or options:
        return int(*arguments, **options)
    number = arguments[0].item() if isinstance(arguments[0], torch.Tensor) else arguments[0]
    if isinstance(number, torch.SymFloat):
        return math.trunc(number)
    return _item(number) if isinstance(number, torch.SymInt) else int(number)


def _float(number: Any = 0.0) -> Any:
    number = number.item() if isinstance(number, torch.Tensor) else number
    return _item(torch.sym_float(bool(number) if isinstance(number, torch.SymBool) else number))


def _item(number: Any) -> Any:
    """As a Python number, if it is NumPy's."""
    return (
        type(number)(number.node) if isinstance(number, torch.SymInt | torch.SymFloat) else number
    )


def _as_type(number: Any, dtype: Any) -> Any:
    """For what a function of NumPy's gave, as in `np.ceil(T / 8).astype(int)`."""
    if np.dtype(dtype) not in (np.int64, np.float64):
        return np.asarray(plain_type(number)(number)).astype(dtype)[()]
    return _as_numpys(_int(number) if np.dtype(dtype) == np.int64 else _float(number))


def _extreme_of_run(name: str, items: Any) -> Any:
    """As of `lengths.tolist()`."""
    if len(items) > 1 or plain_type(Spliced(items)[0]) is not int:
        refuse_runs(items)
    return getattr(torch.tensor(items, dtype=torch.int64), name)().item()


def _extreme(builtin: Callable[..., Any], keeps_nan: bool = False) -> Callable[..., Any]:
    def extreme(*numbers: Any, **options: Any) -> Any:
        if len(numbers) == 1 and type(numbers[0]) in (list, tuple, torch.Size) and not options:
            if has_runs(numbers[0]):
                return _extreme_of_run(builtin.__name__, numbers[0])
            numbers = tuple(numbers[0]) if len(numbers[0]) > 1 else numbers
        if any(map(has_runs, (numbers, *numbers))):
            refuse_runs(numbers)
        kinds = {plain_type(number) for number in numbers}
        if options or len(numbers) < 2 or not any(isinstance(n, SYMBOLIC) for n in numbers):
            return builtin(*numbers, **options)
        if kinds == {float} and are_computed(*numbers) and not keeps_nan:
            return functools.reduce(functools.partial(computed_extreme, builtin.__name__), numbers)
        if kinds == {float}:
            return functools.reduce(getattr(torch, f"sym_{builtin.__name__}"), numbers)
        if kinds != {int}:
            return builtin(*numbers)
        memory = active(Memory)
        choose = getattr(memory.builder, builtin.__name__)
        return memory.sizes.number(functools.reduce(choose, map(memory.sizes.expression, numbers)))

    return extreme


def _elementary(name: str, library: Any = math) -> Callable[..., Any]:
    def function(*numbers: Any, **options: Any) -> Any:
        if len(numbers) != 1 or not isinstance(numbers[0], torch.SymInt | torch.SymFloat):
            return getattr(library, name)(*numbers, **options)
        sizes = active(SizeOracle)
        argument = sizes.expression(torch.sym_float(numbers[0]))
        result = sizes.real(getattr(symbolic, f"OpaqueUnaryFn_{name}")(argument))
        return _as_numpys(result) if library is np else result

    return function


def _logarithm(*numbers: Any) -> Any:
    if len(numbers) != 2 or not _any_symbolic(numbers):
        return _elementary("log")(*numbers)
    return _logarithm(numbers[0]) / _logarithm(numbers[1])


def _integer_root(number: Any) -> Any:
    is_exact = isinstance(number, torch.SymInt) and 0 <= number < 2**52
    return math.trunc(_elementary("sqrt")(number)) if is_exact else math.isqrt(number)


def _bit_length(number: Any) -> Any:
    if not 0 <= number < 2**40:
        return int(number).bit_length()
    return math.floor(_elementary("log2")(2 * number + 1))


def _any_symbolic(numbers: Any) -> bool:
    return any(isinstance(number, SYMBOLIC) for number in numbers)


def _in_place_of(function: Any, restated: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of NumPy's, given only Python numbers, some of them symbolic."""

    def call(*numbers: Any, **options: Any) -> Any:
        are_numbers = all(plain_type(number) in (int, float) for number in numbers)
        if options or not are_numbers or not _any_symbolic(numbers):
            return function(*numbers, **options)
        is_float = any(plain_type(number) is float for number in numbers)
        if not is_float:
            return _as_numpys(restated(*numbers))
        return _as_numpys(_float(restated(*map(_float, numbers))))

    return call


_NUMPYS: dict[Any, Callable[..., Any]] = {
    np.floor: math.floor,
    np.ceil: math.ceil,
    np.round: round,
    np.power: operator.pow,
    np.minimum: _extreme(min, keeps_nan=True),
    np.maximum: _extreme(max, keeps_nan=True),
}


def _divmod(a: Any, b: Any) -> Any:
    return (a // b, a % b) if isinstance(a, SYMBOLIC) or isinstance(b, SYMBOLIC) else divmod(a, b)


NUMBER_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    int: _int,
    float: _float,
    min: _extreme(min),
    max: _extreme(max),
    divmod: _divmod,
    **FLOAT_TESTS,
    **{
        getattr(library, name): _elementary(name, library)
        for name in ["sqrt", "exp", "log", "log2", "sin", "cos", "tan", "tanh", "atan"]
        for library in (math, np)
    },
    **{function: _in_place_of(function, restated) for function, restated in _NUMPYS.items()},
    **{function: _giving_numpys(function) for function in (np.prod, np.sum, np.min, np.max)},
    math.pow: lambda a, b: _float(a) ** _float(b),
    math.log: _logarithm,
    math.isqrt: _integer_root,
}
