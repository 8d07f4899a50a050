"""Runs the IR in float64: exactly, or with random errors where the declared types would round.

How far such runs lie from the exact one is how far two right computations may lie apart.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .interpreter import Interpreter, Values
from .ir_parser import Module, Node

_EXACT = {
    *("fill", "select", "reshape", "broadcast", "permute", "slice", "window", "concat", "update"),
    *("gather", "amax", "amin", "max", "min", "neg", "abs", "copysign"),
    *("floor", "ceil", "trunc", "round"),
}
# A sum's error is in proportion to its terms, which may cancel in the result.
_SUMS = {"sum", "scan", "matmul", "convolution", "attention", "fft"}
# The largest error, in units of a type's epsilon. Half types round once, from f32. Full types also
# have long sums in other orders, and functions that are a few units off.
_HALF_ERROR, _FULL_ERROR = 1, 4
_LARGE = 1 << 20


def widened(tensor: Tensor) -> Tensor:
    return tensor.double() if tensor.is_floating_point() else tensor


class Float64Interpreter(Interpreter):
    """`noise` scales the errors. With 0 there are none, and `seed` has no effect."""

    # Whether what it stands for is meant to round more than eager does.
    is_coarse = False

    def __init__(
        self,
        module: Module,
        weights: Sequence[Tensor],
        states: Sequence[Tensor],
        noise: float,
        seed: int,
    ) -> None:
        super().__init__(module, weights, states)
        self._noise, self._generator = noise, torch.Generator().manual_seed(seed)
        # The values that are casts of f32 to f64.
        self._doubled: set[str] = set()

    def call(self, function: int, sizes: Sequence[int], inputs: Sequence[Tensor]) -> list[Tensor]:
        results = super().call(function, sizes, [widened(tensor) for tensor in inputs])
        return [widened(tensor) for tensor in results]

    def computed_as(self, dtype: torch.dtype) -> torch.dtype:
        return torch.float64 if dtype.is_floating_point else dtype

    def stored_value(self, tensor: Tensor) -> Tensor:
        """A large weight is widened only for each use, or all would be in memory at once."""
        is_large = tensor.numel() >= _LARGE and not tensor.requires_grad
        return tensor if is_large else widened(tensor)

    def as_operand(self, tensor: Tensor) -> Tensor:
        return widened(tensor)

    def compute(
        self, node: Node, sizes: list[int], operands: list[Tensor], values: Values, shape: list[int]
    ) -> Tensor:
        dtype = node.types[0].dtype
        if node.op == "argsort" and self._noise:
            return self._with_ties_shuffled(node, sizes, operands[0], values, shape)
        if not dtype.is_floating_point:
            return super().compute(node, sizes, operands, values, shape)
        if node.op in _SUMS:
            x = operands[0]
            operands = [torch.where(x == x.round(), x, self._disturbed(x, dtype)), *operands[1:]]
        is_cast = node.op == "cast"
        result = operands[0] if is_cast else super().compute(node, sizes, operands, values, shape)
        result = result.double()
        if not self._noise or node.op in _EXACT or (node.op, node.text) == ("scatter", "set"):
            return result
        if is_cast and (values[node.operands[0]][1].dtype, dtype) == (torch.float32, torch.float64):
            self._doubled.update(node.results)
        # Eager's `var` and `std` are in f64, but with a single result their mean is in f32.
        if node.op == "sum" and result.numel() == 1 and node.operands[0] in self._doubled:
            return self._disturbed(result, torch.float32)
        if is_cast and _holds_all_of(dtype, values[node.operands[0]][1].dtype):
            return result
        # Whole numbers and halves, as for indices and counts, stay exact in every order.
        narrow = result.detach().to(torch.float32 if dtype == torch.float64 else dtype)
        rounded = torch.where(narrow == result, result, self._disturbed(result, dtype))
        return rounded if dtype == torch.float64 else torch.where(narrow.isinf(), narrow, rounded)

    def call_external(
        self, node: Node, sizes: list[int], operands: list[Tensor], values: Values
    ) -> list[Tensor]:
        types = [values[name][1].dtype for name in node.operands]
        narrow = [
            self._disturbed(x, dtype).to(dtype) for x, dtype in zip(operands, types, strict=True)
        ]
        results = super().call_external(node, sizes, narrow, values)
        return [self._disturbed(widened(result), result.dtype) for result in results]

    def _disturbed(self, tensor: Tensor, dtype: torch.dtype) -> Tensor:
        if not self._noise or not dtype.is_floating_point:
            return tensor
        units = _HALF_ERROR if dtype.itemsize == 2 else _FULL_ERROR
        error = self._noise * units * torch.finfo(dtype).eps
        factors = torch.empty(tensor.shape, dtype=torch.float64)
        return tensor * factors.uniform_(-error, error, generator=self._generator).add_(1)

    def _with_ties_shuffled(
        self, node: Node, sizes: list[int], x: Tensor, values: Values, shape: list[int]
    ) -> Tensor:
        """Eager's `topk` and `sort` leave the order of equal elements open."""
        order = torch.randperm(x.shape[sizes[0]], generator=self._generator)
        return order[super().compute(node, sizes, [x.index_select(sizes[0], order)], values, shape)]


def _holds_all_of(wide: torch.dtype, narrow: torch.dtype) -> bool:
    return narrow.is_floating_point and (wide == narrow or wide.itemsize > narrow.itemsize)
