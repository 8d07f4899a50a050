"""Whether two tensors differ by more than rounding."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

# The noise of each float64 run that may be asked for. Later ones are to meet more of the ties.
NOISES = (1,) * 4 + (2,) * 20
# Results this close, in units of their type's epsilon, need no such run.
_HALF_CLOSE, _FULL_CLOSE = 1, 64
# An element may be off by this many times the runs' median error, plus twice its own largest.
_MEDIANS = 6
# From this many elements on, their median says something.
_MANY = 64


def _median(tensor: Tensor, limit: float = math.inf) -> float:
    """Of the magnitudes between 0 and the limit, both left out."""
    flat = tensor.flatten()
    # A sample does as well. An odd step meets every column.
    magnitudes = flat[:: len(flat) // 4096 | 1].abs()
    usable = magnitudes[(magnitudes > 0) & (magnitudes < limit)]
    return float(usable.median()) if len(usable) else 0.0


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """0 between equal infinities and between NaNs, and infinite between those and all else."""
    is_same = (a == b) | (a.isnan() & b.isnan())
    if not a.is_floating_point():
        return (~is_same).double()
    wide = torch.promote_types(torch.result_type(a, b), torch.float32)
    return (a.to(wide) - b.to(wide)).abs().nan_to_num(math.inf, math.inf).masked_fill(is_same, 0)


def typical(tensor: Tensor) -> float:
    """The magnitude of its elements. Masks hold the type's extremes, which say nothing of that."""
    return (
        _median(tensor, math.sqrt(torch.finfo(tensor.dtype).max))
        if tensor.is_floating_point()
        else 0.0
    )


def _closeness(ours: Tensor, eager: Tensor, scale: float) -> Tensor | float:
    if not eager.is_floating_point():
        return 0.0
    info, units = torch.finfo(eager.dtype), _HALF_CLOSE if eager.itemsize == 2 else _FULL_CLOSE
    magnitudes = eager.abs().to(torch.promote_types(eager.dtype, torch.float32)).nan_to_num(0, 0)
    # Terms that cancel exactly in the graph may leave a trace in eager's order.
    magnitudes = magnitudes + (ours == 0) * (torch.finfo(magnitudes.dtype).eps / info.eps)
    return (magnitudes + max(typical(eager), scale)) * (units * info.eps) + info.tiny


def _is_coarser(ours: Tensor, eager: Tensor, exact: Tensor) -> bool:
    """Whether the graph rounds to a narrower type than eager, which its own runs would excuse."""
    own, eagers = (float(_distance(x.double(), exact).median()) for x in (ours, eager))
    size = _median(exact)
    return 100 * (eagers + torch.finfo(torch.float32).eps * size) < own < 0.05 * size


def differing(
    ours: Tensor,
    eager: Tensor,
    runs: Iterator[Tensor | None],
    scale: float = 0,
    has_levels: bool = False,
    is_coarse: bool = False,
) -> Tensor | None:
    """Marks the elements that differ, unless none does. The tensors have one type and shape.

    `runs` gives the result in float64, first exact and then with the `NOISES`; None for a run that
    failed. It is asked for no more than it takes to explain the differences. `scale` is the
    magnitude of terms that may have cancelled in the result. With `has_levels` the graph rounds to
    whole numbers, so a last bit may move a value by a whole level. With `is_coarse` ours may be
    much further from the exact result than eager is.
    """
    closeness = _closeness(ours, eager, scale)
    excess = (_distance(ours, eager) - closeness).clamp(min=0)
    is_wrong = excess > 0
    if not is_wrong.any():
        return None
    exact = next(runs)
    if exact is None or exact.shape != ours.shape:
        return is_wrong
    is_float, is_many = ours.is_floating_point(), ours.numel() >= _MANY
    if is_float and ours.numel() >= 8 and not is_coarse and _is_coarser(ours, eager, exact):
        return is_wrong
    largest, usual = torch.zeros(ours.shape, dtype=torch.float64), 0.0
    for run in runs:
        if run is None or run.shape != exact.shape:
            continue
        errors = _distance(run, exact)
        largest, usual = torch.maximum(largest, errors), max(usual, _median(errors))
        if not is_float:
            # Where very many ties go either way, the runs miss a few.
            is_wrong = (excess > 0) & (largest == 0)
            if 100 * int(is_wrong.sum()) <= int((largest > 0).sum()):
                return None
            continue
        allowed, lean = 2 * largest + _MEDIANS * min(usual, _median(largest)), usual
        if has_levels and (is_moved := (largest > closeness) & largest.isfinite()).any():
            # Few runs break a given tie, so the elements that they move share one estimate.
            jump = float(largest[is_moved].mean())
            allowed, lean = allowed + _MEDIANS * jump * is_moved, max(usual, jump)
        is_wrong = excess > allowed
        # Many elements that are each within reach may still all lean one way.
        if is_many and not is_wrong.any() and float(excess.median()) > lean:
            is_wrong = excess > lean
        if not is_wrong.any():
            return None
    return is_wrong


def outside_tolerance(ours: Tensor, eager: Tensor, rtol: float, atol: float) -> Tensor | None:
    """As `differing`, by a tolerance that the user chose."""
    if ours.is_floating_point():
        is_wrong = ~torch.isclose(ours.double(), eager.double(), rtol, atol, equal_nan=True)
    else:
        is_wrong = ours != eager
    return is_wrong if is_wrong.any() else None


def in_words(ours: Tensor, eager: Tensor, is_wrong: Tensor) -> str:
    place = tuple(is_wrong.nonzero()[0].tolist())
    return (
        f"differs in {int(is_wrong.sum())} of {ours.numel()} elements, first at {list(place)}: "
        f"{ours[place].item():.8g}, not {eager[place].item():.8g}"
    )
