"""Names the schemes of quantization that do not compile."""

from collections.abc import Sequence
from typing import Any

import torch

from ...base.errors import Unsupported, refuse
from ...base.introspection import is_a
from ...base.structure import flat
from ...base.tensor_kinds import QUANTIZE_REMEDY
from ...lowering.registry import Op

_NAMESPACES = ("quantized", "_quantized", "quantized_decomposed", "onednn", "sparse", "torchao")
_PARTS_OF_NAMES = ("int4pack", "4bit", "_scaled_mm", "fbgemm_", "quantized_", "fake_quant")


def _is_quantized(op: Op) -> bool:
    is_named_so = op.namespace == "aten" and any(part in op._opname for part in _PARTS_OF_NAMES)
    return is_named_so or op.namespace in _NAMESPACES


def other_scheme(op: Op) -> Unsupported | None:
    """Why an operator that has no lowering needs LibTorch, if it is one of quantization."""
    reason = "it belongs to a scheme of quantization that Ingot does not compile"
    return Unsupported(reason, QUANTIZE_REMEDY) if _is_quantized(op) else None


def check_packed_operands(op: Op, args: Sequence[Any], module: str) -> None:
    """The fallback cannot take packed weights either."""
    if _is_quantized(op) and any(is_a(item, torch.ScriptObject) for item in flat(args)):
        refuse(
            f"{module or 'this line'} calls {op.namespace}.{op._opname}, "
            "a scheme of quantization that Ingot does not compile",
            QUANTIZE_REMEDY,
        )
