"""Element types: promotion, and rounding a Python number as PyTorch would.

No PyTorch operator is called, since the tracer's modes may be active.
"""

import math
import struct

import torch

type Number = bool | int | float

HALF_TYPES = (torch.float16, torch.bfloat16)


def widened(dtype: torch.dtype) -> torch.dtype:
    """The type that arithmetic on `dtype` is done in."""
    return torch.float32 if dtype in HALF_TYPES else dtype


def accepts(op: str, dtype: torch.dtype) -> bool:
    """Whether an elementwise primitive takes the type."""
    if op in ("cast", "select", "eq", "ne", "lt", "le", "max", "min"):
        return True
    if op in ("not", "and", "or", "xor"):
        return not dtype.is_floating_point
    if op in ("shl", "shr"):
        return category(dtype) == 1
    if op in ("neg", "abs", "add", "sub", "mul", "div", "fmod", "pow"):
        return dtype != torch.bool
    return dtype.is_floating_point


def category(dtype: torch.dtype) -> int:
    return 2 if dtype.is_floating_point else int(dtype != torch.bool)


def promoted(a: torch.dtype, b: torch.dtype) -> torch.dtype:
    """As `torch.promote_types`."""
    if category(a) != category(b):
        return max(a, b, key=category)
    if a != b and a.itemsize == b.itemsize:
        return torch.float32 if a.is_floating_point else torch.int16
    return a if a.itemsize >= b.itemsize else b


def lowest(dtype: torch.dtype) -> Number:
    if dtype.is_floating_point:
        return -math.inf
    return False if dtype == torch.bool else torch.iinfo(dtype).min


def highest(dtype: torch.dtype) -> Number:
    if dtype.is_floating_point:
        return math.inf
    return True if dtype == torch.bool else torch.iinfo(dtype).max


def rounded(number: Number, dtype: torch.dtype) -> Number:
    """The element of `dtype` that the number converts to. Integers wrap."""
    if dtype == torch.bool:
        return int(bool(number))
    if dtype.is_complex and number == 0:
        return 0
    if not dtype.is_floating_point:
        if not math.isfinite(number):
            raise RuntimeError(f"{number} cannot be converted to {dtype}")
        least = torch.iinfo(dtype).min
        return (int(number) - least) % (1 << 8 * dtype.itemsize) + least
    if dtype == torch.float64 or not math.isfinite(number):
        return float(number)
    single = _through("f", number)
    if dtype == torch.bfloat16:
        (bits,) = struct.unpack("<I", struct.pack("<f", single))
        bits = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
        return float(struct.unpack("<f", struct.pack("<I", bits))[0])
    return single if dtype == torch.float32 else _through("e", single)


def _through(code: str, number: Number) -> float:
    try:
        return float(struct.unpack("<" + code, struct.pack("<" + code, float(number)))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
