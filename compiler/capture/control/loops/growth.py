"""A list that a loop adds to, as one buffer for each tensor of an item."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ...base.errors import refuse
from ...base.structure import children, leaves, rebuilt
from ...heap.snapshots import same_value
from ...ir.nodes import Type, Value
from ...lowering.array import Array
from ...sizes.arithmetic import Size, plain
from ...tracer.layout import Layout, dense_strides
from .counters import is_float, is_int
from .guess import Guess, Iteration
from .lists import Blank, Block, Run, length_of
from .plans import Mismatch
from .series import Series
from .sharing import Sharer


def _same_item(a: Any, b: Any) -> bool:
    return a is b or (isinstance(a, Blank) and isinstance(b, Blank) and a.value is b.value)


def _is_number(item: Any) -> bool:
    return is_int(item) or is_float(item)


def _is_column(item: Any) -> bool:
    return torch.is_tensor(item) or _is_number(item)


def _tensors(item: Any) -> list[torch.Tensor]:
    """The item's tensors, and its numbers as tensors."""
    return [
        torch.full((), leaf, dtype=torch.int64 if is_int(leaf) else torch.float64)
        if _is_number(leaf)
        else leaf
        for leaf in filter(_is_column, leaves(item))
    ]


def _refuse_write() -> None:
    refuse("this line changes in place an item of a list that a loop made", "clone() it first")


class Growth(Guess):
    """The list is `head`, a run, then `tail`. New items join the run at its end, or `backward`."""

    def __init__(
        self,
        iteration: Iteration,
        name: str,
        old: Any,
        new: Any,
        axis: int,
        prefer: Callable[[int], None],
    ) -> None:
        super().__init__(iteration, name, old)
        self.axis, self.prefer = axis, prefer
        split = next((i for i, item in enumerate(old) if not _same_item(item, new[i])), len(old))
        self.head, self.tail = list(old[:split]), list(old[split:])
        self.backward = False
        added = self._between(new)
        first = added[0]
        self.template = first.block.template if isinstance(first, Run) and first.block else first
        self.types = [self.memory.view_of(tensor).type for tensor in _tensors(self.template)]
        self._check(added)
        self.progress = iteration.progress(length_of(added), f"the length of {name}")
        self.sharers = [Sharer(name, [], is_collected=True) for _ in self.types]
        # With the items before it in the buffer too, reading the previous step needs no branch.
        self.absorbed: list[Any] = []
        while not self.tail and self.head and self._fits(self.head[-1]):
            self.absorbed.insert(0, self.head.pop())
            for sharer, tensor in zip(self.sharers, _tensors(self.absorbed[0]), strict=True):
                sharer.first.append(self.memory.view_of(tensor).storage)
        # The Blank whose items the new ones replace.
        pairs = zip(old, [*new[:split], *new[len(new) - len(self.tail) :]], strict=True)
        self.blank: Any = next((a for a, b in pairs if a is not b), None)
        self._made: list[Any] = []
        self._buffers: list[Value] = []
        self._run: Run | None = None

    def _between(self, new: Any) -> list[Any]:
        stop = len(new) - len(self.tail)
        ends = zip(self.head + self.tail, [*new[: len(self.head)], *new[stop:]], strict=False)
        if stop < len(self.head) or not all(_same_item(a, b) for a, b in ends):
            raise self._irregular()
        return list(new[len(self.head) : stop])

    def _irregular(self) -> Mismatch:
        return Mismatch(
            f"the loop does more to {self.name} than add items at one end", "use a tensor"
        )

    def _fits(self, item: Any, template: Any = ...) -> bool:
        template = self.template if template is ... else template
        if isinstance(template, torch.Tensor):
            types = [self.memory.view_of(t).type for t in (template, item) if torch.is_tensor(t)]
            return len(types) == 2 and self.memory.same_type(*types)
        if _is_number(template):
            return _is_number(item) and is_int(item) == is_int(template)
        parts, others = children(template), children(item)
        if parts is None or others is None:
            return not isinstance(item, Run) and same_value(item, template)
        if type(item) is not type(template) or [k for k, _ in parts] != [k for k, _ in others]:
            return False
        return all(self._fits(b, a) for (_, a), (_, b) in zip(parts, others, strict=True))

    def _check(self, added: Sequence[Any]) -> None:
        sizes = [size for each in self.types for size in each.shape if not isinstance(size, int)]
        items = [x.block.template if isinstance(x, Run) and x.block else x for x in added]
        if any(size.has(self.iteration.index) for size in sizes) or not all(map(self._fits, items)):
            raise Mismatch(
                f"the items of {self.name} are not tensors of one type and shape",
                "append tensors of one shape, or write them into a tensor made before the loop",
            )

    def _added(self, new: Any) -> list[Any]:
        """The iteration's items, in the buffer's order."""
        middle = self._between(new) if type(new) is type(self.old) else []
        if not middle or (middle[0] is not self._run and middle[-1] is not self._run):
            raise self._irregular()
        return middle[1:] if middle[0] is self._run else middle[-2::-1]

    def learn(self, new: Any) -> Guess:
        added = self._added(new)
        self._check(added)
        goes_back = bool(added) and self._between(new)[0] is not self._run
        if added and goes_back != self.backward:
            if self.backward or any(isinstance(item, Run) for item in added):
                raise self._irregular()
            self.backward = self.iteration.is_stale = True
            self.absorbed.reverse()
        if self.backward and any(isinstance(item, Run) for item in added):
            raise self._irregular()
        step = length_of(added)
        blanks = [
            length_of([x for x in items if isinstance(x, Blank)]) for items in (self._made, new)
        ]
        if not self.iteration.equal(blanks[0] - blanks[1], 0 if self.blank is None else step):
            raise self._irregular()
        self.iteration.confirm(self.progress, step, f"the length of {self.name}")
        return self

    def _axis_in(self, item: Type) -> int:
        return min(self.axis, len(item.shape))

    def _written(self, buffers: list[Array], start: Size, items: list[Any]) -> list[Value]:
        for item in items:
            block = item.block if isinstance(item, Run) else None
            for i, tensor in enumerate(block.columns if block else _tensors(item)):
                part, axis = (
                    Array.of(self.memory.builder, self.memory.value_of(tensor)),
                    self._axis_in(self.types[i]),
                )
                part = (
                    part.move(min(block.axis, part.rank - 1), axis)
                    if block
                    else part.unsqueeze(axis)
                )
                shape = (*buffers[i].shape[:axis], length_of([item]), *buffers[i].shape[axis + 1 :])
                buffers[i] = buffers[i].update(axis, start, part.reshape(shape))
            start = plain(start + length_of([item]))
        return [buffer.value() for buffer in buffers]

    def _count(self, iterations: Size) -> Size:
        return plain(len(self.absorbed) + self.progress.after(iterations))

    def first(self) -> list[Value]:
        buffers = []
        for item in self.types:
            axis = self._axis_in(item)
            shape = (*item.shape[:axis], self._count(self.iteration.count), *item.shape[axis:])
            buffers.append(Array.full(self.memory.builder, 0, item.dtype, shape))
        return self._written(buffers, 0, self.absorbed)

    def value(self, carried: list[Value], iterations: Size) -> Any:
        self._buffers = [carried.pop(0) for _ in self.types]
        count, wholes = self._count(iterations), []
        for sharer, buffer in zip(self.sharers, self._buffers, strict=True):
            view = self.memory.fresh(buffer, Layout(dense_strides(buffer.shape), certain=False))
            view.storage.before_write = _refuse_write
            self.iteration.storages[sharer] = view.storage
            wholes.append(self.memory.tensor(view))
        axes, template = [self._axis_in(item) for item in self.types], self.template
        number = self.memory.sizes.number

        def item(position: Size) -> Any:
            rows: list[Any] = [
                t.select(axis, number(position)) for t, axis in zip(wholes, axes, strict=True)
            ]
            kinds = filter(_is_column, leaves(template))
            rows = [
                row.item() if _is_number(kind) else row
                for row, kind in zip(rows, kinds, strict=True)
            ]
            return rebuilt(template, lambda _, x: rows.pop(0) if _is_column(x) else x, ("",))

        if self.backward:
            self._run = Run(Series(count, item).reversed())
        else:
            columns = [t.narrow(a, 0, number(count)) for t, a in zip(wholes, axes, strict=True)]
            self._run = Run(Series(count, item), Block(template, columns, self.axis, self.prefer))
        self._made = [
            Blank(x.value, x.series.count - self.progress.after(iterations))
            if isinstance(x, Blank) and x is self.blank
            else x
            for x in (*self.head, self._run, *self.tail)
        ]
        return type(self.old)(self._made)

    def last(self, new: Any) -> list[Value]:
        added = self._added(new)
        for item in added:
            tensors = item.block.columns if isinstance(item, Run) and item.block else _tensors(item)
            for sharer, tensor in zip(self.sharers, tensors, strict=True):
                self.iteration.sharing.ends_as(sharer, self.memory.view_of(tensor).storage)
        buffers = [Array.of(self.memory.builder, buffer) for buffer in self._buffers]
        return self._written(buffers, self._count(self.iteration.index), added)
