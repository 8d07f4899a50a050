"""Finds reads of memory that nothing wrote, by following its elements at some sizes.

The program fills such memory with zeros, which is one of the values that eager may find there.
"""

import functools
import math
from typing import Any, NoReturn

import numpy as np
import sympy

from ..base.errors import Kind, Refusal
from ..ir.analysis import walk
from ..ir.nodes import Node, Region, Value
from ..ir.operators import Trait
from ..search.trace import Trace
from ..sizes.domain import Point, evaluate

# 1 where an element is unwritten, and less where it may be, as after a write through a mask or an
# index. An axis along which nothing differs may have size 1.
type Mask = Any

_LENGTHS = (1, 2, 3, 4, 7, 70)
_MOST_ELEMENTS = 1 << 24
_MOST_STEPS = 60_000


class _TooLarge(Exception):
    pass


def check_unwritten(trace: Trace) -> None:
    if not any(node.op == "empty" for node in walk(trace.body)):
        return
    sizes = {size for node in walk(trace.body) for size in node.sizes}
    sizes |= {size for node in walk(trace.body) for value in node.results for size in value.shape}
    formulas = {size for size in sizes if not isinstance(size, int)}
    turning = {
        abs(int(n)) + 2 for size in formulas for n in size.atoms(sympy.Integer) if abs(n) > 4
    }
    points = [trace.case.domain.nearest(length) for length in (*_LENGTHS, *sorted(turning)[:4])]
    for point in {tuple(p.values()): p for p in points if p is not None}.values():
        follower = _Follower(trace, point)
        try:
            follower.run(trace.body, point)
        except (_TooLarge, NotImplementedError):
            continue
        for value in (*trace.body.results, *trace.final.values()):
            if value in follower.masks:
                follower.refuse(value, None)


class _Follower:
    def __init__(self, trace: Trace, point: Point) -> None:
        self.sizes = trace.case.point_in_words(point)
        self.masks: dict[Value, Mask] = {}
        self.makers: dict[Value, Node] = {}
        self.steps = 0

    def refuse(self, value: Value, reader: Node | None) -> NoReturn:
        made, read = (
            getattr(n and n.origin, "position", None) for n in (self.makers[value], reader)
        )
        where = f", at {self.sizes}" if self.sizes else ""
        remedy = "make it with torch.zeros, or write all of it first"
        if read is None:
            raise Refusal(
                f"memory made here is returned before it is written{where}",
                remedy,
                made,
                kind=Kind.MODEL_ERROR,
            )
        raise Refusal(
            f"this line reads memory that nothing wrote, made at {made}{where}",
            remedy,
            read,
            kind=Kind.MODEL_ERROR,
        )

    def _assign(self, targets: Any, sources: Any) -> None:
        found = [(self.masks.get(source), self.makers.get(source)) for source in sources]
        for target, (mask, maker) in zip(targets, found, strict=True):
            self._set(target, mask, maker)

    def _set(self, value: Value, mask: Mask, maker: Any) -> None:
        if mask is not None and mask.max(initial=0) > 1e-6:
            self.masks[value], self.makers[value] = mask, maker
        else:
            self.masks.pop(value, None)

    def run(self, region: Region, point: Point) -> None:
        for node in region.nodes:
            marked = [operand for operand in node.operands if operand in self.masks]
            if node.op == "with_gradient":
                self._assign(node.results, node.operands[: len(node.results)])
            elif node.regions:
                self._control(node, point)
            elif marked and (node.has(Trait.COMBINES) or node.op == "check"):
                self.refuse(marked[0], node)
            elif (marked and node.op != "external") or node.op == "empty":
                shape = _at(node.results[0].shape, point)
                mask = self._mask(node, shape, point) if all(shape) else None
                self._set(node.results[0], mask, self.makers[marked[0]] if marked else node)
            else:
                self._assign(node.results, [None] * len(node.results))

    def _control(self, node: Node, point: Point) -> None:
        body = node.regions[0]
        if node.op == "if":
            side = node.regions[0 if not node.sizes or evaluate(node.sizes[0], point) else 1]
            self.run(side, point)
            self._assign(node.results, side.results)
            return
        skipped = int(node.op == "while")
        carried = node.operands[skipped:]
        iterations = 1 if skipped else int(evaluate(node.sizes[0], point))
        self.steps += iterations * len(body.nodes)
        if self.steps > _MOST_STEPS:
            raise _TooLarge
        for iteration in range(iterations):
            self._assign(body.parameters, carried)
            self.run(body, point | dict.fromkeys(body.symbols, iteration))
            carried = tuple(body.results[skipped:])
        self._assign(node.results, carried)

    def _of(self, value: Value, point: Point, *axes: int) -> Mask:
        """The value's mask, at full size along these axes."""
        mask = self.masks.get(value, np.zeros((1,) * value.rank, np.float32))
        return _spread(mask, _at(value.shape, point), axes)

    def _mask(self, node: Node, shape: list[int], point: Point) -> Mask:
        if node.op == "empty":
            return np.ones((1,) * len(shape), np.float32)
        x, sizes = node.operands[0], _at(node.sizes, point)
        if node.op == "permute":
            return self._of(x, point).transpose(sizes)
        if node.op == "reshape":
            return _reshaped(self._of(x, point), _at(x.shape, point), shape)
        if node.op in ("slice", "window"):
            axis = sizes[0]
            places = sizes[1] + sizes[2] * np.arange(shape[axis])
            if node.op == "window":
                places = sizes[1] * np.arange(shape[axis])[:, None] + sizes[2] * np.arange(
                    shape[axis + 1]
                )
            return self._of(x, point, axis).take(places, axis)
        if node.op in ("concat", "update"):
            axis = sizes[0]
            parts = [self._of(operand, point, axis) for operand in node.operands]
            mixed = [
                a for a in range(len(shape)) if a != axis and any(p.shape[a] > 1 for p in parts)
            ]
            parts = [_spread(part, shape, mixed) for part in parts]
            if node.op == "concat":
                return np.concatenate(parts, axis)
            result = parts[0].copy()
            result[
                (slice(None),) * axis + (sizes[1] + sizes[2] * np.arange(parts[1].shape[axis]),)
            ] = parts[1]
            return result
        if node.op == "gather":
            return self._of(x, point).min(sizes[0], keepdims=True)
        if node.op == "scatter":
            written = _at(node.operands[1].shape, point)[sizes[0]] * (node.text == "set")
            mask = self._of(x, point, sizes[0])
            return mask * np.maximum(
                1 - written / np.maximum(mask.sum(sizes[0], keepdims=True), 1e-6), 0
            )
        masks = [self._of(operand, point) for operand in node.operands]
        if node.op == "select":
            # Two writes through masks, as `m` and `~m`, may cover everything.
            masks[1:] = [np.clip(masks[1] + masks[2] - 0.5, 0, 1)]
        return functools.reduce(np.maximum, masks)


def _at(sizes: Any, point: Point) -> list[int]:
    return [int(evaluate(size, point)) for size in sizes]


def _spread(mask: Mask, shape: list[int], axes: Any) -> Mask:
    wanted = [shape[axis] if axis in axes else size for axis, size in enumerate(mask.shape)]
    if math.prod(wanted) > _MOST_ELEMENTS:
        raise _TooLarge
    return mask if tuple(wanted) == mask.shape else np.broadcast_to(mask, wanted)


def _reshaped(mask: Mask, old: list[int], new: list[int]) -> Mask:
    if mask.min() == 1:
        return np.ones((1,) * len(new), np.float32)
    if [size for size in old if size != 1] != [size for size in new if size != 1]:
        return _spread(mask, old, range(len(old))).reshape(new)
    kept = iter([own for own, size in zip(mask.shape, old, strict=True) if size != 1])
    return mask.reshape([1 if size == 1 else next(kept) for size in new])
