"""The operators of docs/ir.md that compute a tensor, in PyTorch. Each asserts its typing rule."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

FLOATS = {torch.float32, torch.float64}
INTEGERS = {torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8}
NUMBERS = FLOATS | INTEGERS
BITS = INTEGERS | {torch.bool}
ORDERED = NUMBERS | {torch.bool}


def _divide(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype in FLOATS:
        return a / b
    safe = torch.where((b == 0) | (b.long() == -1), 1, b)
    quotient = torch.div(a, safe, rounding_mode="trunc")
    return torch.where(b == 0, 0, torch.where(b.long() == -1, -a, quotient))


def _fmod(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype in FLOATS:
        return torch.fmod(a.double(), b.double()).to(a.dtype)
    return a - _divide(a, b) * b - a * (b == 0)


def _extreme(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """Of two zeros the first wins, but equal operands share a gradient."""

    def extreme(a: Tensor, b: Tensor) -> Tensor:
        result = function(a, b)
        return result if result.requires_grad else torch.where(a == b, a, result)

    return extreme


_FLOAT_FUNCTIONS = (
    "sqrt exp expm1 log log1p tanh sigmoid erf erfc lgamma sin cos tan asin acos atan sinh cosh "
    "asinh acosh atanh floor ceil trunc round atan2 copysign"
)
ELEMENTWISE: dict[str, tuple[Callable[..., Tensor], set[torch.dtype]]] = {
    **{name: (getattr(torch, name), FLOATS) for name in _FLOAT_FUNCTIONS.split()},
    **{
        name: (getattr(torch, name), NUMBERS) for name in ("neg", "abs", "add", "sub", "mul", "pow")
    },
    **{name: (getattr(torch, name), ORDERED) for name in ("eq", "ne", "lt", "le")},
    **{name: (getattr(torch, f"bitwise_{name}"), BITS) for name in ("not", "and", "or", "xor")},
    "shl": (torch.bitwise_left_shift, INTEGERS),
    "shr": (torch.bitwise_right_shift, INTEGERS),
    "div": (_divide, NUMBERS),
    "fmod": (_fmod, NUMBERS),
    "max": (_extreme(torch.maximum), ORDERED),
    "min": (_extreme(torch.minimum), ORDERED),
}


def _alike(tensors: Sequence[Tensor], skip: int | None = None) -> None:
    shapes = {tuple(n for axis, n in enumerate(t.shape) if axis != skip) for t in tensors}
    assert len(shapes) == 1 and len({t.dim() for t in tensors}) == 1, "shapes differ"


def _positions(length: int, start: int, step: int, count: int) -> slice | Tensor:
    if not count:
        return slice(0, 0)
    last = start + step * (count - 1)
    assert 0 <= start < length and 0 <= last < length, "out of bounds"
    return slice(start, last + 1, step) if step > 0 else start + step * torch.arange(count)


def _window(x: Tensor, axis: int, step: int, dilation: int, shape: list[int]) -> Tensor:
    count, size = shape[axis : axis + 2]
    index = step * torch.arange(count)[:, None] + dilation * torch.arange(size)
    assert bool(((index >= 0) & (index < x.shape[axis])).all()), "out of bounds"
    if min(count, size, step, dilation) <= 0:
        return x[(slice(None),) * axis + (index,)]
    windows = x.unfold(axis, dilation * (size - 1) + 1, step)[..., ::dilation]
    return windows.narrow(axis, 0, count).movedim(-1, axis + 1)


def _reduce(op: str, x: Tensor, axes: list[int]) -> Tensor:
    assert axes and axes == sorted(set(axes)) and axes[0] >= 0
    assert x.dtype in (NUMBERS if op in ("sum", "prod") else ORDERED)
    if op != "prod" and x.numel():
        # At once, so that equal extremes share a gradient evenly.
        reduced: Tensor = getattr(torch, op)(x, axes, keepdim=True)
        return reduced.to(x.dtype)
    for axis in axes:
        if op in ("sum", "prod"):
            x = getattr(torch, op)(x, axis, keepdim=True, dtype=x.dtype)
        elif x.shape[axis]:
            x = getattr(torch, op)(x, axis, keepdim=True)
        else:
            limits: tuple[float, float]
            if x.dtype in INTEGERS:
                limits = torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max
            else:
                limits = (-math.inf, math.inf) if x.dtype in FLOATS else (False, True)
            x = x.new_full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), limits[op == "amin"])
    return x


def _scatter(x: Tensor, index: Tensor, values: Tensor, axis: int, how: str) -> Tensor:
    assert index.dtype == torch.int64 and index.shape == values.shape and values.dtype == x.dtype
    assert how == "set" or x.dtype in NUMBERS
    _alike([x, index], axis)
    index = index.clamp(0, x.shape[axis] - 1)
    if how == "set":
        return x.scatter(axis, index, values)
    reduction = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}[how]
    return x.scatter_reduce(axis, index, values, reduction)


def _convolution(x: Tensor, filters: Tensor, sizes: list[int], shape: list[int]) -> Tensor:
    assert x.dtype in FLOATS
    stride, dilation, (top, left) = sizes[:2], sizes[2:4], sizes[4:]
    if 0 in (*shape, *filters.shape):
        return x.new_zeros(shape)
    height, width = (
        (shape[1 + i] - 1) * stride[i] + (filters.shape[2 + i] - 1) * dilation[i] + 1
        for i in (0, 1)
    )
    border = (0, 0, left, width - left - x.shape[2], top, height - top - x.shape[1])
    padded = torch.nn.functional.pad(x, border).permute(0, 3, 1, 2)
    groups = x.shape[3] // filters.shape[1]
    return torch.conv2d(padded, filters, None, stride, 0, dilation, groups).permute(0, 2, 3, 1)


def _fft(x: Tensor, is_inverse: bool, shape: list[int]) -> Tensor:
    if x.numel() == 0:
        return x.new_zeros(shape)
    if x.shape[2] == 1:
        assert not is_inverse
        return torch.view_as_real(torch.fft.rfft(x[..., 0]))
    z = torch.complex(x[..., 0], x[..., 1])
    if shape[2] == 1:
        assert is_inverse and x.shape[1] == shape[1] // 2 + 1
        signal: Tensor = torch.fft.irfft(z, shape[1], norm="forward")
        return signal.unsqueeze(2)
    return torch.view_as_real(torch.fft.ifft(z, norm="forward") if is_inverse else torch.fft.fft(z))


def _attention(
    causal: int, scale: float, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None
) -> Tensor:
    assert q.dtype in FLOATS and q.dim() == 4
    _alike([q, k], 1)
    _alike([k, v], 3)
    scores = torch.einsum("blhd,bshd->bhls", q, k) * scale
    if bias is not None:
        assert bias.shape == scores.shape
        scores = scores + bias
    if causal:
        scores = scores.masked_fill(
            ~torch.ones(scores.shape[2:], dtype=torch.bool).tril(), -math.inf
        )
    is_hidden = (scores == -math.inf).all(3, keepdim=True)
    weights = scores.masked_fill(is_hidden, 0).softmax(3).masked_fill(is_hidden, 0)
    return torch.einsum("bhls,bshe->blhe", weights, v)


def compute(
    op: str,
    sizes: list[int],
    operands: list[Tensor],
    text: str,
    dtype: torch.dtype,
    shape: list[int],
) -> Tensor:
    """`dtype` and `shape` are the declared ones of the result."""
    x = operands[0] if operands else torch.empty(0)
    if op not in ("select", "gather", "scatter"):
        assert len({operand.dtype for operand in operands}) <= 1, "element types differ"
    if op in ELEMENTWISE:
        function, allowed = ELEMENTWISE[op]
        assert x.dtype in allowed, f"{op} does not take {x.dtype}"
        _alike(operands)
        return function(*operands)
    match op, sizes:
        case "fill", []:
            number = float(text) if dtype.is_floating_point else int(text)
            exact = torch.tensor(number, dtype=torch.float64 if dtype.is_floating_point else None)
            return exact.to(dtype).expand(shape)
        case "size", [size]:
            return torch.tensor(size)
        case "iota", []:
            return torch.arange(shape[0])
        case "cast", []:
            return x.to(dtype)
        case "select", []:
            assert x.dtype == torch.bool and operands[1].dtype == operands[2].dtype
            _alike(operands)
            return torch.where(x, operands[1], operands[2])
        case "reshape", []:
            return x.reshape(shape)
        case "broadcast", []:
            assert x.dim() == len(shape)
            return x.expand(shape)
        case "permute", axes:
            assert sorted(axes) == list(range(x.dim()))
            return x.permute(axes)
        case "slice", [axis, start, step]:
            return x[(slice(None),) * axis + (_positions(x.shape[axis], start, step, shape[axis]),)]
        case "window", [axis, step, dilation]:
            return _window(x, axis, step, dilation, shape)
        case "concat", [axis]:
            _alike(operands, axis)
            return torch.cat(operands, axis)
        case "update", [axis, start, step]:
            _alike(operands, axis)
            part, updated = operands[1], x.clone(memory_format=torch.contiguous_format)
            positions = _positions(x.shape[axis], start, step, part.shape[axis])
            updated[(slice(None),) * axis + (positions,)] = part
            return updated
        case "gather", [axis]:
            assert operands[1].dtype == torch.int64
            _alike(operands, axis)
            return x.gather(axis, operands[1].clamp(0, x.shape[axis] - 1))
        case "scatter", [axis]:
            return _scatter(x, operands[1], operands[2], axis, text)
        case (("sum" | "prod" | "amax" | "amin"), axes):
            return _reduce(op, x, axes)
        case (("argmax" | "argmin"), [axis]):
            assert x.dtype in NUMBERS
            return (torch.argmax if op == "argmax" else torch.argmin)(x, axis, keepdim=True)
        case "scan", [axis]:
            assert x.dtype in NUMBERS
            if text in ("max", "min"):
                return (x.cummax(axis) if text == "max" else x.cummin(axis)).values
            return (x.cumsum if text == "add" else x.cumprod)(axis, dtype=x.dtype)
        case "argsort", [axis, descending]:
            assert x.dtype in NUMBERS
            order = x.argsort(dim=axis, descending=bool(descending), stable=True)
            return order.narrow(axis, 0, shape[axis])
        case "matmul", []:
            b = operands[1]
            assert x.dtype in NUMBERS
            assert b.dim() == 2 or (x.dim() == b.dim() > 2 and x.shape[:-2] == b.shape[:-2])
            return x @ b
        case "convolution", [_, _, _, _, _, _]:
            return _convolution(x, operands[1], sizes, shape)
        case "attention", [causal]:
            return _attention(causal, float(text), *operands)
        case "fft", [inverse]:
            return _fft(x, bool(inverse), shape)
    raise AssertionError(f"unknown operator {op}<{sizes}>")
