"""The paths through a statement that branches on values, and the `if` nodes that join them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from ...heap.referrers import Referrer
from ...ir.nodes import LateSize, Region, Type, Value
from ...lowering.array import Array
from ...sizes.arithmetic import Condition, Size
from ...sizes.domain import Domain
from ...tracer.memory import Memory
from ...tracer.tensors import Storage


@dataclass(eq=False)
class Path:
    """What one run of the statement left. With `has_failed`, it raised and left nothing."""

    region: Region
    facts: list[Condition]
    domain: Domain
    has_failed: bool = False
    contents: dict[Referrer, Any] = field(default_factory=dict)
    writes: dict[Storage, Value] = field(default_factory=dict)
    # The variables that may be read afterwards. With None, all may.
    live: frozenset[str] | None = None


@dataclass(eq=False)
class Segment:
    """Nodes that run until a path ends, or until a condition chooses between two more segments."""

    region: Region = field(default_factory=Region)
    condition: Condition = None
    sides: tuple[Segment, ...] = ()
    path: Path | None = None

    def paths(self) -> Iterator[Path]:
        yield from [self.path] if self.path else ()
        for side in self.sides:
            yield from side.paths()


@dataclass(eq=False)
class Slot:
    """A result of the branch. `makers` emit it on the paths after which it may be read."""

    makers: dict[Path, Callable[[], Value]]
    values: dict[Path, Value] = field(default_factory=dict)
    joined: Value | None = None


def join(
    memory: Memory, root: Segment, slots: list[Slot], is_inner: Callable[[Size], bool]
) -> None:
    """Appends the branch to the open region, and gives each slot its joined value."""
    paths = list(root.paths())
    for path in paths:
        length = len(memory.journal)
        with memory.inside(path.region):
            for fact in path.facts:
                memory.note(fact)
            for storage, value in path.writes.items():
                memory.assign(storage, value)
            for slot in slots:
                slot.values |= {path: slot.makers[path]()} if path in slot.makers else {}
        memory.rewind(length)
    for slot in slots:
        _conform(memory, slot, paths, is_inner)
    results = _nested(memory, root, slots, is_inner)
    memory.builder.current.nodes += root.region.nodes
    for slot, value in zip(slots, results, strict=True):
        slot.joined = value


def _conform(
    memory: Memory, slot: Slot, paths: Sequence[Path], is_inner: Callable[[Size], bool]
) -> None:
    """Spells alike the sizes that are equal. Where nothing will read the slot, it is zeros."""
    given = dict(slot.values)
    sample = next(iter(given.values()))

    def common(axis: int) -> Size | None:
        for size in dict.fromkeys(value.shape[axis] for value in given.values()):
            claims = ((path, sympy.Eq(size, value.shape[axis])) for path, value in given.items())
            is_valid = isinstance(size, int) or len(given) == len(paths) or _is_safe(memory, size)
            if not is_inner(size) and is_valid and all(p.domain.proves(c) for p, c in claims):
                return size
        return None

    sizes = [common(axis) for axis in range(sample.rank)]
    for path in paths:
        own = given[path].shape if path in given else (0,) * sample.rank
        shape = tuple(b if a is None else a for a, b in zip(sizes, own, strict=True))
        with memory.builder.inside(path.region):
            slot.values[path] = (
                memory.respelled(given[path], Type(sample.dtype, shape))
                if path in given
                else Array.full(memory.builder, 0, sample.dtype, shape).value()
            )


def _is_safe(memory: Memory, size: Size) -> bool:
    """Whether it is a size on the other paths too."""
    return memory.builder.proves(size >= 0)


def _nested(
    memory: Memory, segment: Segment, slots: list[Slot], is_inner: Callable[[Size], bool]
) -> list[Value]:
    if segment.path is not None:
        return [slot.values[segment.path] for slot in slots]
    for side in segment.sides:
        side.region.results = _nested(memory, side, slots, is_inner)
    late: dict[tuple[Size, Size], LateSize] = {}

    def either(a: Size, b: Size) -> Size:
        if a == b and not is_inner(a):
            return a
        if (a, b) not in late:
            most = max(memory.sizes.domain.ranges.bounds(size)[1] for size in (a, b))
            late[a, b] = memory.late_size(int(min(most, 2**62)))
        return late[a, b][0]

    regions = [side.region for side in segment.sides]
    pairs = zip(*(region.results for region in regions), strict=True)
    types = [Type(a.dtype, list(map(either, a.shape, b.shape))) for a, b in pairs]
    with memory.builder.inside(segment.region):
        node = memory.builder.emit_node("if", [], types, [segment.condition], regions=regions)
    node.late = tuple(late.values())
    return list(node.results)
