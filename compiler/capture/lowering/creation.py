"""New tensors and copies."""

from typing import Any

import torch

from .array import Array, Operand
from .registry import Call, lowers
from .result_types import given_or
from .scalars import scalar_dtype


@lowers(
    "zeros zeros_like new_zeros zero empty.memory_format empty_like new_empty empty_strided "
    "new_empty_strided empty_permuted _efficientzerotensor"
)
def _zeros(call: Call, *_: Any) -> Array:
    return call.array(0).broadcast(call.shape)


@lowers("ones ones_like new_ones")
def _ones(call: Call, *_: Any) -> Array:
    return call.array(1).broadcast(call.shape)


@lowers("full full_like fill.Scalar fill.Tensor")
def _full(call: Call, like: Any, value: Operand, *_: Any) -> Array:
    return call.array(value).broadcast(call.shape)


@lowers("new_full")
def _new_full(call: Call, like: Array, shape: Any, value: Operand, *_: Any) -> Array:
    return call.array(value).broadcast(call.shape)


@lowers("scalar_tensor clone _to_copy lift_fresh_copy prims::convert_element_type")
def _convert(call: Call, x: Operand, *_: Any) -> Array:
    return call.array(x)


@lowers("copy")
def _copy(call: Call, target: Array, source: Operand, non_blocking: bool) -> Array:
    return call.array(source).broadcast(target.shape)


@lowers("arange")
def _count_to(call: Call, *_: Any) -> Array:
    return Array.iota(call.builder, call.shape[0])


@lowers("arange.start")
def _count_from(call: Call, start: Operand, *_: Any) -> Array:
    return _count_by(call, start, None, 1)


@lowers("arange.start_step")
def _count_by(call: Call, start: Operand, end: Operand, step: Operand, *_: Any) -> Array:
    fractional = any(scalar_dtype(number).is_floating_point for number in (start, step))
    exact = torch.float64 if fractional and call.dtype.is_floating_point else torch.int64
    steps = Array.iota(call.builder, call.shape[0]).cast(exact) * call.array(step, exact)
    return steps if start == 0 else steps + call.array(start, exact)


@lowers("prims::iota")
def _iota(call: Call, length: Operand, start: Operand, step: Operand, *_: Any) -> Array:
    return _count_by(call, start, None, step)


@lowers("linspace", given_or(lambda _: torch.get_default_dtype()))
def _evenly_spaced(call: Call, start: Operand, end: Operand, count: Operand, *_: Any) -> Array:
    if not call.builder.holds(count >= 0):
        raise RuntimeError("the number of steps must not be negative")
    exact = call.operand(0).dtype if call.dtype.is_floating_point else torch.float64
    first, last = call.array(start).cast(exact), call.array(end).cast(exact)
    index = Array.iota(call.builder, count)
    step = (last - first) / call.builder.max(count - 1, 1)
    # Counting the upper half down from the end makes both ends exact.
    lower = first + step * index.cast(exact)
    upper = last - step * (-index + (count - 1)).cast(exact)
    return index.apply("lt", call.builder.max(count // 2, 1)).select(lower, upper)


@lowers("eye eye.m")
def _identity(call: Call, *_: Any) -> Array:
    grid = call.array(0).broadcast(call.shape)
    return grid.positions(0).eq(grid.positions(1))


@lowers("_assert_async.msg _assert_async")
def _assert(call: Call, condition: Array, message: str = "an assertion failed") -> None:
    condition.cast(torch.bool).check(message)
