"""In-place and `out=` operators, as a functional operator and a write."""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..base.errors import refuse
from ..base.structure import flat, map_nested
from ..lowering.registry import Op, aten
from ..lowering.schemas import written_arguments
from ..sizes.domain import evaluate
from .layout import equal
from .memory import Memory
from .tensors import View

_FACTORY_OPTIONS = ("dtype", "layout", "device", "pin_memory", "memory_format")
_RETYPING = (aten.view.dtype, aten.view_as_real.default, aten.view_as_complex.default)
_LARGEST_SIMULATED = 1 << 20


@functools.cache
def functional_form(op: Op) -> Op | None:
    """The operator that returns what this one writes, given the arguments other than `out`."""
    written, name = written_arguments(op), op._opname
    if not all(argument.is_out for argument in written):
        if [argument.name for argument in written] != [op._schema.arguments[0].name]:
            return None
        name = "__" + name[3:] if name.startswith("__i") else name.removesuffix("_")
    wanted = _signature(op)
    packet = getattr(getattr(torch.ops, op.namespace), name, None)
    for overload in packet.overloads() if packet else []:
        candidate: Op = getattr(packet, overload)
        is_kernel = torch._C._dispatch_has_kernel(candidate.name())
        if is_kernel and not candidate._schema.is_mutable and _signature(candidate) == wanted:
            return candidate
    return None


def _signature(op: Op) -> list[str]:
    arguments = [argument for argument in op._schema.arguments if not argument.is_out]
    return [str(a.type) for a in arguments if not (a.kwarg_only and a.name in _FACTORY_OPTIONS)]


def check_writable(memory: Memory, target: View) -> None:
    for size, stride in zip(target.shape, target.layout.strides, strict=True):
        if stride == 0 and not memory.builder.holds(size <= 1):
            raise RuntimeError(
                "more than one element of the written-to tensor refers to a single memory location"
            )


def has_shape(memory: Memory, view: View, other: View, is_resizable: bool = False) -> bool:
    """A call cannot check a late size that eager would simply resize the tensor to."""
    if len(view.shape) != len(other.shape):
        return False
    is_late = any(map(memory.sizes.is_late, (*view.shape, *other.shape)))
    judge = (
        memory.builder.proves
        if is_resizable and is_late and not view.steps
        else memory.builder.holds
    )
    pairs = zip(view.shape, other.shape, strict=True)
    return all(equal(a, b, judge) for a, b in pairs)


def check_overlap(memory: Memory, target: View, source: View) -> None:
    """Refuses a write that changes elements of its source before eager would have read them."""
    if source.storage is not target.storage or source is target:
        return
    steps = [(step.args, step.result.shape) for step in (*target.steps, *source.steps)]
    domain = memory.sizes.domain_of(flat((steps, target.root.shape)))
    points = [domain.nearest(length) for length in (1, 2, 3, 7)]
    for point in (point for point in points if point is not None):
        if math.prod(evaluate(size, point) for size in target.root.shape) > _LARGEST_SIMULATED:
            continue
        try:
            written, read = _addresses(target, point), _addresses(source, point)
            written, read = written.ravel(), np.broadcast_to(read, written.shape).ravel()
        except (NotImplementedError, ValueError):
            return
        cell = max(target.type.dtype.itemsize, source.type.dtype.itemsize)
        written, read = written // cell, read // cell
        # Eager goes through the target in the order of its memory.
        if np.isin(read[read < written], written).any():
            refuse(
                "this line writes over elements that it has yet to read, so eager's result "
                "depends on the order of its loops",
                "call .clone() on the source",
            )


def _addresses(view: View, point: dict[Any, int]) -> Any:
    """Of each element's first byte."""

    def concrete(item: Any) -> Any:
        return map_nested(lambda part: np.asarray(evaluate(part, point)).item(), item)

    with _disable_current_modes(), torch._C.DisableTorchFunction():
        shape, strides = concrete((view.root.shape, view.root.layout.strides))
        extent = 1 + sum(size * stride for size, stride in zip(shape, strides, strict=True))
        size = view.root.type.dtype.itemsize
        addresses = (torch.arange(extent) * size).as_strided(shape, strides)
        for step in view.steps:
            if step.op is aten.index.Tensor:
                raise NotImplementedError
            if step.op in _RETYPING:
                every_byte = (addresses.unsqueeze(-1) + torch.arange(size)).flatten()
                size = step.result.dtype.itemsize
                addresses = every_byte[::size].contiguous().reshape(concrete(step.result.shape))
                continue
            op = aten.reshape.default if step.op is aten.view.default else step.op
            addresses = op(addresses, *concrete(step.args))
        return addresses.numpy()
