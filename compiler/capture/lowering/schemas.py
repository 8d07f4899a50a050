"""Reads an ATen operator's schema."""

from collections.abc import Mapping, Sequence
from typing import Any

from .registry import Op


def bind(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """Every argument of the schema, in its order."""
    rest = op._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(argument.name, argument.default_value) for argument in rest)]


def by_name(op: Op, arguments: Sequence[Any]) -> dict[str, Any]:
    """For what `bind` gave."""
    return dict(zip((formal.name for formal in op._schema.arguments), arguments, strict=True))


def is_written(argument: Any) -> bool:
    return argument.alias_info is not None and bool(argument.alias_info.is_write)


def written_arguments(op: Op) -> list[Any]:
    return [a for a in op._schema.arguments if is_written(a)]
