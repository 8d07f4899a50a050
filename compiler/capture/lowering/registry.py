"""The table of lowerings, which the other modules of this package fill."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from ..ir.builder import Builder
from ..ir.nodes import Shape, Type, Value
from .array import Array, Operand
from .result_types import TypeRule
from .scalars import as_array

type Op = torch._ops.OpOverload[..., Any]
type Lowering = Callable[..., Any]

aten: Any = torch.ops.aten


@dataclass(frozen=True)
class Call:
    """One use of an operator. `dtype` and `shape` describe its first result."""

    builder: Builder
    name: str
    out: Any

    @property
    def _first(self) -> Type:
        first: Type = self.out if isinstance(self.out, Type) else self.out[0]
        return first

    @property
    def dtype(self) -> torch.dtype:
        return self._first.dtype

    @property
    def shape(self) -> Shape:
        return self._first.shape

    def array(self, operand: Operand, dtype: torch.dtype | None = None) -> Array:
        """A tensor or a number, converted to `dtype` or else to the result's type."""
        return as_array(self.builder, operand, dtype or self.dtype)

    def operand(self, operand: Operand) -> Array:
        """Converted to the result's type, then to the type that it is computed in."""
        return self.array(operand).widen()

    def factor(self, number: Operand) -> Array:
        """Like `operand`, for the numbers that eager does not round to a half type first."""
        return self.array(number, self.operand(0).dtype)


@dataclass(frozen=True)
class Entry:
    lowering: Lowering
    infers_types: bool
    result: TypeRule | None


# Keyed by name, as in "aten::add.Tensor": resolving every overload would slow each build's start.
LOWERINGS: dict[str, Entry] = {}


def lowers[F: Lowering](
    names: str, result: TypeRule | None = None, infers_types: bool = False
) -> Callable[[F], F]:
    """Registers `f(call, *arguments)` for overloads named as in "add.Tensor relu".

    It receives every argument of the schema by position, with defaults filled in and tensors as
    Arrays. Its results are rounded to their types afterwards.

    Those types come from PyTorch's fake tensors, which are slow and add guards, unless one of the
    options is given. With a `result` rule, `f` checks its arguments and reads only `call.dtype`.
    With `infers_types` it also rounds its results itself, and reads nothing of `call.out`.
    """

    def register(lowering: F) -> F:
        entry = Entry(lowering, infers_types or result is not None, result)
        for name in names.split():
            LOWERINGS[name if "::" in name else f"aten::{name}"] = entry
        return lowering

    return register


def bind(builder: Builder, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """Every argument of the schema, in its order, as lowerings take them."""
    rest = op._schema.arguments[len(args) :]
    given = [*args, *(kwargs.get(argument.name, argument.default_value) for argument in rest)]
    return [_as_argument(builder, argument) for argument in given]


def _as_argument(builder: Builder, argument: Any) -> Any:
    if isinstance(argument, Value):
        return Array.of(builder, argument)
    if isinstance(argument, list | tuple):
        return [_as_argument(builder, item) for item in argument]
    if argument is sympy.true or argument is sympy.false:
        return bool(argument)
    if isinstance(argument, sympy.Number):
        return int(argument) if argument.is_Integer else float(argument)
    return argument
