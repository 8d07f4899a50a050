"""New tensors and copies."""

from collections.abc import Callable
from typing import Any

import torch

from .array import Array, Operand
from .registry import Call, Lowering, lowers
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


def _spacing(name: str) -> Callable[[Lowering], Lowering]:
    overloads = ("", ".Tensor_Tensor", ".Tensor_Scalar", ".Scalar_Tensor")
    names = " ".join(name + overload for overload in overloads)
    return lowers(names, given_or(lambda _: torch.get_default_dtype()))


def _ends(call: Call, start: Operand, end: Operand, count: Operand) -> tuple[Array, Array]:
    if not call.builder.holds(count >= 0):
        raise RuntimeError("the number of steps must not be negative")
    if any(isinstance(x, Array) and x.rank for x in (start, end)):
        raise RuntimeError(f"{call.name} takes only 0-dimensional tensors as its start and end")
    return call.array(start), call.array(end)


def _from_both_ends(
    first: Array, last: Array, count: Operand, travel: Callable[[Array], Array]
) -> Array:
    """Counting the upper half down from the end makes both ends exact."""
    index = Array.iota(first.builder, count)
    is_lower = index.apply("lt", first.builder.max(count // 2, 1))
    return is_lower.select(first + travel(index), last - travel(-index + (count - 1)))


@_spacing("linspace")
def _evenly_spaced(call: Call, start: Operand, end: Operand, count: Operand, *_: Any) -> Array:
    def rounded(x: Operand) -> Array:
        """Eager rounds a half type after every operation, and counts integers in double."""
        return call.operand(x) if call.dtype.is_floating_point else call.array(x, torch.float64)

    first, last = map(rounded, _ends(call, start, end, count))
    step = rounded(rounded(last - first) / rounded(call.builder.max(count - 1, 1)))
    return _from_both_ends(first, last, count, lambda steps: rounded(step * rounded(steps)))


@_spacing("logspace")
def _powers(
    call: Call, start: Operand, end: Operand, count: Operand, base: float, *_: Any
) -> Array:
    first, last = (x.cast(torch.float64) for x in _ends(call, start, end, count))
    span = call.array(last - first) if call.dtype.is_floating_point else last - first
    step = span.cast(torch.float64) / call.builder.max(count - 1, 1)
    powers = _from_both_ends(first, last, count, lambda steps: step * steps.cast(torch.float64))
    # Eager does not round the start when it is the only element.
    powers = (powers.filled(count) > 1).select(powers, call.array(start, torch.float64))
    return powers.filled(base).apply("pow", powers)


@lowers("eye eye.m")
def _identity(call: Call, *_: Any) -> Array:
    grid = call.array(0).broadcast(call.shape)
    return grid.positions(0).eq(grid.positions(1))


@lowers("_assert_async.msg _assert_async")
def _assert(call: Call, condition: Array, message: str = "an assertion failed") -> None:
    condition.cast(torch.bool).check(message)
