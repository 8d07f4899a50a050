"""The types and strides of an operator's results."""

import functools
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import fake_tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..base.structure import map_nested
from ..base.without_dynamo import without_dynamo
from ..ir.builder import Builder
from ..ir.nodes import Type, Value
from ..lowering.registry import Op
from ..sizes.oracle import DataDependent, SizeOracle
from .layout import Layout, dense_strides, elementwise_layout, format_order
from .tensors import View

_KEEP_STRIDES = {"clone", "_to_copy", "to", "where", "masked_fill", "type_as"}
_ALWAYS_CONTIGUOUS = {"linear", "matmul", "mm", "bmm", "addmm", "embedding", "layer_norm"}
_ALWAYS_CONTIGUOUS |= {
    "softmax",
    "_softmax",
    "log_softmax",
    "_log_softmax",
    "repeat",
    "amin",
    "amax",
}
_ODD_STRIDES = ("attention", "linalg", "lstm", "gru", "rnn_", "einsum", "tensordot", "rot90", "fft")
_SIZED_BY_FLOATS = ("arange", "range")


class TypeInference:
    """Asks PyTorch's fake tensors, once for each operator and list of argument types."""

    def __init__(self, sizes: SizeOracle) -> None:
        self.sizes = sizes
        self._answers: dict[Any, Any] = {}

    @functools.cached_property
    def _mode(self) -> fake_tensor.FakeTensorMode:
        # It logs a traceback for each shape error, which we report ourselves.
        logging.getLogger(fake_tensor.__name__).disabled = True
        mode = fake_tensor.FakeTensorMode(shape_env=self.sizes, allow_fallback_kernels=False)
        mode.cache_enabled = False
        return mode

    def types(self, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        key = op, self.sizes.domain, _frozen(args), _frozen(list(kwargs.items()))
        if key not in self._answers:
            self._answers[key] = self.fresh_types(op, args, kwargs)
        return self._answers[key]

    def fresh_types(self, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        def infer() -> Any:
            with _disable_current_modes(), self._mode, enable_python_dispatcher():
                fake_args, fake_kwargs = map_nested(
                    functools.partial(self._fake, op), (args, kwargs)
                )
                return map_nested(self._type, op(*fake_args, **fake_kwargs))

        try:
            return without_dynamo(infer)
        except (
            fake_tensor.DynamicOutputShapeException,
            fake_tensor.DataDependentOutputException,
        ) as error:
            raise DataDependent from error

    def _fake(self, op: Op, item: Any) -> Any:
        if isinstance(item, Value):
            return torch.empty([self.sizes.number(size) for size in item.shape], dtype=item.dtype)
        if isinstance(item, sympy.Expr):
            # Any float will do unless it decides a size, and a plain one needs no guards.
            is_exact = item.is_integer or op._opname in _SIZED_BY_FLOATS
            return self.sizes.number(item) if is_exact else 1.5
        return True if isinstance(item, sympy.Basic) else item

    def _type(self, item: Any) -> Any:
        if not isinstance(item, torch.Tensor):
            return self.sizes.expression(item)
        return Type(item.dtype, [self._simplified(self.sizes.expression(s)) for s in item.shape])

    def _simplified(self, size: Any) -> Any:
        """Drops the `max` and `min` that the domain makes needless."""
        if isinstance(size, int) or not size.args:
            return size
        parts = [self._simplified(part) for part in size.args]
        if type(size).__name__ in ("Max", "Min") and len(parts) == 2:
            low, high = parts if self.sizes.domain.proves(parts[0] <= parts[1]) else parts[::-1]
            if self.sizes.domain.proves(low <= high):
                return high if type(size).__name__ == "Max" else low
        return size if tuple(parts) == size.args else size.func(*parts)


def _frozen(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return tuple(map(_frozen, item))
    return item.type if isinstance(item, Value) else (type(item), item)


def result_layout(
    builder: Builder, op: Op, operands: Sequence[View], kwargs: Mapping[str, Any], result: Type
) -> Layout:
    name, shape = op._opname, result.shape
    if len(shape) <= 1:
        return Layout(dense_strides(shape))
    if kwargs.get("memory_format") not in (None, torch.preserve_format):
        return Layout(dense_strides(shape, format_order(kwargs["memory_format"], len(shape))))
    keeps = torch.Tag.pointwise in op.tags or name in _KEEP_STRIDES or name.endswith("_like")
    if keeps and all(len(view.shape) <= len(shape) for view in operands):
        return elementwise_layout(builder, shape, [(v.shape, v.layout) for v in operands])
    certain = name in _ALWAYS_CONTIGUOUS or name.startswith("new_")
    if not certain and not any(part in name for part in _ODD_STRIDES):
        certain = all(_is_plain(builder, view) for view in operands)
    return Layout(dense_strides(shape), certain)


def _is_plain(builder: Builder, view: View) -> bool:
    """Whether no operator would take the view for a transposed or a channels-last one."""
    steps = [builder.ranges.bounds(stride)[1] for stride in view.layout.strides]
    if len(steps) < 4:
        steps = [step for step, size in zip(steps, view.shape, strict=True) if step and size != 1]
    return view.layout.certain and steps == sorted(steps, reverse=True)
