"""Complex tensors inside an entry: views of pairs of floats, and their arithmetic."""

from collections.abc import Callable
from typing import Any

import torch

from ..base.rule_tables import Rules
from ..base.source_lines import user_position
from ..ir.nodes import Type
from ..lowering.registry import Op, aten
from ..lowering.spectrograms import inverse_stft
from ..sizes.arithmetic import floor_div
from .aliasing import VIEW_RULES, select, view, view_as_real_type
from .layout import Layout
from .memory import Memory
from .tensors import MayAlias, Step, View

Tensor = torch.Tensor

# Each computes an operator from real tensors, or returns NotImplemented.
_RULES = Rules()
_rule = _RULES.of_operators


def complex_rule(op: Op) -> Callable[..., Any] | None:
    return _RULES.get(op.name())


def _as_real(memory: Memory, x: View) -> View:
    if not x.type.dtype.is_complex:
        raise RuntimeError("view_as_real needs a complex tensor")
    step = Step(aten.view_as_real.default, (), Type(x.type.dtype.to_real(), (*x.shape, 2)))
    strides = (*(2 * stride for stride in x.layout.strides), 1)
    return memory.derive(x, step, Layout(strides, x.layout.certain))


def _as_complex(memory: Memory, x: View) -> View:
    if x.shape[-1:] != (2,) or x.type.dtype not in (torch.float32, torch.float64):
        raise RuntimeError("view_as_complex needs floats, and a last dimension of size 2")
    step = Step(aten.view_as_complex.default, (), Type(x.type.dtype.to_complex(), x.shape[:-1]))
    strides = tuple(floor_div(stride, 2) for stride in x.layout.strides[:-1])
    return memory.derive(x, step, Layout(strides, x.layout.certain))


def _as_type(memory: Memory, x: View, dtype: torch.dtype) -> View:
    own, rank = x.type.dtype, len(x.shape)
    if dtype == own:
        return x
    if not (own.is_complex or dtype.is_complex):
        return view_as_real_type(memory, x, dtype)
    keeps_shape = dtype.itemsize == own.itemsize
    if not keeps_shape and not rank:
        raise RuntimeError(f"a tensor of rank 0 cannot be viewed as {dtype}")
    x = _as_real(memory, x) if own.is_complex else view(memory, x, [*x.shape, 1])
    if not keeps_shape:
        x = view(memory, x, [*x.shape[:-2], x.shape[-2] * x.shape[-1]])
    x = view_as_real_type(memory, x, dtype.to_real())
    if not dtype.is_complex:
        return view(memory, x, x.shape[:rank])
    pairs = x.shape if keeps_shape else [*x.shape[:-1], floor_div(x.shape[-1], 2), 2]
    return _as_complex(memory, view(memory, x, pairs))


def _part(number: int) -> Callable[[Memory, View], View]:
    def rule(memory: Memory, x: View) -> View:
        is_whole = number == 0 and not x.type.dtype.is_complex
        return x if is_whole else select(memory, _as_real(memory, x), -1, number)

    return rule


def _conjugate(memory: Memory, x: View) -> View:
    if not x.type.dtype.is_complex:
        return x
    pairs, imaginary = memory.read(_as_real(memory, x)), memory.read(_part(1)(memory, x))
    copy = memory.fresh(pairs, Layout(_as_real(memory, x).layout.strides, x.layout.certain))
    memory.write(
        select(memory, copy, -1, 1), memory.builder.emit("neg", [imaginary], imaginary.type)
    )
    reason = "the conjugate made here shares its memory with its source"
    memory.relate(x.storage, copy.storage, MayAlias(reason, user_position()))
    return _as_complex(memory, copy)


VIEW_RULES.update(
    {
        "aten::view_as_real": _as_real,
        "aten::view_as_complex": _as_complex,
        "aten::view.dtype": _as_type,
        "aten::real": _part(0),
        "aten::imag": _part(1),
        "aten::conj": _conjugate,
        "aten::_conj": _conjugate,
    }
)


def _parts(x: Any, dtype: torch.dtype) -> tuple[Any, Any]:
    if isinstance(x, Tensor):
        x = x if x.is_complex() else _joined(x.to(dtype.to_real()), 0)
        return x.real.to(dtype.to_real()), x.imag.to(dtype.to_real())
    return (x.real, x.imag) if isinstance(x, complex) else (x, 0)


def _both(a: Any, b: Any) -> tuple[Any, ...]:
    plain: list[Any] = [x if isinstance(x, Tensor | complex) else 0.0 for x in (a, b)]
    dtype = torch.result_type(*plain)
    return *_parts(a, dtype), *_parts(b, dtype)


@_rule("complex")
def _joined(real: Tensor, imaginary: Any) -> Tensor:
    imaginary = imaginary if isinstance(imaginary, Tensor) else real.new_full((), imaginary)
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imaginary), -1))


@_rule("polar")
def _polar(size: Tensor, angle: Tensor) -> Tensor:
    return _joined(size * angle.cos(), size * angle.sin())


@_rule("add.Tensor add.Scalar")
def _add(a: Any, b: Any, alpha: Any = 1) -> Any:
    p, q, r, s = _both(a, b if alpha == 1 else b * alpha)
    return _joined(p + r, q + s)


@_rule("sub.Tensor sub.Scalar")
def _subtract(a: Any, b: Any, alpha: Any = 1) -> Any:
    p, q, r, s = _both(a, b if alpha == 1 else b * alpha)
    return _joined(p - r, q - s)


@_rule("rsub.Tensor rsub.Scalar")
def _subtract_from(a: Any, b: Any, alpha: Any = 1) -> Any:
    return _subtract(b, a, alpha)


@_rule("mul.Tensor mul.Scalar")
def _multiply(a: Any, b: Any) -> Tensor:
    p, q, r, s = _both(a, b)
    return _joined(p * r - q * s, p * s + q * r)


@_rule("div.Tensor div.Scalar")
def _divide(a: Any, b: Any) -> Tensor:
    """Smith's method, as in eager: the divisor's squared size might overflow."""
    p, q, r, s = _both(a, b)
    if not (b.is_complex() if isinstance(b, Tensor) else isinstance(b, complex)):
        return _joined(p / r, q / r)
    r, s = (part if isinstance(part, Tensor) else p.new_full((), part) for part in (r, s))
    is_wide = r.abs() >= s.abs()
    long, short = torch.where(is_wide, r, s), torch.where(is_wide, s, r)
    ratio = short / long.masked_fill(long == 0, 1)
    u, v = torch.where(is_wide, 1, ratio), torch.where(is_wide, ratio, 1)
    size = long + short * ratio
    return _joined((p * u + q * v) / size, (q * u - p * v) / size)


@_rule("reciprocal")
def _reciprocal(x: Tensor) -> Tensor:
    return _divide(1, x)


@_rule("pow.Tensor_Scalar")
def _power(x: Tensor, exponent: Any) -> Any:
    return _multiply(x, x) if type(exponent) in (int, float) and exponent == 2 else NotImplemented


@_rule("matmul mm bmm")
def _product(a: Tensor, b: Tensor) -> Any:
    if a.dtype != b.dtype:
        return NotImplemented
    return _joined(a.real @ b.real - a.imag @ b.imag, a.real @ b.imag + a.imag @ b.real)


def _by_parts(name: str) -> Callable[..., Any]:
    def rule(x: Tensor, *args: Any, dtype: torch.dtype | None = None, **options: Any) -> Any:
        op = getattr(aten, name.partition(".")[0])
        if dtype:
            return NotImplemented
        return _joined(op(x.real, *args, **options), op(x.imag, *args, **options))

    return rule


# These are linear in their first argument, and take no other that is complex.
_RULES.update(
    (f"aten::{name}", _by_parts(name))
    for names in (
        "sum sum.dim_IntList mean mean.dim cumsum flip roll repeat index_select gather tril triu",
        "reflection_pad1d replication_pad1d unfold_backward",
    )
    for name in names.split()
)
_RULES["aten::istft"] = inverse_stft


@_rule("constant_pad_nd")
def _padded(x: Tensor, amounts: list[Any], value: Any = 0) -> Any:
    if not x.is_complex():
        return NotImplemented
    if not isinstance(value, complex) and value == 0:
        return torch.view_as_complex(torch.constant_pad_nd(torch.view_as_real(x), [0, 0, *amounts]))
    parts = zip((x.real, x.imag), _parts(value, x.dtype), strict=True)
    return _joined(*(torch.constant_pad_nd(part, amounts, number) for part, number in parts))


@_rule("where.self")
def _chosen(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    p, q, r, s = _both(a, b)
    return _joined(torch.where(condition, p, r), torch.where(condition, q, s))


@_rule("masked_fill.Scalar")
def _masked(x: Tensor, mask: Tensor, value: Any) -> Any:
    if not x.is_complex():
        return NotImplemented
    real, imaginary = _parts(value, x.dtype)
    return _joined(x.real.masked_fill(mask, real), x.imag.masked_fill(mask, imaginary))


def _joining(join: Callable[..., Tensor]) -> Callable[..., Any]:
    def joined(tensors: list[Tensor], dim: int = 0) -> Any:
        if len({x.dtype for x in tensors}) > 1:
            return NotImplemented
        return _joined(join([x.real for x in tensors], dim), join([x.imag for x in tensors], dim))

    return joined


_RULES["aten::cat"], _RULES["aten::stack"] = _joining(torch.cat), _joining(torch.stack)


@_rule("neg")
def _negated(x: Tensor) -> Tensor:
    return _joined(-x.real, -x.imag)


@_rule("exp")
def _exponential(x: Tensor) -> Tensor:
    return _polar(x.real.exp(), x.imag)


@_rule("log")
def _logarithm(x: Tensor) -> Tensor:
    # Near the unit circle, the rounding of the size would be all of its logarithm.
    return _joined(_size(x.to(torch.complex128)).log().to(x.real.dtype), _angle(x))


@_rule("sgn")
def _direction(x: Tensor) -> Tensor:
    size = _size(x)
    return _divide(x, size.masked_fill(size == 0, 1))


@_rule("_conj_physical")
def _conjugated(x: Tensor) -> Tensor:
    return _joined(x.real, -x.imag)


@_rule("zeros")
def _zeros(size: Any, dtype: torch.dtype, **_: Any) -> Tensor:
    return torch.view_as_complex(torch.zeros(*size, 2, dtype=dtype.to_real()))


@_rule("full")
def _full(size: Any, value: Any, dtype: torch.dtype | None = None, **_: Any) -> Any:
    dtype = dtype or torch.get_default_dtype().to_complex()
    if not dtype.is_complex:
        return NotImplemented
    return _joined(*(torch.full(size, x, dtype=dtype.to_real()) for x in _parts(value, dtype)))


@_rule("scalar_tensor")
def _scalar(value: Any, dtype: torch.dtype | None = None, **_: Any) -> Any:
    return _full((), value, dtype) if dtype else NotImplemented


@_rule("new_zeros")
def _new_zeros(x: Tensor, size: Any, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    return torch.zeros(size, dtype=dtype or x.dtype)


@_rule("zeros_like")
def _zeros_like(x: Tensor, dtype: torch.dtype | None = None, **_: Any) -> Any:
    return _zeros(x.shape, dtype or x.dtype) if (dtype or x.dtype).is_complex else NotImplemented


@_rule("abs")
def _size(x: Tensor) -> Tensor:
    return torch.hypot(x.real, x.imag)


@_rule("angle")
def _angle(x: Tensor) -> Tensor:
    return torch.atan2(x.imag, x.real)


@_rule("clone _to_copy")
def _converted(x: Tensor, dtype: torch.dtype | None = None, **_: Any) -> Any:
    dtype = dtype or x.dtype
    return _joined(*_parts(x, dtype)) if dtype.is_complex else NotImplemented


@_rule("index.Tensor")
def _indexed(x: Tensor, indices: list[Any]) -> Tensor:
    return torch.view_as_complex(aten.index.Tensor(torch.view_as_real(x), indices))
