"""Matrix products and einsum."""

import string
from collections import Counter
from typing import Any

import torch

from ..base.errors import Unsupported
from ..ir.nodes import Value
from ..sizes.arithmetic import Size, product
from .array import Array, Operand
from .dtypes import HALF_TYPES
from .indexing import segment_of
from .movement import diagonal
from .registry import Call, lowers
from .shapes import joint_shape, match


def _widened(b: Array) -> Array:
    """Half types hold every int8 exactly. The back end keeps a weight narrow under one cast."""
    node = b.core.node if isinstance(b.core, Value) else None
    if (
        b.dtype in HALF_TYPES
        and node
        and node.op == "cast"
        and node.operands[0].dtype == torch.int8
    ):
        return Array.of(b.builder, node.operands[0]).cast(torch.float32).broadcast(b.shape)
    return b.widen()


def matmul(a: Array, b: Array) -> Array:
    """As `torch.matmul`, leaving half types unrounded."""
    if a.dtype != b.dtype:
        raise RuntimeError(f"cannot multiply matrices of {a.dtype} and {b.dtype}")
    if a.dtype == torch.bool or not a.rank or not b.rank:
        raise RuntimeError("a matrix product needs numeric tensors of at least one dimension")
    if b.rank == 1:
        column = matmul(a, b.unsqueeze(1))
        return column.reshape(column.shape[:-1])
    match(a.builder, a.shape[-1], b.shape[-2], "the inner sizes of a matrix product")
    if b.rank == 2:
        return a.widen().emit("matmul", [_widened(b)], (*a.shape[:-1], b.shape[-1]))
    if a.rank == 1:
        return matmul(a.unsqueeze(0), b).squeeze([b.rank - 2])
    batch = joint_shape(a.builder, [a.shape[:-2], b.shape[:-2]])
    a, b = (x.widen().broadcast((*batch, *x.shape[-2:])) for x in (a, b))
    return a.emit("matmul", [b], (*a.shape[:-1], b.shape[-1]))


@lowers("matmul", infers_types=True)
def _matmul(call: Call, a: Array, b: Array) -> Array:
    return matmul(a, b).cast(a.dtype)


lowers("mm bmm mv dot vdot")(_matmul)


def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    result = matmul(x, weight.transpose() if weight.rank > 1 else weight)
    return result if bias is None else result + bias.cast(result.dtype).broadcast(result.shape)


@lowers("linear", infers_types=True)
def _linear(call: Call, x: Array, weight: Array, bias: Array | None) -> Array:
    return linear(x, weight, bias).cast(x.dtype)


@lowers("addmm addmv baddbmm addbmm")
def _add_product(call: Call, x: Array, a: Array, b: Array, beta: Operand, alpha: Operand) -> Array:
    result = matmul(a, b)
    if call.name == "addbmm":
        result = result.reduce("sum", [0]).squeeze([0])
    result *= call.factor(alpha)
    # A beta of 0 ignores `x`, NaNs included.
    return result if beta == 0 else result + call.operand(x) * call.factor(beta)


type Term = tuple[Array, list[str]]


@lowers("einsum", infers_types=True)
def _einsum(call: Call, equation: str, operands: list[Array], path: Any) -> Array:
    inputs, output = parse_equation(equation, [x.rank for x in operands])
    dtype = operands[0].dtype
    # Whether eager widens narrow integers depends on the order in which it contracts.
    if any(x.dtype != dtype for x in operands) or not (
        dtype.is_floating_point or dtype == torch.int64
    ):
        raise Unsupported(
            "einsum over mixed types or narrow integers", "convert its operands to floats or i64"
        )
    terms = [
        _without_repeats(x.widen(), labels) for x, labels in zip(operands, inputs, strict=True)
    ]
    result = terms[0]
    for position, term in enumerate(terms[1:], 2):
        needed = {*output, *(label for later in inputs[position:] for label in later)}
        result = _contract(result, term, needed)
    return _arranged(_summed(result, set(output)), output).cast(dtype)


def parse_equation(equation: str, ranks: list[int]) -> tuple[list[list[str]], list[str]]:
    """Each operand's labels and the output's. The axes of an ellipsis are labelled by number."""
    left, arrow, right = equation.replace(" ", "").replace("...", "*").partition("->")
    terms = left.split(",")
    malformed = RuntimeError(f"the einsum equation {equation!r} does not fit its operands")
    if len(terms) != len(ranks) or set(left + right) - set(string.ascii_letters + ",*"):
        raise malformed

    def spell(term: str, hidden: int) -> list[str]:
        before, star, after = term.partition("*")
        return [*before, *(str(n) for n in range(hidden, 0, -1) if star), *after]

    hidden = [
        rank - len(term) + 1 if "*" in term else 0 for term, rank in zip(terms, ranks, strict=True)
    ]
    inputs = list(map(spell, terms, hidden))
    if not arrow:
        right = "*" + "".join(sorted(c for c, n in Counter(left).items() if n == 1 and c.isalpha()))
    output = spell(right, max(hidden))
    known = {label for labels in inputs for label in labels}
    if list(map(len, inputs)) != ranks or len(known & set(output)) != len(output) or "*" in known:
        raise malformed
    return inputs, output


def _without_repeats(x: Array, labels: list[str]) -> Term:
    for label in labels:
        if labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            match(x.builder, x.shape[first], x.shape[second], "the sizes of a repeated subscript")
            rest = [other for axis, other in enumerate(labels) if axis not in (first, second)]
            return _without_repeats(diagonal(x, 0, first, second), [*rest, label])
    return x, labels


def _summed(term: Term, needed: set[str]) -> Term:
    x, labels = term
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    return x.reduce("sum", axes).squeeze(axes), [label for label in labels if label in needed]


def _arranged(term: Term, order: list[str]) -> Array:
    return term[0].permute([term[1].index(label) for label in order])


def _contract(left: Term, right: Term, needed: set[str]) -> Term:
    left, right = _summed(left, needed | set(right[1])), _summed(right, needed | set(left[1]))
    sizes: dict[str, Size] = {}
    for x, labels in (left, right):
        for label, size in zip(labels, x.shape, strict=True):
            (sizes[label],) = joint_shape(x.builder, [(size,), (sizes.get(label, 1),)])
    batch = [label for label in left[1] if label in right[1] and label in needed]
    inner = [label for label in left[1] if label not in needed]
    rows = [label for label in left[1] if label not in right[1]]
    columns = [label for label in right[1] if label not in left[1]]

    def matrices(term: Term, first: list[str], second: list[str]) -> Array:
        order = batch + first + second
        x = _arranged(term, order).broadcast([sizes[label] for label in order])
        merged = [product(sizes[label] for label in group) for group in (first, second)]
        return x.reshape((*x.shape[: len(batch)], *merged))

    a, b = matrices(left, rows, inner), matrices(right, inner, columns)
    labels = batch + rows + columns
    return (matmul(a, b) if inner else a * b).reshape([sizes[label] for label in labels]), labels


@lowers("_grouped_mm transformers::grouped_mm_fallback", infers_types=True)
def _by_experts(call: Call, rows: Array, matrices: Array, ends: Array | None, *rest: Any) -> Array:
    """The rows before `ends[0]` meet the first matrix, and so on."""
    if ends is None or (rows.rank, matrices.rank) != (2, 3) or any(x is not None for x in rest):
        raise Unsupported("only rows by a stack of matrices are supported")
    match(call.builder, rows.shape[1], matrices.shape[1], "the inner sizes of a matrix product")
    group = segment_of(ends.cast(torch.int64), rows.shape[0])
    chosen = matrices.transpose().take(0, group).widen()
    products = (rows.widen().unsqueeze(1) * chosen).reduce("sum", [2]).squeeze([2])
    return group.apply("lt", matrices.shape[0]).unsqueeze(1).select(products, 0).cast(rows.dtype)
