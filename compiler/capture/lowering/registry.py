"""The table of lowerings, which the other modules of this package fill."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

type Op = torch._ops.OpOverload[..., Any]
type Lowering = Callable[..., Any]

aten: Any = torch.ops.aten


@dataclass(frozen=True)
class Entry:
    lowering: Lowering
    infers_types: bool


# Keyed by name, as in "aten::add.Tensor": resolving every overload would slow each build's start.
LOWERINGS: dict[str, Entry] = {}


def lowers[F: Lowering](names: str, infers_types: bool = False) -> Callable[[F], F]:
    """Registers `f(builder, out, *arguments)` for overloads named as in "add.Tensor relu".

    It receives every argument of the schema by position, defaults filled in. With `infers_types`
    it checks its arguments and never reads `out`.
    """

    def register(lowering: F) -> F:
        for name in names.split():
            LOWERINGS[f"aten::{name}"] = Entry(lowering, infers_types)
        return lowering

    return register


def bind(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """Every argument of the schema, in its order."""
    rest = op._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(argument.name, argument.default_value) for argument in rest)]
