"""Autocast for the operators that reach the tracer whole.

Eager casts the arguments of the operators on autocast's list, wherever they are called from. The
dispatcher does that before the tracer sees them, but then turns autocast off. So an operator that
is not on the list, and calls one that is, has to be decomposed with autocast on again.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import sympy
import torch

from .. import lowering
from ..base.context import lasting
from ..base.errors import refuse
from ..base.patching import patched
from ..lowering.products import parse_equation
from ..lowering.registry import Op, aten
from ..lowering.schemas import bind
from ..sizes.arithmetic import Size

if TYPE_CHECKING:
    from .dispatch import Tracer

Tensor = torch.Tensor

_C: Any = torch._C
_KEY = _C.DispatchKey.AutocastCPU
_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
# Their kernels call operators on the list, as their decompositions here do.
_CASTING_KERNELS = {"_transformer_encoder_layer_fwd", "affine_grid_generator"}


class _OnInside(list[bool]):
    """For each operator that is running under autocast, whether eager has it on inside."""


def _is_on() -> bool:
    if inside := lasting(_OnInside):
        return inside[-1]
    try:
        # The thread's state as it was when the call entered the dispatcher.
        with _C._RestorePythonTLSSnapshot():
            return torch.is_autocast_enabled("cpu")
    except RuntimeError:
        # There is none for an operator that is dispatched in Python, which changes no state.
        return torch.is_autocast_enabled("cpu")


@contextmanager
def _inside(is_on: bool) -> Iterator[None]:
    lasting(_OnInside).append(is_on)
    try:
        with _C._SetExcludeDispatchKeyGuard(_KEY, not is_on):
            yield
    finally:
        lasting(_OnInside).pop()


@functools.cache
def _may_cast_inside(op: Op) -> bool:
    """Autocast's own kernel turns it off. No composite that has a lowering casts, but `einsum`."""
    if op.namespace != "aten" or not _C._dispatch_has_kernel(op.name()):
        return False
    if _C._dispatch_has_kernel_for_dispatch_key(op.name(), _KEY):
        return False
    if op._opname == "bilinear":
        # Its kernel adds the products up in its arguments' type.
        return False
    if op._opname in _CASTING_KERNELS or op is aten.einsum.default:
        return True
    return bool(op._can_decompose()) and not lowering.has_lowering(op) and not op.is_view


def call(tracer: Tracer, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """For an operator that the dispatcher has just handed to the tracer."""
    if not _is_on():
        return tracer.call(op, args, kwargs)
    with _inside(_may_cast_inside(op)):
        if op._opname in _RECURRENT and op._overloadname == "input":
            return _recurrent(tracer, op, *bind(op, args, kwargs))
        if op is aten.bilinear.default:
            args = (*(_rounded(tracer, x) for x in args[:3]), *args[3:])
        if op is aten.einsum.default:
            _split_on_summed_axes(tracer, *args)
            return tracer.decompose(op, args, kwargs)
        return tracer.call(op, args, kwargs)


def _rounded(tracer: Tracer, x: Tensor) -> Tensor:
    """As the matrix products inside a kernel round it, though the result keeps its type."""
    with tracer:
        return x if x.dtype == torch.float64 else x.to(torch.get_autocast_dtype("cpu")).to(x.dtype)


def _split_on_summed_axes(tracer: Tracer, equation: str, operands: Sequence[Tensor]) -> None:
    """Eager's einsum multiplies matrices, and so casts, only where it sums more than one term."""
    if all(x.dtype == torch.get_autocast_dtype("cpu") for x in operands):
        return
    shapes = [tracer.memory.view_of(x).shape for x in operands]
    inputs, output = parse_equation(equation, list(map(len, shapes)))
    summed: dict[str, list[Size]] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        for label, size in dict(zip(labels, shape, strict=True)).items():
            if label not in output:
                summed.setdefault(label, []).append(size)
    shared = [sizes for sizes in summed.values() if len(sizes) > 1]
    is_long = any(all(tracer.builder.proves(size > 1) for size in sizes) for sizes in shared)
    if len(operands) > 2 or not is_long:
        for size in (size for sizes in shared for size in sizes):
            tracer.builder.holds(sympy.Eq(size, 1))


def _recurrent_types(kind: str, starts: Sequence[Tensor], is_packed: bool) -> list[torch.dtype]:
    """Of the output and of each final state, where the matrix products are in autocast's type."""
    half = torch.get_autocast_dtype("cpu")
    if kind == "gru":
        return [torch.promote_types(half, starts[0].dtype)] * 2
    if kind != "lstm":
        return [half] * 2
    is_projected = starts[0].shape[-1] != starts[1].shape[-1]
    memory = torch.promote_types(half, starts[1].dtype)
    if is_projected:
        return [half, half, memory]
    # oneDNN's LSTM is on autocast's list. This is eager on a CPU where it has the half types.
    if not (_C._has_mkldnn and _C._get_mkldnn_enabled()):
        return [memory] * 3
    if is_packed and memory != half:
        refuse(
            "under autocast, a packed LSTM's result type depends on whether the lengths differ",
            f"give it an input and states of the type {half}, or run it outside autocast",
        )
    return [half] * 3


def recurrence(
    kind: str,
    run: Callable[[Tensor, list[Tensor]], Sequence[Tensor]],
    x: Tensor,
    starts: Sequence[Tensor],
    weights: list[Tensor],
    is_packed: bool = False,
) -> list[Tensor]:
    """An RNN under autocast. Its loop computes in float32, from rounded inputs and weights."""
    if x.dtype == torch.float64:
        return list(run(x, weights))
    half, types = torch.get_autocast_dtype("cpu"), _recurrent_types(kind, starts, is_packed)
    results = run(x.to(half).float(), [weight.to(half) for weight in weights])
    return [result.to(dtype) for result, dtype in zip(results, types, strict=True)]


def _recurrent(tracer: Tracer, op: Op, x: Tensor, start: Any, weights: Any, *options: Any) -> Any:
    def run(x: Tensor, weights: list[Tensor]) -> Any:
        return op(x, start, weights, *options)

    with tracer:
        starts = start if isinstance(start, list) else [start]
        return tuple(recurrence(op._opname, run, x, starts, weights))


def _settings() -> tuple[bool, torch.dtype]:
    return torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")


@contextmanager
def traceable_autocast() -> Iterator[None]:
    """Autocast's cache would keep a weight's cast beyond the loop or the trace that made it."""
    before, was_caching = _settings(), torch.is_autocast_cache_enabled()
    set_caching: Callable[[bool], None] = torch.set_autocast_cache_enabled
    set_caching(False)
    try:
        with patched([(torch, "set_autocast_cache_enabled", lambda is_enabled: None)]):
            yield
        if _settings() != before and (before[0] or _settings()[0]):
            refuse(
                "the entry leaves autocast changed, which lasts from call to call",
                "write `with torch.autocast(...)` around the code",
            )
    finally:
        set_caching(was_caching)
        torch.set_autocast_enabled("cpu", before[0])
        torch.set_autocast_dtype("cpu", before[1])
