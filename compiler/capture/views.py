"""ATen's view operators: reading a view from its base, and writing it back.

`args[0]` is the base, as a Value. `index` picks one output of an operator that has several.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from .ir import Builder, Size, Type, Unsupported, Value
from .lowering.array import Array
from .lowering.registry import Op, bind
from .lowering.view_rules import PARTS, VIEWS, View


def has_view(op: Op) -> bool:
    return op.name() in VIEWS or op.name() in PARTS


def read(
    builder: Builder,
    op: Op,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    out: Type | None = None,
    index: Size = 0,
) -> Value:
    """The view's value. It never needs `out`, and adds no guard where min and max will do."""
    return _view(builder, op, args, kwargs, index).read().value()


def write_back(
    builder: Builder,
    op: Op,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    value: Value,
    index: Size = 0,
) -> Value:
    """The base, after its view has become `value`."""
    return _view(builder, op, args, kwargs, index).write(Array.of(builder, value)).value()


def _view(
    builder: Builder, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any], index: Size
) -> View:
    arguments = bind(builder, op, args, kwargs)
    if op.name() in PARTS:
        return PARTS[op.name()](index, *arguments)
    if op.name() in VIEWS:
        return VIEWS[op.name()](*arguments)
    raise Unsupported(f"the view {op} is not supported")
