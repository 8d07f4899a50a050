"""Refuses, by their names, the kinds of tensor that are not dense memory with values in it."""

import functools
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from .errors import refuse
from .introspection import is_a
from .structure import flat


class Kind(NamedTuple):
    name: str
    remedy: str


QUANTIZE_REMEDY = "build the unquantized model with {Ingot's quantization}"

SPARSE = Kind(
    "a sparse tensor",
    "make it dense before the entry runs and multiply with @, or keep its indices and values as "
    "plain tensors and use index_add",
)
NESTED = Kind("a nested tensor", "pad the parts to one size, and mask the padding")
QUANTIZED = Kind(
    "a quantized tensor",
    f"{QUANTIZE_REMEDY}, or dequantize() the tensor before the entry runs",
)
MKLDNN = Kind("an mkldnn tensor", "leave out to_mkldnn(): the compiler chooses the layouts")
META = Kind("a meta tensor, which has no values", "create it on the CPU, or supply it in {weights}")
LAZY = Kind("a lazy parameter, which has no values yet", "have {model} call the model once")

_QUANTIZED_TYPES = (torch.qint8, torch.quint8, torch.qint32, torch.quint4x2, torch.quint2x4)
_PLAIN_DISPATCH = (torch.Tensor.__torch_dispatch__, torch._C._disabled_torch_dispatch_impl)
_ASKS_FOR_SIZES = {"shape", "size", "dim", "ndim", "numel", "sparse_dim", "dense_dim", "__len__"}
_ASKS_FOR_TYPE = {"dtype", "device", "layout", "requires_grad", "element_size", "__hash__"}
_SPARSE_LAYOUTS = ("coo", "csr", "csc", "bsr", "bsc", "compressed")
# PyTorch's built-in functions that make one out of plain tensors, less any leading underscore.
_MAKERS = {
    name: kind
    for kind, names in {
        SPARSE: (
            *(f"sparse_{layout}_tensor" for layout in _SPARSE_LAYOUTS),
            *(f"sparse_{layout}_tensor_unsafe" for layout in _SPARSE_LAYOUTS),
            *(f"to_sparse_{layout}" for layout in _SPARSE_LAYOUTS),
            *("to_sparse", "spdiags", "sparse_coo_tensor_with_dims_and_tensors"),
        ),
        NESTED: (
            *("nested_tensor", "nested_tensor_from_tensor_list", "nested_tensor_from_mask"),
            *("nested_from_padded", "nested_view_from_buffer", "nested_view_from_jagged"),
        ),
        QUANTIZED: (
            *("quantize_per_tensor", "quantize_per_tensor_dynamic", "quantize_per_channel"),
            *("make_per_tensor_quantized_tensor", "make_per_channel_quantized_tensor"),
            *("empty_affine_quantized", "empty_per_channel_affine_quantized"),
        ),
        MKLDNN: ("to_mkldnn",),
    }.items()
    for name in names
}
# Those that are for sparse tensors: what users call each, and what to use on dense ones.
_FOR_SPARSE = {
    "sparse_mm": ("torch.sparse.mm", "torch.mm"),
    "sparse_addmm": ("torch.sparse.addmm", "torch.addmm"),
    "sparse_sampled_addmm": ("torch.sparse.sampled_addmm", "torch.addmm and a mask"),
    "sparse_sum": ("torch.sparse.sum", "torch.sum"),
    "sparse_softmax": ("torch.sparse.softmax", "torch.softmax"),
    "sparse_log_softmax": ("torch.sparse.log_softmax", "torch.log_softmax"),
    "spsolve": ("torch.sparse.spsolve", "torch.linalg.solve and {the fallback}"),
    "smm": ("torch.smm", "torch.mm"),
    "hspmm": ("torch.hspmm", "torch.mm"),
    "sspaddmm": ("torch.sspaddmm", "torch.addmm"),
    "sparse_mask": ("Tensor.sparse_mask", "torch.where"),
}


def kind_of(tensor: torch.Tensor) -> Kind | None:
    """None for a dense tensor."""
    if torch.nn.parameter.is_lazy(tensor):
        return LAZY
    with torch._C.DisableTorchFunction():
        if tensor.is_nested:
            return NESTED
        if _is_other_scheme(tensor):
            name = f"torchao's {type(tensor).__name__}, a scheme that Ingot does not compile"
            return Kind(name, QUANTIZE_REMEDY)
        if _has_own_operators(tensor):
            name = f"a {type(tensor).__name__}, a tensor subclass with operators of its own"
            return Kind(name, "use the plain tensors that it holds")
        return _asked_by(tensor.layout) or _asked_by(tensor.dtype) or _asked_by(tensor.device)


def _has_own_operators(tensor: torch.Tensor) -> bool:
    return type(tensor).__torch_dispatch__ not in _PLAIN_DISPATCH


def _is_other_scheme(tensor: torch.Tensor) -> bool:
    """Whether it is one of torchao's, but not of int8."""
    kind = type(tensor)
    if kind.__module__.partition(".")[0] != "torchao":
        return False
    # Before version 0.18, these hold any type.
    if kind.__name__ == "AffineQuantizedTensor":
        parts = vars(tensor)
        is_plain = type(parts["tensor_impl"]).__name__ == "PlainAQTTensorImpl"
        return not is_plain or parts["quant_max"] not in (None, 127)
    return kind.__name__ not in (
        "Int8Tensor",
        "LinearActivationQuantizedTensor",
        "PlainAQTTensorImpl",
    )


def is_wrapper(item: Any) -> bool:
    """Whether it is a tensor subclass whose operators are traced on the tensors that it holds."""
    if not is_a(item, torch.Tensor) or not _has_own_operators(item):
        return False
    with torch._C.DisableTorchFunction():
        is_refused = item.is_nested or _is_other_scheme(item)
    return not is_refused and is_traceable_wrapper_subclass(item)


def unwrapped(name: str, tensor: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors inside a wrapper, with names such as `weight.scale`, or else the tensor."""
    if not is_wrapper(tensor):
        yield name, tensor
        return
    for part in tensor.__tensor_flatten__()[0]:
        if is_a(inner := getattr(tensor, part), torch.Tensor):
            yield from unwrapped(f"{name}.{part}", inner)


def is_dense(tensor: torch.Tensor) -> bool:
    return kind_of(tensor) is None


def _asked_by(option: Any) -> Kind | None:
    """The kind that a layout, a dtype or a device stands for."""
    if type(option) is torch.layout and option != torch.strided:
        return {torch.jagged: NESTED, torch._mkldnn: MKLDNN}.get(option, SPARSE)  # type: ignore[attr-defined]
    if type(option) is torch.dtype:
        return QUANTIZED if option in _QUANTIZED_TYPES else None
    return META if type(option) is torch.device and option.type == "meta" else None


def refuse_making(kind: Kind) -> NoReturn:
    refuse(f"this line makes {kind.name}", kind.remedy)


def check_dense(tensor: torch.Tensor, names: Mapping[int, str]) -> None:
    """`names` has those of the model's own tensors, by their ids."""
    if kind := kind_of(tensor):
        name = f"{names[id(tensor)]}, " if id(tensor) in names else ""
        refuse(f"this line uses {name}{kind.name}", kind.remedy)


def check_call(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], names: Mapping[int, str]
) -> None:
    """Must precede the call, whose parsing of its arguments may ask for sizes as plain ints."""
    name = _name_of(function)
    if kind := _MAKERS.get(name.lstrip("_")):
        refuse_making(kind)
    devices = [kwargs.get("device"), *(args[1:2] if function is torch.Tensor.to else ())]
    if any(type(device) is str and device == "meta" for device in devices):
        refuse_making(META)
    if name == "quantized_lstm":
        # Its `dtype` is that of its packed weights.
        kwargs = {key: item for key, item in kwargs.items() if key != "dtype"}
    for item in flat((args, kwargs)) if function is not torch.device else ():
        if kind := _asked_by(item):
            refuse_making(kind)
        # Traced tensors, which cannot be imported here, are all dense.
        is_real = isinstance(item, torch.Tensor) and not hasattr(item, "traced_view")
        if is_real and not _may_take(function, name, item):
            check_dense(item, names)
    if for_sparse := _FOR_SPARSE.get(name.lstrip("_")):
        called, instead = for_sparse
        refuse(f"{called} is for sparse tensors, and these are dense", f"use {instead}")


def _name_of(function: Any) -> str:
    """That of an operator, a built-in function or a tensor's member. A library's may have any."""
    if isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return _operator_name(function)
    if isinstance(function, types.MethodWrapperType):
        function = function.__self__
    is_method = str(getattr(function, "__qualname__", "")).startswith("Tensor.")
    is_built_in = is_method or not isinstance(function, types.FunctionType)
    return getattr(function, "__name__", "") if is_built_in else ""


@functools.cache
def _operator_name(operator: Any) -> str:
    return str(operator).removeprefix("aten.").partition(".")[0]


def _may_take(function: Any, name: str, tensor: torch.Tensor) -> bool:
    """Whether the call may come to no operator on the tensor."""
    if name in _ASKS_FOR_TYPE or name.startswith("is_"):
        return True
    if name in _ASKS_FOR_SIZES:
        return kind_of(tensor) not in (LAZY, NESTED)
    if is_wrapper(tensor):
        return True
    if _is_other_scheme(tensor):
        return False
    # A subclass may pass on the plain tensors that it holds.
    is_operator = isinstance(function, torch._ops.OpOverload)
    return _has_own_operators(tensor) and not is_operator and kind_of(tensor) is not NESTED
