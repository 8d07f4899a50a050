"""TorchScript's operators on numbers, strings and lists of them.

With plain operands the real operator runs. With symbolic ones, a rule that means the same does;
where there is none, the operands are specialised.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from ...control.loops.lists import has_runs
from ...sizes.symbols import SYMBOLIC, plain_type
from ..source.substitutes import substitute
from .values import specialised, spelled_out

_SCALARS = {"IntType", "FloatType", "BoolType", "NumberType", "ComplexType", "StringType"}
_SCALARS |= {"NoneType", "DeviceObjType"}
_CONTAINERS = {"OptionalType", "ListType", "TupleType"}
# These take and give only scalars, but depend on or change the state of the process.
_IMPURE = {"seed", "manual_seed", "initial_seed", "TimePoint", "AddStatValue", "set_grad_enabled"}
_IMPURE |= {"_get_cpu_capability", "is_vulkan_available"}


def _is_scalar(kind: Any) -> bool:
    if kind.kind() in _CONTAINERS:
        return all(map(_is_scalar, kind.containedTypes()))
    return kind.kind() in _SCALARS


def is_scalar_operator(schema: Any) -> bool:
    namespace, _, name = schema.name.partition("::")
    is_pure = namespace in ("aten", "prim") and name not in _IMPURE and not schema.is_mutable
    formals = (*schema.arguments, *schema.returns)
    return is_pure and "..." not in str(schema) and all(_is_scalar(x.type) for x in formals)


def _is_symbolic(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return has_runs(item) or any(map(_is_symbolic, item))
    return isinstance(item, SYMBOLIC)


def scalar_operator(schema: Any, real: Callable[..., Any]) -> Callable[..., Any]:
    rule = _RULES.get(schema.name.partition("::")[2])
    gives_float = [result.type.kind() for result in schema.returns] == ["FloatType"]
    is_complex = any(formal.type.kind() == "ComplexType" for formal in schema.arguments)
    if is_complex or schema.overload_name == "int_to_int":
        rule = None

    def run(*operands: Any) -> Any:
        if any(map(_is_symbolic, operands)):
            result = rule(*operands) if rule else NotImplemented
            if result is not NotImplemented:
                return _float(result) if gives_float else result
            operands = specialised(operands)
        with torch._C.DisableTorchFunction():
            return real(*operands)

    return run


def _float(number: Any) -> Any:
    return substitute(float)(number)


def _are(kinds: tuple[type, ...], *numbers: Any) -> bool:
    return all(plain_type(number) in kinds for number in numbers)


def _on(kinds: tuple[type, ...], function: Callable[..., Any]) -> Callable[..., Any]:
    """Python's function, for operands of the types on which TorchScript's agrees with it."""
    return lambda *numbers: (
        substitute(function)(*numbers) if _are(kinds, *numbers) else NotImplemented
    )


def _division(kinds: tuple[type, ...], divide: Callable[..., Any]) -> Callable[..., Any]:
    """TorchScript's own operator says what a divisor of zero gives."""
    return lambda a, b: (
        divide(a, b) if _are(kinds, a, b) and (_is_symbolic(b) or b) else NotImplemented
    )


def _floor_quotient(a: Any, b: Any) -> Any:
    return a // b if _are((int,), a, b) else _float(math.floor(a / b))


def _remainder(a: Any, b: Any) -> Any:
    """For floats it is `fmod(b + fmod(a, b), b)`, which rounds otherwise than Python's."""
    if _are((int,), a, b):
        return a % b
    if not b > 0:
        return NotImplemented
    return (a % b + b) % b if a >= 0 else a % b % b


def _c_remainder(a: Any, b: Any) -> Any:
    """What `%=` is in a script."""
    b = b if b > 0 else -b
    return _float(a % b) if a >= 0 else -_float(-a % b)


def _truncated_quotient(a: Any, b: Any) -> Any:
    return a // b if bool(a >= 0) == bool(b > 0) else -(-a // b)


def _power(base: Any, exponent: Any) -> Any:
    """A float, even for two ints."""
    if plain_type(base) is int and type(exponent) is int and 0 <= exponent <= 2:
        return _float(base**exponent)
    if _is_symbolic(exponent) or exponent % 1 or base >= 0:
        return _float(base) ** _float(exponent)
    # PyTorch's symbolic power takes no negative base.
    return _float(-base) ** float(exponent) * (-1 if exponent % 2 else 1)


def _extreme(builtin: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*operands: Any) -> Any:
        if len(operands) == 1:
            return substitute(builtin)(operands[0])
        if not _are(_NUMBERS, *operands):
            return NotImplemented
        return substitute(builtin)(
            *(operands if _are((int,), *operands) else map(_float, operands))
        )

    return extreme


def _equal(a: Any, b: Any) -> Any:
    if not isinstance(a, list):
        return a == b if _are(_NUMBERS, a, b) else NotImplemented
    a, b = spelled_out(a), spelled_out(b)
    return len(a) == len(b) and all(x == y for x, y in zip(a, b, strict=True))


def _unequal(a: Any, b: Any) -> Any:
    return not _equal(a, b) if isinstance(a, list) else _on(_NUMBERS, operator.ne)(a, b)


def _logarithm(*numbers: Any) -> Any:
    return substitute(math.log)(*numbers)


def _range_length(start: Any, stop: Any, step: Any) -> Any:
    return substitute(len)(substitute(range)(start, stop, step))


def _shift(apply: Callable[[Any, int], Any]) -> Callable[..., Any]:
    return lambda a, b: apply(a, 1 << b) if type(b) is int and 0 <= b < 23 else NotImplemented


_NUMBERS = (int, float)
_RULES: dict[str, Callable[..., Any]] = {
    **{
        name: _on(_NUMBERS, getattr(operator, name))
        for name in ("add", "sub", "mul", "neg", "abs", "lt", "le", "gt", "ge")
    },
    **{
        name: _on(_NUMBERS, getattr(math, name))
        for name in ("floor", "ceil", "sqrt", "exp", "sin", "cos", "tan", "tanh", "atan")
    },
    "log": _logarithm,
    "round": lambda number: _float(round(number)),
    "eq": _equal,
    "ne": _unequal,
    "div": _division(_NUMBERS, lambda a, b: _float(a) / _float(b) if _are((float,), b) else a / b),
    "floordiv": _division(_NUMBERS, _floor_quotient),
    "remainder": _division(_NUMBERS, _remainder),
    "fmod": _division(_NUMBERS, _c_remainder),
    "divmod": _division((int,), lambda a, b: (a // b, a % b)),
    "__round_to_zero_floordiv": _division((int,), _truncated_quotient),
    "pow": _on(_NUMBERS, _power),
    "min": _extreme(min),
    "max": _extreme(max),
    "sum": lambda items: substitute(sum)(items),
    "Int": _on(_NUMBERS, int),
    "Float": _on(_NUMBERS, float),
    "Bool": _on(_NUMBERS, lambda number: number != 0),
    "__not__": torch.sym_not,
    "__and__": _on((bool,), operator.and_),
    "__or__": _on((bool,), operator.or_),
    "__lshift__": _shift(operator.mul),
    "__rshift__": _shift(operator.floordiv),
    "__contains__": lambda items, item: any(each == item for each in spelled_out(items)),
    "__range_length": _range_length,
    "__derive_index": lambda index, start, step: start + index * step,
}
