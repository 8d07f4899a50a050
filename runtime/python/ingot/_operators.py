"""Runs a program's fallback operators in this process's own PyTorch.

The structures mirror runtime/operator_library.h, and docs/file-format.md gives a call's text.
"""

import ctypes
import functools
import json
import math
from typing import Any

import torch

from ._native import native
from ._tensors import DTYPES

_Sizes = ctypes.POINTER(ctypes.c_int64)


class _Operand(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("shape", _Sizes),
    ]


class _Call(ctypes.Structure):
    _fields_ = [
        ("text", ctypes.c_char_p),
        ("tensors", ctypes.POINTER(_Operand)),
        ("tensor_count", ctypes.c_int64),
        ("sizes", _Sizes),
        ("size_count", ctypes.c_int64),
        ("results", ctypes.POINTER(_Operand)),
        ("result_count", ctypes.c_int64),
        ("error", ctypes.c_char_p),
        ("owner", ctypes.c_void_p),
    ]


_Callback = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Call))


class _Library(ctypes.Structure):
    _fields_ = [("run", _Callback), ("release", _Callback)]


# What each unreleased call's results or error point into, by the call's address.
_kept: dict[int, Any] = {}


@functools.cache
def _parse(text: bytes) -> tuple[Any, list[Any]]:
    name, *arguments = json.loads(text)
    namespace, _, rest = name.partition("::")
    packet, _, overload = rest.partition(".")
    try:
        op = getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")
    except AttributeError:
        raise LookupError(
            "PyTorch has no such operator; import the module that registers it, "
            "or call torch.ops.load_library"
        ) from None
    return op, arguments


def _borrowed(operand: _Operand) -> torch.Tensor:
    dtype, shape = DTYPES[operand.dtype], operand.shape[: operand.rank]
    if 0 in shape:
        return torch.empty(shape, dtype=dtype, device="cpu")
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(operand.data)
    return torch.frombuffer(memory, dtype=dtype).view(shape)


def _argument(item: Any, call: _Call, written: list[torch.Tensor]) -> Any:
    if isinstance(item, list):
        return [_argument(part, call, written) for part in item]
    if not isinstance(item, dict):
        return item
    if "device" in item:
        return torch.device("cpu")
    if "real" in item:
        real = float(item["real"])
        return complex(real, float(item["imaginary"])) if "imaginary" in item else real
    if "size" in item:
        return call.sizes[: call.size_count][item["size"]]
    tensor = _borrowed(call.tensors[: call.tensor_count][item.get("item", item.get("tensor"))])
    if "item" in item:
        return tensor.item()
    tensor = torch.view_as_complex(tensor) if item.get("complex") else tensor
    if item.get("written"):
        written.append(tensor := tensor.clone())
    return tensor


def _flat(result: Any) -> list[torch.Tensor]:
    if result is None or isinstance(result, list | tuple):
        return [tensor for part in result or () for tensor in _flat(part)]
    tensor = result.resolve_conj().resolve_neg()
    return [(torch.view_as_real(tensor) if tensor.is_complex() else tensor).contiguous()]


def _described(tensor: torch.Tensor) -> _Operand:
    dtype = DTYPES.index(tensor.dtype) if tensor.dtype in DTYPES else -1
    shape = (ctypes.c_int64 * tensor.dim())(*tensor.shape)
    return _Operand(tensor.data_ptr(), dtype, tensor.dim(), shape)


def _run(pointer: Any) -> None:
    call, written = pointer.contents, list[torch.Tensor]()
    try:
        op, arguments = _parse(call.text)
        with torch.no_grad(), torch._C._DisableAutocast():
            pairs = list(
                zip(op._schema.arguments, _argument(arguments, call, written), strict=False)
            )
            keywords = {formal.name: value for formal, value in pairs if formal.kwarg_only}
            result = op(*(value for formal, value in pairs if not formal.kwarg_only), **keywords)
            tensors = _flat([result, written])
        operands = list(map(_described, tensors))
        call.results = results = (_Operand * len(operands))(*operands)
        call.result_count = len(operands)
        _kept[ctypes.addressof(call)] = tensors, operands, results
    except BaseException as error:  # Nothing may unwind through the runtime.
        call.error = _kept[ctypes.addressof(call)] = (str(error) or repr(error)).encode()


def _release(pointer: Any) -> None:
    _kept.pop(ctypes.addressof(pointer.contents), None)


_LIBRARY = _Library(_Callback(_run), _Callback(_release))


def install_operators() -> None:
    native().set_operators(ctypes.addressof(_LIBRARY))
