"""Spells an operator's arguments as the text of an `external` node. See docs/file-format.md."""

import json
from collections.abc import Sequence
from typing import Any, cast

import sympy
import torch

from ...base.errors import Unsupported
from ...ir.builder import Builder
from ...ir.nodes import Value
from ...lowering.registry import Op
from ...lowering.scalars import as_array, is_integral, scalar_dtype
from ...lowering.schemas import is_written
from ...sizes.arithmetic import Size

# LibTorch's numbers for its enumerations.
_DTYPES = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool"
_NUMBERS: dict[Any, int] = {
    **{getattr(torch, name): number for number, name in enumerate(_DTYPES.split())},
    torch.bfloat16: 15,
    torch.strided: 0,
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
}


class CallText:
    """`arguments` are all those of the schema, with Values for tensors."""

    def __init__(self, builder: Builder, op: Op, arguments: Sequence[Any]) -> None:
        self._builder = builder
        self.operands: list[Value] = []
        self.sizes: list[Size] = []
        pairs = zip(arguments, op._schema.arguments, strict=True)
        spelled = [self._spelled(item, formal) for item, formal in pairs]
        self.text = json.dumps([op.name(), *spelled], separators=(",", ":"))

    def _number_of(self, value: Value) -> int:
        self.operands.append(value)
        return len(self.operands) - 1

    def _spelled(self, item: Any, formal: Any) -> Any:
        if isinstance(item, list | tuple):
            return [self._spelled(part, formal) for part in item]
        if isinstance(item, int | float | sympy.Basic) and "Tensor" in str(formal.type):
            # The dispatcher hands over a number that stood for a tensor as the number.
            item = as_array(self._builder, item, _exact_dtype(item)).value()
        if isinstance(item, Value):
            flags = {"complex": item.dtype.is_complex, "written": is_written(formal)}
            return {"tensor": self._number_of(item), **{k: v for k, v in flags.items() if v}}
        if item is None or isinstance(item, int | str):
            return item
        if isinstance(item, float):
            return {"real": repr(item)}
        if isinstance(item, complex):
            return {"real": repr(item.real), "imaginary": repr(item.imag)}
        if isinstance(item, sympy.Basic):
            return self._symbolic(item)
        if isinstance(item, torch.device):
            return {"device": "cpu"}
        if isinstance(item, torch.dtype | torch.layout | torch.memory_format) and item in _NUMBERS:
            return _NUMBERS[item]
        raise Unsupported(f"its argument {formal.name} is {item!r}, which a program cannot hold")

    def _symbolic(self, number: sympy.Basic) -> Any:
        dtype = _exact_dtype(number)
        if dtype == torch.int64 and is_integral(number):
            self.sizes.append(cast(Size, number))
            return {"size": len(self.sizes) - 1}
        return {"item": self._number_of(as_array(self._builder, number, dtype).value())}


def _exact_dtype(number: Any) -> torch.dtype:
    dtype = scalar_dtype(number)
    return torch.float64 if dtype.is_floating_point else dtype
