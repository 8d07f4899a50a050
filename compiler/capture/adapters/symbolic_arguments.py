"""PyTorch's functions that take only plain numbers, restated for numbers that are symbolic."""

from collections.abc import Callable
from typing import Any

import torch

from ..base.rule_tables import Rules
from ..lowering.spectrograms import hamming_window, inverse_stft

Tensor = torch.Tensor
F = torch.nn.functional

# Each takes the function's arguments, and may return NotImplemented.
RULES = Rules()
_rule = RULES.of_functions


@_rule(F.one_hot)
def _one_hot(tensor: Tensor, num_classes: Any = -1) -> Any:
    if not isinstance(num_classes, torch.SymInt) or tensor.dtype != torch.int64 or num_classes < 1:
        return NotImplemented
    is_class = (tensor >= 0) & (tensor < num_classes)
    torch._assert_async(is_class.all(), "one_hot: a class is out of range")
    return (tensor.unsqueeze(-1) == torch.arange(num_classes)).long()


def _triangle(is_upper: bool) -> Callable[..., Any]:
    def indices(row: Any, col: Any, offset: Any = 0, *, dtype: Any = None, **_: Any) -> Any:
        skipped = offset if is_upper else -offset
        if row != col or skipped not in (0, 1):
            return NotImplemented
        inside = (torch.triu if is_upper else torch.tril)(torch.ones(row, col), offset).flatten()
        places = inside.argsort(descending=True, stable=True)[: row * (row + 1 - 2 * skipped) // 2]
        return torch.stack([places // col, places % col]).to(dtype or torch.int64)

    return indices


RULES[torch.triu_indices], RULES[torch.tril_indices] = _triangle(True), _triangle(False)


@_rule(torch.hann_window)
def _hann(window_length: Any, periodic: bool = True, **options: Any) -> Tensor:
    return hamming_window(window_length, periodic, 0.5, 0.5, **options)


RULES[torch.hamming_window] = hamming_window
RULES[torch.istft] = RULES[Tensor.istft] = inverse_stft


@_rule(torch.fft.fftfreq)
def _frequencies(n: Any, d: Any = 1.0, *, dtype: Any = None, out: Any = None, **_: Any) -> Any:
    steps = (torch.arange(n) + n // 2) % n - n // 2
    scaled = steps.to(dtype or torch.get_default_dtype()) * (1.0 / (n * d))
    return scaled if out is None else NotImplemented


@_rule(torch.fft.rfftfreq)
def _half_frequencies(n: Any, d: Any = 1.0, *, dtype: Any = None, out: Any = None, **_: Any) -> Any:
    scaled = torch.arange(n // 2 + 1, dtype=dtype or torch.get_default_dtype()) * (1.0 / (n * d))
    return scaled if out is None else NotImplemented


@_rule(torch.logspace)
def _logspace(
    start: Any, end: Any, steps: Any, base: float = 10.0, *, dtype: Any = None, **options: Any
) -> Any:
    if "out" in options:
        return NotImplemented
    powers = torch.pow(base, torch.linspace(start, end, steps, dtype=torch.float64))
    return powers.to(dtype or torch.get_default_dtype())


@_rule(F.adaptive_avg_pool1d)
def _adaptive_average(input: Tensor, output_size: Any) -> Any:
    sizes = output_size if isinstance(output_size, tuple | list) else [output_size]
    if input.dim() not in (2, 3) or len(sizes) != 1:
        return NotImplemented
    return F.adaptive_avg_pool2d(input.unsqueeze(-2), (1, *sizes)).squeeze(-2)


@_rule(F.scaled_dot_product_attention)
def _attention(*args: Any, scale: Any = None, **options: Any) -> Any:
    if not args or not isinstance(scale, torch.SymFloat | torch.SymInt):
        return NotImplemented
    options["scale"] = 1.0
    return F.scaled_dot_product_attention(args[0] * scale, *args[1:], **options)
