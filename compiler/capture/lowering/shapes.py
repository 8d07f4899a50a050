"""Axes and shapes: wrapping, matching and broadcasting, with as few guards as will do."""

from collections.abc import Sequence

from ..ir.builder import Builder
from ..ir.nodes import Shape
from ..sizes.arithmetic import Condition, Size, equation, floor_div, plain, product


def equal(a: Size, b: Size) -> Condition:
    if a == b:
        return True
    return False if isinstance(a, int) and isinstance(b, int) else equation(a, b)


def wrap_axis(axis: int, rank: int) -> int:
    """A scalar accepts the axes of a vector, as in PyTorch."""
    extent = max(rank, 1)
    if not -extent <= axis < extent:
        raise IndexError(f"dimension {axis} is out of range for a tensor of rank {rank}")
    return axis % extent


def wrap_axes(axes: int | Sequence[int] | None, rank: int) -> list[int]:
    """Ascending axes. None and the empty list mean all, as in PyTorch's reductions."""
    listed = [axes] if isinstance(axes, int) else axes
    if not listed or rank == 0:
        return list(range(rank))
    wrapped = sorted(wrap_axis(axis, rank) for axis in listed)
    if len(set(wrapped)) < len(wrapped):
        raise RuntimeError(f"a dimension appears twice in {list(listed)}")
    return wrapped


def replaced(shape: Sequence[Size], axis: int, *sizes: Size) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def per_axis(values: Size | Sequence[Size], count: int) -> list[Size]:
    """Expands an `int[2]` argument that was given as one number."""
    listed = list(values) if isinstance(values, Sequence) else [values]
    if len(listed) not in (1, count):
        raise RuntimeError(f"expected 1 or {count} sizes, but got {listed}")
    return listed * count if len(listed) == 1 else listed


def match(builder: Builder, a: Size, b: Size, what: str) -> None:
    if not builder.holds(equal(a, b)):
        raise RuntimeError(f"{what} must match, but they are {a} and {b}")


def joint_shape(builder: Builder, shapes: Sequence[Shape]) -> Shape:
    """The shape that all broadcast to."""
    rank = max(map(len, shapes))
    joint: list[Size] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            joint[axis] = _joint_size(builder, joint[axis], size)
    return tuple(joint)


def _joint_size(builder: Builder, a: Size, b: Size) -> Size:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    for test in (builder.proves, builder.holds):
        # As of `x[mask][:1]`, where the first guess would be the wrong one for a call to check.
        for one, other in ((a, b), (b, a)) if test == builder.holds else ():
            if builder.proves(one <= 1) and not builder.proves(other <= 1) and test(equal(one, 1)):
                return other
        if test(equal(a, b)):
            return b if isinstance(b, int) else a
        if test(equal(b, 1)):
            return a
        if test(equal(a, 1)):
            return b
    raise RuntimeError(f"the sizes {a} and {b} do not broadcast")


def resolve_shape(builder: Builder, wanted: Sequence[Size], source: Shape) -> Shape:
    """The shape of a reshape, with its -1 worked out."""
    sizes, total = list(wanted), product(source)
    if sizes.count(-1) > 1:
        raise RuntimeError("only one dimension can be inferred")
    if -1 in sizes:
        known = product(size for size in sizes if size != -1)
        if known == 0:
            raise RuntimeError(f"the size of -1 in {sizes} is ambiguous")
        builder.require(known > 0, "cannot infer a size of a tensor with no elements")
        quotient = floor_div(total, known) if isinstance(total, int) else plain(total / known)
        exact = isinstance(quotient, int) or (quotient.is_integer and quotient.is_polynomial())
        sizes[sizes.index(-1)] = quotient if exact else floor_div(total, known)
    if not all(builder.holds(size >= 0) for size in sizes) or not builder.holds(
        equal(product(sizes), total)
    ):
        raise RuntimeError(f"shape {list(wanted)} is invalid for input of size {total}")
    return tuple(sizes)
