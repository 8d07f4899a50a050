"""ATen's view operators: reading a view from its base, which is `args[0]`, and writing it back."""

from collections.abc import Sequence
from typing import Any

from .ir import Builder, Value
from .lowering.array import Array
from .lowering.registry import Op, bind
from .lowering.view_rules import VIEWS, View


def read(builder: Builder, op: Op, args: Sequence[Any]) -> Value:
    """The view's value. It adds no guard where min and max will do."""
    return _view(builder, op, args).read().value()


def write_back(builder: Builder, op: Op, args: Sequence[Any], value: Value) -> Value:
    """The base, after its view has become `value`."""
    return _view(builder, op, args).write(Array.of(builder, value)).value()


def _view(builder: Builder, op: Op, args: Sequence[Any]) -> View:
    return VIEWS[op.name()](*bind(builder, op, args, {}))
