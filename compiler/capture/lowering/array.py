"""`Array`: a value of the IR with operators, on which lowerings are written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..base.errors import Unsupported
from ..ir.builder import Builder
from ..ir.nodes import Shape, Type, Value
from ..sizes.arithmetic import Size, plain, product
from .dtypes import Number, accepts, rounded, widened
from .shapes import equal, joint_shape, replaced

# An Array, a Python number or an integer size.
type Operand = Any

_COMPARISONS = ("eq", "ne", "lt", "le")


@dataclass(frozen=True, eq=False, slots=True)
class Array:
    """`core` broadcast to `shape`.

    The broadcast is put off until `value()`, so arithmetic happens at the smallest shape. The core
    is a number, or a Value of the same rank.
    """

    builder: Builder
    core: Value | Number
    dtype: torch.dtype
    shape: Shape

    @staticmethod
    def of(builder: Builder, value: Value) -> Array:
        core: Value | Number = value
        if value.node and value.node.op == "broadcast":
            core = value.node.operands[0]
        elif value.node and value.node.op == "fill" and value.node.text:
            parse = float if value.dtype.is_floating_point else int
            core = rounded(parse(value.node.text), value.dtype)
        return Array(builder, core, value.dtype, value.shape)

    @staticmethod
    def full(builder: Builder, number: Operand, dtype: torch.dtype, shape: Shape = ()) -> Array:
        """`number` may be a size, or an Array of rank 0."""
        if isinstance(number, Array):
            return number.cast(dtype).broadcast(shape)
        number = plain(number)
        if isinstance(number, int | float):
            return Array(builder, rounded(number, dtype), dtype, tuple(shape))
        size = builder.emit("size", [], Type(torch.int64, ()), [number])
        return Array.of(builder, size).cast(dtype).broadcast(shape)

    @staticmethod
    def iota(builder: Builder, count: Size) -> Array:
        return Array.of(builder, builder.emit("iota", [], Type(torch.int64, [count])))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return product(self.shape)

    @property
    def number(self) -> Number | None:
        """The value of every element, if that is a known constant."""
        return None if isinstance(self.core, Value) else self.core

    @property
    def core_shape(self) -> Shape:
        return self.core.shape if isinstance(self.core, Value) else (1,) * self.rank

    def value(self) -> Value:
        if not isinstance(self.core, Value):
            return self.builder.emit("fill", [], Type(self.dtype, self.shape), text=repr(self.core))
        sizes = zip(self.core.shape, self.shape, strict=True)
        grown = tuple(size if own == 1 else own for own, size in sizes)
        if grown == self.core.shape:
            return self.core
        return self.builder.emit("broadcast", [self.core], Type(self.dtype, grown))

    def emit(
        self,
        op: str,
        others: Sequence[Array],
        shape: Sequence[Size],
        sizes: Sequence[Size] = (),
        text: str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Array:
        """A primitive whose first operand is this array."""
        if self.dtype.is_complex and op not in ("update", "window"):
            raise Unsupported("this view of complex numbers", "take it of view_as_real's result")
        operands = [array.value() for array in (self, *others)]
        result = self.builder.emit(op, operands, Type(dtype or self.dtype, shape), sizes, text)
        return Array.of(self.builder, result)

    def filled(self, number: Operand, shape: Sequence[Size] = ()) -> Array:
        return Array.full(self.builder, number, self.dtype, tuple(shape))

    def positions(self, axis: int) -> Array:
        """Each element's index along `axis`, with size 1 on the other axes."""
        return Array.iota(self.builder, self.shape[axis]).along(axis, self.rank)

    def _with(self, core: Value | Number, shape: Sequence[Size]) -> Array:
        dtype = core.dtype if isinstance(core, Value) else self.dtype
        return Array(self.builder, core, dtype, tuple(map(plain, shape)))

    def cast(self, dtype: torch.dtype) -> Array:
        if dtype == self.dtype:
            return self
        if self.number is not None and (dtype.is_floating_point or abs(self.number) < 2**31):
            return Array.full(self.builder, self.number, dtype, self.shape)
        flags = self.uncast_flags() if dtype == torch.bool else None
        return elementwise("cast", self, result=dtype) if flags is None else flags

    def uncast_flags(self) -> Array | None:
        """The bools of which it is a cast, if it is one."""
        node = self.core.node if isinstance(self.core, Value) else None
        is_cast = node is not None and node.op == "cast" and node.operands[0].dtype == torch.bool
        return self._with(node.operands[0], self.shape) if node and is_cast else None

    def widen(self) -> Array:
        return self.cast(widened(self.dtype))

    def broadcast(self, shape: Sequence[Size]) -> Array:
        """As `Tensor.expand`."""
        if len(shape) < self.rank:
            raise RuntimeError(f"cannot broadcast {list(self.shape)} to {list(shape)}")
        array = self.reshape((1,) * (len(shape) - self.rank) + self.shape)
        for axis, (own, size) in enumerate(zip(array.shape, shape, strict=True)):
            if own == 1 or own == size or self.builder.proves(equal(own, size)):
                continue
            if not self.builder.proves(equal(own, 1)) and self.builder.holds(equal(own, size)):
                continue
            if not self.builder.holds(equal(own, 1)):
                raise RuntimeError(f"cannot broadcast {list(self.shape)} to {list(shape)}")
            array = array.reshape(replaced(array.shape, axis, 1))
        return array._with(array.core, shape)

    def reshape(self, shape: Sequence[Size]) -> Array:
        shape = tuple(map(plain, shape))
        if shape == self.shape or not isinstance(self.core, Value):
            return self._with(self.core, shape)
        pairs = [pair for pair in zip(self.shape, self.core.shape, strict=True) if pair[0] != 1]
        if [size for size, _ in pairs] == [size for size in shape if size != 1]:
            kept = (own for _, own in pairs)
            source, core_shape = self.core, tuple(1 if s == 1 else next(kept) for s in shape)
        else:
            source, core_shape = self.value(), shape
        if (
            source.node
            and source.node.op == "reshape"
            and source.node.operands[0].dtype == self.dtype
        ):
            source = source.node.operands[0]
        if source.shape != core_shape:
            source = self.builder.emit("reshape", [source], Type(self.dtype, core_shape))
        return self._with(source, shape)

    def unsqueeze(self, axis: int) -> Array:
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def squeeze(self, axes: Sequence[int]) -> Array:
        return self.reshape([size for axis, size in enumerate(self.shape) if axis not in axes])

    def flatten(self, first: int = 0, stop: int | None = None) -> Array:
        """Merges the axes `first:stop` into one."""
        rest = () if stop is None else self.shape[stop:]
        return self.reshape((*self.shape[:first], product(self.shape[first:stop]), *rest))

    def along(self, axis: int, rank: int) -> Array:
        """A vector, laid along one axis of `rank`."""
        return self.reshape(replaced((1,) * rank, axis, self.count))

    def permute(self, axes: Sequence[int]) -> Array:
        shape = [self.shape[axis] for axis in axes]
        if not isinstance(self.core, Value):
            return self._with(self.core, shape)
        source = self.core
        if source.node and source.node.op == "permute":
            axes = [int(source.node.sizes[axis]) for axis in axes]
            source = source.node.operands[0]
        if list(axes) != sorted(axes):
            moved = Type(self.dtype, [source.shape[axis] for axis in axes])
            source = self.builder.emit("permute", [source], moved, axes)
        return self._with(source, shape)

    def move(self, source: int, target: int) -> Array:
        """As `Tensor.movedim`."""
        axes = [axis for axis in range(self.rank) if axis != source % self.rank]
        axes.insert(target % self.rank, source % self.rank)
        return self.permute(axes)

    def transpose(self, a: int = -2, b: int = -1) -> Array:
        axes = list(range(self.rank))
        axes[a], axes[b] = axes[b], axes[a]
        return self.permute(axes)

    def slice(self, axis: int, start: Size, count: Size, step: Size = 1) -> Array:
        shape = replaced(self.shape, axis, count)
        whole = start == 0 and step == 1 and count == self.shape[axis]
        if whole or not isinstance(self.core, Value) or self.core.shape[axis] == 1:
            return self._with(self.core, shape)
        part = Type(self.dtype, replaced(self.core.shape, axis, count))
        return self._with(self.builder.emit("slice", [self.core], part, [axis, start, step]), shape)

    def flip(self, axis: int) -> Array:
        return self.slice(axis, self.shape[axis] - 1, self.shape[axis], -1)

    def window(self, axis: int, count: Size, size: Size, step: Size, dilation: Size = 1) -> Array:
        shape = replaced(self.shape, axis, count, size)
        if size == 1:
            return self.slice(axis, 0, count, step).reshape(shape)
        return self.emit("window", [], shape, [axis, step, dilation])

    def update(self, axis: int, start: Size, part: Array, step: Size = 1) -> Array:
        if start == 0 and step == 1 and part.shape[axis] == self.shape[axis]:
            return part
        return self.emit("update", [part], self.shape, [axis, start, step])

    def pad(self, axis: int, before: Size, after: Size, number: Operand = 0) -> Array:
        """Neither amount may be negative."""
        ends = [self.filled(number, replaced(self.shape, axis, size)) for size in (before, after)]
        return concat([ends[0], self, ends[1]], axis)

    def gather(self, axis: int, index: Array) -> Array:
        """The index is broadcast over the other axes."""
        shape = replaced(self.shape, axis, index.shape[axis])
        return self.emit("gather", [index.broadcast(shape)], shape, [axis])

    def take(self, axis: int, index: Array) -> Array:
        """Replaces `axis` with the index's axes."""
        rows = self.gather(axis, index.along(axis, self.rank))
        return rows.reshape(replaced(self.shape, axis, *index.shape))

    def scatter(self, axis: int, index: Array, values: Array, how: str = "set") -> Array:
        """The index and the values are broadcast over the other axes."""
        shape = replaced(self.shape, axis, index.shape[axis])
        operands = [index.broadcast(shape), values.broadcast(shape)]
        return self.emit("scatter", operands, self.shape, [axis], how)

    def reduce(self, op: str, axes: Sequence[int]) -> Array:
        """`sum`, `prod`, `amax` or `amin`. The axes stay, with size 1."""
        axes = sorted(axis % self.rank for axis in axes if self.shape[axis] != 1)
        shape = [1 if axis in axes else size for axis, size in enumerate(self.shape)]
        return self.emit(op, [], shape, axes) if axes else self

    def mean(self, axes: Sequence[int]) -> Array:
        return self.reduce("sum", axes).apply("div", product(self.shape[axis] for axis in axes))

    def check(self, message: str) -> None:
        """Fails the call unless every element is true."""
        if self.number != 1:
            everywhere = self.reduce("amin", range(self.rank)).reshape(())
            self.builder.emit_node("check", [everywhere.value()], [], text=message)

    def apply(self, op: str, *others: Operand) -> Array:
        return elementwise(op, self, *others)

    def select(self, if_true: Operand, if_false: Operand) -> Array:
        return elementwise("select", self, if_true, if_false)

    def eq(self, other: Operand) -> Array:
        return elementwise("eq", self, other)

    def ne(self, other: Operand) -> Array:
        return elementwise("ne", self, other)

    def is_nan(self) -> Array:
        return self.ne(self)

    def clamp(self, low: Operand, high: Operand) -> Array:
        return self.apply("max", low).apply("min", high)

    def __add__(self, other: Operand) -> Array:
        return elementwise("add", self, other)

    def __sub__(self, other: Operand) -> Array:
        return elementwise("sub", self, other)

    def __mul__(self, other: Operand) -> Array:
        return elementwise("mul", self, other)

    def __truediv__(self, other: Operand) -> Array:
        """Integers truncate."""
        return elementwise("div", self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Operand) -> Array:
        return elementwise("sub", other, self)

    def __rtruediv__(self, other: Operand) -> Array:
        return elementwise("div", other, self)

    def __neg__(self) -> Array:
        return elementwise("neg", self)

    def __abs__(self) -> Array:
        return elementwise("abs", self)

    def __invert__(self) -> Array:
        return elementwise("not", self)

    def __and__(self, other: Operand) -> Array:
        return elementwise("and", self, other)

    def __or__(self, other: Operand) -> Array:
        return elementwise("or", self, other)

    def __lt__(self, other: Operand) -> Array:
        return elementwise("lt", self, other)

    def __le__(self, other: Operand) -> Array:
        return elementwise("le", self, other)

    def __gt__(self, other: Operand) -> Array:
        return elementwise("lt", other, self)

    def __ge__(self, other: Operand) -> Array:
        return elementwise("le", other, self)


def elementwise(op: str, *operands: Operand, result: torch.dtype | None = None) -> Array:
    """Broadcasts its operands. Numbers take the type of the arrays."""
    typed = operands[1:] if op == "select" else operands
    model = next(operand for operand in typed if isinstance(operand, Array))
    builder = model.builder
    arrays = [x if isinstance(x, Array) else model.filled(x) for x in operands]
    if not accepts(op, model.dtype):
        raise RuntimeError(f"{op} is not defined for tensors of {model.dtype}")
    if op in ("mul", "div") and arrays[1].number == 1 and not arrays[1].shape:
        return arrays[0]
    shape = joint_shape(builder, [array.shape for array in arrays])
    arrays = [array.broadcast(shape) for array in arrays]
    cores = [array.core_shape for array in arrays]
    small = [size if any(c[axis] != 1 for c in cores) else 1 for axis, size in enumerate(shape)]
    values = [Array(builder, x.core, x.dtype, tuple(small)).value() for x in arrays]
    dtype = result or (torch.bool if op in _COMPARISONS else model.dtype)
    return Array(builder, builder.emit(op, values, Type(dtype, small)), dtype, shape)


def concat(arrays: Sequence[Array], axis: int) -> Array:
    first, *others = [array for array in arrays if array.shape[axis] != 0] or arrays[:1]
    if not others:
        return first
    total = sum(array.shape[axis] for array in arrays)
    return first.emit("concat", others, replaced(first.shape, axis, total), [axis])
