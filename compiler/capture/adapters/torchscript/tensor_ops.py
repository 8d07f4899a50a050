"""TorchScript's operators on tensors: the dispatcher's, and those that only TorchScript has."""

import operator
from collections.abc import Callable
from typing import Any

import torch

from ...base.context import active, is_tracing
from ...tracer.memory import Memory
from ..source.substitutes import substitute
from .values import code_of, decoded, spelled_out

Tensor = torch.Tensor
F = torch.nn.functional

_ENUMERATED = {
    "ScalarType": torch.dtype,
    "Layout": torch.layout,
    "MemoryFormat": torch.memory_format,
}
_POOLS = [f"{kind}_pool{rank}d" for kind in ("avg", "max") for rank in "123"]
# Python's functions for these take symbolic numbers, or lists of a symbolic length.
_AS_IN_PYTHON: dict[str, Any] = {
    **{name: getattr(F if name.startswith("avg") else torch, name) for name in _POOLS},
    **{name: getattr(torch, name) for name in ("cat", "concat", "concatenate", "stack", "chunk")},
    **{name: getattr(torch, name) for name in ("vstack", "hstack", "equal", "allclose")},
    **{name: getattr(torch, name) for name in ("linspace", "logspace", "_is_all_true")},
    **{name: getattr(torch, name) for name in ("triu_indices", "tril_indices")},
    **{name: getattr(F, name) for name in ("one_hot", "adaptive_avg_pool1d")},
    **{name: getattr(Tensor, name) for name in ("contiguous", "fill_diagonal_", "item")},
    **dict.fromkeys(("hann_window", "hann_window.periodic"), torch.hann_window),
    **dict.fromkeys(("hamming_window", "hamming_window.periodic"), torch.hamming_window),
    "scaled_dot_product_attention": F.scaled_dot_product_attention,
    "pad_sequence": torch._C._nn.pad_sequence,
    "unbind.int": torch.unbind,
    "split.Tensor": torch.split,
}
# These give a tuple, which the translation copies into a list unless the script only reads it.
SPLITTERS = ("aten::unbind", "aten::split", "aten::chunk")


def _on_cpu(device: torch.device | None) -> torch.device | None:
    return torch.device("cpu") if device is not None and device.type == "cuda" else device


def _converter(formal: Any) -> Callable[[Any], Any]:
    name = str(formal.real_type).removeprefix("Optional[").removesuffix("]")
    if name in _ENUMERATED:
        return lambda code: None if code is None else decoded(_ENUMERATED[name], code)
    if formal.name == "pin_memory":
        return lambda _: None
    return _on_cpu if name == "Device" else lambda item: item


def dispatched(op: Any) -> Callable[..., Any]:
    """Takes every argument of the operator's schema by position."""
    function = _AS_IN_PYTHON.get(op.name().removeprefix("aten::"))
    formals = [(formal, _converter(formal)) for formal in op._schema.arguments]

    def run(*operands: Any) -> Any:
        args, kwargs = [], {}
        for (formal, convert), operand in zip(formals, operands, strict=True):
            item = convert(operand if function else spelled_out(operand))
            if not formal.kwarg_only:
                args.append(item)
            elif item is not None or not function and formal.default_value is not None:
                kwargs[formal.name] = item
            elif not function and not formal.has_default_value():
                kwargs[formal.name] = None
        return (function or op)(*args, **kwargs)

    return run


def _number_as_tensor(number: Any) -> Tensor:
    """A trace does its arithmetic on sizes in such tensors."""
    if is_tracing():
        active(Memory).knows_size_tensors = True
    is_float = isinstance(number, float | torch.SymFloat)
    return torch.tensor(number, dtype=torch.float64 if is_float else None)


def _int(tensor: Any) -> Any:
    """A trace's constant may be a Python number, where eager has a wrapped one."""
    return tensor.long().item() if isinstance(tensor, Tensor) else int(tensor)


def _float(tensor: Any) -> Any:
    return substitute(float)(tensor)


def _implicit(convert: Callable[[Tensor], Any], takes_floats: bool = True) -> Callable[..., Any]:
    def implicit(tensor: Tensor) -> Any:
        if tensor.dim() or (tensor.is_floating_point() and not takes_floats):
            raise RuntimeError("this tensor cannot be an argument that is a number")
        return convert(tensor)

    return implicit


def _to(tensor: Tensor, device: Any, code: Any, non_blocking: Any, copy: Any) -> Tensor:
    dtype = tensor.dtype if code is None else decoded(torch.dtype, code)
    return tensor.to(_on_cpu(device) or tensor.device, dtype, copy=bool(copy))


def _from_scalar(number: Any, code: Any, device: Any, requires_grad: Any = False) -> Tensor:
    """A float is rounded to the default type first."""
    return _to(torch.tensor(number), device, code, False, False)


def from_list(element: Any, data: Any, code: Any, device: Any, requires_grad: Any = False) -> Any:
    """`element` is the list's type."""
    while element.kind() == "ListType":
        element = element.getElementType()
    own = {"IntType": torch.int64, "BoolType": torch.bool, "FloatType": torch.float64}
    if element.kind() not in own:
        raise RuntimeError(f"a script cannot make a tensor from a list of {element}")
    if code is None and element.kind() == "FloatType":
        code = code_of(torch.get_default_dtype())
    if code is not None and element.kind() == "FloatType":
        wanted = decoded(torch.dtype, code)
        if wanted.is_floating_point:
            return torch.tensor(data, dtype=wanted)
    return _to(torch.tensor(data, dtype=own[element.kind()]), device, code, False, False)


def to_list(tensor: Tensor, rank: int, element: int) -> Any:
    """`element` is 0 for ints, 1 for floats, 2 for bools and 3 for complex numbers."""
    kinds = [tensor.is_floating_point(), tensor.dtype == torch.bool, tensor.is_complex()]
    if tensor.dim() != rank or [not any(kinds), *kinds].index(True) != element:
        raise RuntimeError("the annotation of tolist() does not match its tensor")
    return tensor.tolist()


def _length(tensor: Tensor) -> Any:
    if not tensor.dim():
        raise RuntimeError("len() of a 0-d tensor")
    return tensor.shape[0]


def _reduced(tensor: Any, on_cuda: bool, on_cpu: bool, cuda_code: int, code: int) -> Any:
    casts = on_cpu and getattr(tensor, "dtype", None) == torch.float32
    return tensor.to(decoded(torch.dtype, code)) if casts else tensor


def _full(tensor: Any, on_cuda: bool, on_cpu: bool) -> Any:
    casts = on_cpu and getattr(tensor, "dtype", None) in (torch.float16, torch.bfloat16)
    return tensor.float() if casts else tensor


def _interpolate(tensor: Tensor, *arguments: Any) -> Any:
    return F.interpolate(tensor, *arguments)


def _is_contiguous(tensor: Tensor, code: int = 0) -> bool:
    return tensor.is_contiguous(memory_format=decoded(torch.memory_format, code))


def _copy(target: Tensor, source: Any, non_blocking: Any = False) -> Tensor:
    return target.copy_(source) if isinstance(source, Tensor) else target.fill_(source)


def _set_grad_enabled(is_enabled: Any) -> None:
    torch.set_grad_enabled(bool(is_enabled))


def _property(name: str) -> Callable[[Any], Any]:
    return operator.attrgetter(name)


def _method(name: str) -> Callable[..., Any]:
    return lambda tensor, *arguments: getattr(tensor, name)(*arguments)


_PROPERTIES = (
    *("device", "data", "requires_grad", "itemsize", "nbytes", "is_cpu", "is_cuda", "is_meta"),
    *("is_mkldnn", "is_mps", "is_xla", "is_xpu", "is_nested", "is_quantized", "is_sparse"),
    "is_sparse_csr",
)
_METHODS = ("dim", "numel", "element_size", "is_floating_point", "is_complex", "storage_offset")

# By the name of an overload, or of all of an operator's overloads with a `*`.
TENSOR_OPERATORS: dict[str, Callable[..., Any]] = {
    **{f"prim::{name}": _property(name) for name in _PROPERTIES},
    **{f"aten::{name}": _method(name) for name in _METHODS},
    **{f"aten::{name}.int": _method(name) for name in ("size", "stride")},
    **{f"aten::{name}.a": _property(name) for name in ("mT", "mH")},
    **dict.fromkeys(("aten::size", "aten::sym_size"), lambda tensor: list(tensor.shape)),
    **dict.fromkeys(("aten::cpu", "aten::cuda"), lambda tensor: tensor),
    "aten::numpy_T.a": _property("T"),
    "aten::matrix_H.a": _property("H"),
    "aten::stride": lambda tensor: list(tensor.stride()),
    "aten::len.Tensor": _length,
    "prim::dtype": lambda tensor: code_of(tensor.dtype),
    "prim::layout": lambda tensor: code_of(tensor.layout),
    "prim::abs": torch.abs,
    "prim::NumToTensor.*": _number_as_tensor,
    "aten::Int.Tensor": _int,
    "aten::Float.Tensor": _float,
    "aten::Bool.Tensor": bool,
    "aten::IntImplicit": _implicit(_int, takes_floats=False),
    "aten::FloatImplicit": _implicit(_float),
    "aten::ScalarImplicit": _implicit(_method("item")),
    "aten::is_contiguous.*": _is_contiguous,
    "aten::to.prim_Device": _to,
    "aten::to.prim_dtype": lambda tensor, *rest: _to(tensor, None, *rest),
    "aten::to.prim_other": lambda tensor, *rest: _to(tensor, None, None, *rest),
    **{
        f"aten::{name}.{kind}": _from_scalar
        for name in ("tensor", "as_tensor")
        for kind in ("int", "float", "bool")
    },
    "aten::as_tensor": lambda tensor, code, device: _to(tensor, device, code, False, False),
    **{f"aten::copy_.{kind}": _copy for kind in ("Tensor", "int", "float")},
    "aten::_no_grad_fill_": _method("fill_"),
    "aten::_no_grad_zero_": _method("zero_"),
    "aten::__interpolate.*": _interpolate,
    "aten::_autocast_to_reduced_precision": _reduced,
    "aten::_autocast_to_full_precision": _full,
    "aten::set_grad_enabled": _set_grad_enabled,
    "aten::has_torch_function": lambda *_: False,
    "aten::requires_grad_": lambda tensor, wanted: tensor.requires_grad_(bool(wanted)),
}
