"""ATen's view operators: reading a view from its base, and writing it back."""

from collections.abc import Mapping, Sequence
from typing import Any

from .ir import Builder, Type, Unsupported, Value
from .lowering.registry import Op


def has_view(op: Op) -> bool:
    return False


def read(
    builder: Builder, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any], out: Type | None, index: int = 0
) -> Value:
    """Output `index` of the view of `args[0]`."""
    raise Unsupported(f"{op} is not supported")


def write_back(
    builder: Builder, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any], value: Value, index: int = 0
) -> Value:
    """The base `args[0]` after output `index` of its view has become `value`."""
    raise Unsupported(f"{op} is not supported")
