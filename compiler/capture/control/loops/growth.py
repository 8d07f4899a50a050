"""A list that a loop adds to, as one buffer for each tensor of an item."""

from collections.abc import Callable, Sequence
from typing import Any

from ...ir.nodes import Type, Value
from ...lowering.array import Array
from ...sizes.arithmetic import Size, plain
from . import columns
from .alias_analysis import AliasNode
from .guess import Guess, Iteration
from .lists import Blank, Run, length_of
from .plans import Mismatch


def _same_item(a: Any, b: Any) -> bool:
    return a is b or (isinstance(a, Blank) and isinstance(b, Blank) and a.value is b.value)


class GrowingList(Guess):
    """The list is `head`, a run, then `tail`. New items join the run at one of its ends."""

    def __init__(self, iteration: Iteration, name: str, old: Any, new: Any) -> None:
        super().__init__(iteration, name, old)
        split = next((i for i, item in enumerate(old) if not _same_item(item, new[i])), len(old))
        self.head, self.tail = list(old[:split]), list(old[split:])
        # The Blank whose items the new ones replace.
        pairs = zip(old, [*new[:split], *new[len(new) - len(self.tail) :]], strict=False)
        self.blank: Any = next((a for a, b in pairs if a is not b), None)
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

    def _added(self, new: Any) -> list[Any]:
        """The iteration's items, in the buffer's order."""
        middle = self._between(new) if type(new) is type(self.old) else []
        if not middle or (middle[0] is not self._run and middle[-1] is not self._run):
            raise self._irregular()
        return middle[1:] if middle[0] is self._run else middle[-2::-1]


class Growth(GrowingList):
    """Its length is a formula of the index. With `backward`, new items go to the run's front."""

    def __init__(
        self,
        iteration: Iteration,
        name: str,
        old: Any,
        new: Any,
        axis: int,
        prefer: Callable[[int], None],
    ) -> None:
        super().__init__(iteration, name, old, new)
        self.axis, self.prefer = axis, prefer
        self.backward = False
        added = self._between(new)
        self.template = columns.template_of(added[0])
        self.types = columns.types_of(self.memory, self.template)
        self._check(added)
        self.progress = iteration.progress(length_of(added), f"the length of {name}")
        self.alias_nodes = [AliasNode(name, [], is_collected=True) for _ in self.types]
        # With the items before it in the buffer too, reading the previous step needs no branch.
        self.absorbed: list[Any] = []
        while not self.tail and self.head and self._fits(self.head[-1]):
            self.absorbed.insert(0, self.head.pop())
            tensors = columns.tensors_of(self.absorbed[0])
            for alias_node, tensor in zip(self.alias_nodes, tensors, strict=True):
                alias_node.first.append(self.memory.view_of(tensor).storage)
        self._made: list[Any] = []
        self._buffers: list[Value] = []

    def _fits(self, item: Any) -> bool:
        return columns.fits(self.memory, item, self.template)

    def _check(self, added: Sequence[Any]) -> None:
        sizes = [size for each in self.types for size in each.shape if not isinstance(size, int)]
        index, is_inner = self.iteration.index, self.iteration.is_inner
        is_varying = any(size.has(index) or is_inner(size) for size in sizes)
        if is_varying or not all(self._fits(columns.template_of(item)) for item in added):
            raise Mismatch(
                f"the items of {self.name} are not tensors of one type and shape",
                "append tensors of one shape, or join them with torch.cat as they come",
                is_of_sizes=is_varying,
            )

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
            for i, part in enumerate(columns.rows_of(self.memory, item, self.types, self.axis)):
                buffers[i] = buffers[i].update(self._axis_in(self.types[i]), start, part)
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
        wholes = [columns.column(self.memory, buffer) for buffer in self._buffers]
        for alias_node, whole in zip(self.alias_nodes, wholes, strict=True):
            self.iteration.storages[alias_node] = self.memory.view_of(whole).storage
        count = self._count(iterations)
        run = columns.run_of(self.memory, self.template, wholes, count, self.axis, self.prefer)
        self._run = Run(run.series.reversed()) if self.backward else run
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
            for alias_node, tensor in zip(self.alias_nodes, columns.tensors_of(item), strict=True):
                self.iteration.aliasing.ends_as(alias_node, self.memory.view_of(tensor).storage)
        buffers = [Array.of(self.memory.builder, buffer) for buffer in self._buffers]
        return self._written(buffers, self._count(self.iteration.index), added)
