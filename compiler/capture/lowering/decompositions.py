"""Operators that are traced through other operators.

Most come from PyTorch. Those here replace definitions of its own that need fixed sizes.
"""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch._decomp import decomposition_table

from .registry import Op

Tensor = torch.Tensor

# ATen's numbers for a loss's `reduction`.
_NO_REDUCTION, _MEAN = 0, 1
_OWN: dict[str, Callable[..., Any]] = {}


def decomposition_for(op: Op) -> Callable[..., Any] | None:
    """A function on tensors that computes `op` from other operators, or returns NotImplemented."""
    if op.name() in _OWN:
        return _OWN[op.name()]
    # Eager runs a composite's own definition. PyTorch never uses the table's entries for these, and
    # some of them take other arguments than the operator does.
    return None if op._can_decompose() else decomposition_table.get(op)


def decomposes[F: Callable[..., Any]](names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        _OWN.update({f"aten::{name}": function for name in names.split()})
        return function

    return register


@decomposes("_scaled_dot_product_flash_attention_for_cpu")
def _none(*args: Any, **kwargs: Any) -> Any:
    """The table's entry gives another second result than the operator."""
    return NotImplemented


@decomposes("take_along_dim")
def _take_along(x: Tensor, index: Tensor, dim: int | None = None) -> Tensor:
    if dim is None:
        return x.flatten().gather(0, index.flatten())
    x, index = x.movedim(dim, -1), index.movedim(dim, -1)
    batch = torch.broadcast_tensors(x[..., :0], index[..., :0])[0].shape[:-1]
    index = torch.where(index < 0, index + x.shape[-1], index)
    return x.expand(*batch, -1).gather(-1, index.expand(*batch, -1)).movedim(-1, dim)


@decomposes("kron")
def _kronecker(a: Tensor, b: Tensor) -> Tensor:
    rank = max(a.dim(), b.dim())
    left, right = ([1] * (rank - x.dim()) + list(x.shape) for x in (a, b))
    pairs = a.reshape([n for size in left for n in (size, 1)]) * b.reshape(
        [n for size in right for n in (1, size)]
    )
    return pairs.reshape([m * n for m, n in zip(left, right, strict=True)])


@decomposes("bilinear")
def _bilinear(a: Tensor, b: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result = torch.einsum("...i,oij,...j->...o", a, weight, b)
    return result if bias is None else result + bias


@decomposes("linalg_multi_dot")
def _chain_product(matrices: list[Tensor]) -> Any:
    if all(isinstance(size, int) for matrix in matrices for size in matrix.shape):
        return NotImplemented
    result = matrices[0]
    for matrix in matrices[1:]:
        result = result @ matrix
    return result


@decomposes("linalg_matrix_norm")
def _matrix_norm(
    x: Tensor, order: float, dim: Any = (-2, -1), keepdim: bool = False, dtype: Any = None
) -> Any:
    if abs(order) not in (1, torch.inf):
        return NotImplemented
    summed, compared = dim if abs(order) == 1 else reversed(dim)
    sums = torch.linalg.vector_norm(x, 1, summed, True, dtype=dtype)
    if sums.shape[compared] == 0:
        return NotImplemented
    result = sums.amax(compared, True) if order > 0 else sums.amin(compared, True)
    return result if keepdim else result.squeeze(tuple(dim))


@decomposes("affine_grid_generator")
def _affine_grid(theta: Tensor, size: list[Any], align_corners: bool) -> Tensor:
    def centres(count: Any) -> Any:
        places = 2 * torch.arange(count, dtype=theta.dtype) + 1 - count
        return places / (torch.sym_max(count - 1, 1) if align_corners else count)

    axes = torch.meshgrid([centres(count) for count in size[2:]], indexing="ij")
    points = torch.stack([*reversed(axes), torch.ones_like(axes[0])], -1)
    return torch.einsum("...j,nij->n...i", points, theta)


@decomposes("rrelu")
def _rrelu(
    x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, *_: Any
) -> Tensor:
    if training:
        return torch.where(x <= 0, x * torch.empty_like(x).uniform_(lower, upper), x)
    return torch.nn.functional.leaky_relu(x, (lower + upper) / 2)


@decomposes("randint_like.Tensor")
def _integers_below(x: Tensor, high: Tensor, **options: Any) -> Tensor:
    return torch.randint_like(x, cast(int, high.item()), **options)


@decomposes("multilabel_margin_loss_forward")
def _multilabel_margin(x: Tensor, target: Tensor, reduction: int) -> Any:
    """The table's entry gives an unbatched loss an axis, and PyTorch 2.13's counts the padding."""
    op = torch.ops.aten.multilabel_margin_loss_forward.default
    _, is_target = decomposition_table[op](x, target, reduction)
    scores, labels = torch.atleast_2d(x), torch.atleast_2d(target)
    is_label = (labels == -1).cumsum(1) == 0
    chosen = scores.gather(1, torch.where(is_label, labels, 0))
    margins = (1 - chosen[:, :, None] + scores[:, None]).clamp_min(0) / scores.shape[1]
    counts = is_label[:, :, None] & (torch.atleast_2d(is_target) == 0)[:, None]
    losses = torch.where(counts, margins, 0).sum((1, 2))
    if reduction == _NO_REDUCTION and x.dim() == 2:
        return losses, is_target
    return losses.mean() if reduction == _MEAN else losses.sum(), is_target
