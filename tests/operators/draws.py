"""What it means to agree with eager where results are random."""

import math

import torch
from torch import Tensor

# The chance that one comparison of equal distributions fails.
_FALSE_ALARMS = 1e-9


def _excess(a: Tensor, b: Tensor, rtol: float, atol: float) -> float:
    """Kolmogorov and Smirnov's one-sided distance, in the worst row, beyond rounding."""
    a, b = (x.double().nan_to_num(1e300, 1e300, -1e300).sort().values.contiguous() for x in (a, b))
    below = torch.searchsorted(b, a + rtol * a.abs() + atol, right=True)
    return (torch.searchsorted(a, a, right=True) - below).max().item() / a.shape[1]


def _measures(draws: Tensor) -> Tensor:
    """Rows: each element; each quantile of a draw, which shows a smaller bias; and its repeats."""
    elements = draws.reshape(len(draws), -1).double()
    quantiles = elements.sort().values
    repeats = (quantiles.diff() == 0).sum(1, keepdim=True) * (not draws.is_floating_point())
    return torch.cat([elements, quantiles, repeats], 1).T


def assert_same_distribution(ours: Tensor, eager: Tensor, label: str = "") -> None:
    """Both have independent draws along their first axis."""
    assert (ours.dtype, ours.shape) == (eager.dtype, eager.shape), label
    if not ours.numel():
        return
    count, tolerances = len(ours), torch.testing._comparison.default_tolerances(ours)
    a, b = _measures(ours), _measures(eager)
    allowed = math.sqrt(math.log(2 * len(a) / _FALSE_ALARMS) / count)
    distance = max(_excess(a, b, *tolerances), _excess(b, a, *tolerances))
    assert distance <= allowed, f"{label} distributions are {distance:.3f} apart, not {allowed:.3f}"
