"""Gives Python the ints that small tensors compute from sizes and constants alone.

Models write `torch.tensor(x.shape).prod()` and `torch.ceil(T / stride).long()`. Integer arithmetic
is restated on sizes. What passes through floats is repeated for every value of its size, in the
same types and so with the same rounding.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
import torch

from ..ir.nodes import Node, Value
from ..sizes.arithmetic import Indicator, Size, choose, floor_div, modulo, plain
from ..sizes.domain import Domain
from ..sizes.quotients import as_quotient, values_of

_MOST_ELEMENTS, _MOST_VALUES = 64, 300
_TYPES = {torch.float32: np.float32, torch.float64: np.float64, torch.int64: np.int64}
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("cast", "reshape", "broadcast"), lambda x: x),
    **{name: getattr(np, name) for name in ("add", "floor", "ceil", "trunc", "sqrt")},
    **{"sub": np.subtract, "mul": np.multiply, "div": np.divide, "round": np.rint},
}
_FOLDS = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}


class _Unknown(Exception):
    pass


def as_sizes(domain: Domain, value: Value, constant: Callable[[Value], Any]) -> Any:
    """An array of sizes, or None. `constant` gives a stored value's nested list, or None."""
    try:
        return _Evaluator(domain, constant).sizes(value)
    except (_Unknown, FloatingPointError):
        return None


class _Evaluator:
    """A bool is the size 0 or 1."""

    def __init__(self, domain: Domain, constant: Callable[[Value], Any]) -> None:
        self.domain, self.constant = domain, constant
        self.known: dict[Value, Any] = {}
        self.count = 0
        self.elementwise: dict[str, Callable[..., Size]] = {
            **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
            **{n: self._comparison(getattr(sympy, n.title())) for n in ("eq", "ne", "lt", "le")},
            "min": lambda a, b: self._select(self.elementwise["le"](a, b), a, b),
            "max": lambda a, b: self._select(self.elementwise["le"](a, b), b, a),
            "div": self._division(floor_div),
            "fmod": self._division(modulo),
            "select": self._select,
        }

    def _comparison(self, relation: Callable[..., Any]) -> Callable[..., Size]:
        def compare(a: Size, b: Size) -> Size:
            truth = self.domain.truth(relation(a, b))
            return Indicator(relation(a, b)) if truth is None else int(truth)

        return compare

    def _select(self, flag: Size, a: Size, b: Size) -> Size:
        return choose(flag.args[0] if isinstance(flag, Indicator) else sympy.Ne(flag, 0), a, b)

    def _division(self, as_pythons: Callable[..., Size]) -> Callable[..., Size]:
        def divide(a: Size, b: Size) -> Size:
            if not (self.domain.proves(a >= 0) and self.domain.proves(b > 0)):
                raise _Unknown
            return as_pythons(a, b)

        return divide

    def _node(self, value: Value) -> Node:
        self.count += 1
        is_small = all(isinstance(size, int) for size in value.shape)
        if value.node is None or not is_small or self.count > _MOST_VALUES:
            raise _Unknown
        if np.prod(value.shape) > _MOST_ELEMENTS:
            raise _Unknown
        return value.node

    def sizes(self, value: Value) -> Any:
        if value.dtype not in (torch.int64, torch.int32, torch.bool):
            raise _Unknown
        if value not in self.known:
            found = np.array(self._computed(self._node(value), value), object).reshape(value.shape)
            self.known[value] = found = np.array(np.frompyfunc(plain, 1, 1)(found), object)
            # Tensors' integers wrap, and sizes do not.
            most = 1 if value.dtype == torch.bool else torch.iinfo(value.dtype).max
            if any(max(map(abs, self.domain.ranges.bounds(n))) > most for n in found.flat):
                raise _Unknown
        return self.known[value]

    def _stored(self, value: Value) -> Any:
        if (numbers := self.constant(value)) is None:
            raise _Unknown
        return numbers

    def _computed(self, node: Node, value: Value) -> Any:
        op, shape = node.op, tuple(map(int, value.shape))
        if op == "size":
            size = node.sizes[0]
            return size if isinstance(size, int | sympy.Expr) else Indicator(size)
        if op in ("fill", "iota"):
            return np.full(shape, int(node.text or 0)) if op == "fill" else np.arange(*shape)
        if op == "stored":
            return np.array(self._stored(value), np.int64)
        if op == "cast" and node.operands[0].dtype.is_floating_point:
            return self._rounded(node.operands[0], value.dtype)
        if not node.operands or not all(isinstance(size, int) for size in node.sizes):
            raise _Unknown
        x, *_ = operands = list(map(self.sizes, node.operands))
        if op == "cast" and value.dtype == torch.bool:
            return self._each("ne", 2)(x, 0)
        if op in ("cast", "reshape"):
            return x
        if op == "broadcast":
            return np.broadcast_to(x, shape)
        if op == "permute":
            return x.transpose(node.sizes)
        if op == "concat":
            return np.concatenate(operands, node.sizes[0])
        if op == "slice":
            axis, start, step = node.sizes
            return x.take(start + step * np.arange(shape[axis]), axis)
        if op == "scan":
            return self._each(str(node.text), 2).accumulate(x, node.sizes[0])
        if op in _FOLDS and x.size:
            fold = functools.partial(self._each(_FOLDS[op], 2).reduce, keepdims=True)
            return functools.reduce(fold, node.sizes, x)
        if value.dtype == torch.bool and op in ("and", "or"):
            return self._each("min" if op == "and" else "max", 2)(*operands)
        return self._each(op, len(operands))(*operands)

    def _each(self, op: str, count: int) -> Any:
        if op not in self.elementwise:
            raise _Unknown
        return np.frompyfunc(self.elementwise[op], count, 1)

    def _rounded(self, floats: Value, dtype: torch.dtype) -> Size:
        variables: dict[Size, Any] = {}

        def table(value: Value) -> Any:
            node = self._node(value)
            if any(size != 1 for size in value.shape):
                raise _Unknown
            if not value.dtype.is_floating_point:
                size = self.sizes(value).item()
                if isinstance(size, int):
                    return np.int64(size)
                variable, offset = size - size.as_coeff_Add()[0], int(size.as_coeff_Add()[0])
                variables[variable] = values_of(self.domain, variable)
                if variables[variable] is None or len(variables) > 1:
                    raise _Unknown
                return variables[variable] + offset
            if value.dtype not in _TYPES or node.op not in (*_ON_FLOATS, "fill", "stored"):
                raise _Unknown
            if node.op in _ON_FLOATS:
                found = _ON_FLOATS[node.op](*map(table, node.operands))
            else:
                found = float(node.text or 0) if node.op == "fill" else self._stored(value)
            return np.asarray(found).reshape(-1).astype(_TYPES[value.dtype])

        with np.errstate(all="raise"):
            values = table(floats).astype(np.int64)
        size: Size | None = int(values[0])
        for variable, points in variables.items():
            size = as_quotient(variable, points, values)
        if size is None or dtype == torch.bool:
            raise _Unknown
        return size
