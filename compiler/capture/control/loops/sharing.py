"""Which memory a loop's carried tensors may share, although the IR keeps them apart."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...base.errors import Position
from ...tracer.memory import Memory
from ...tracer.tensors import MayAlias, Storage
from .plans import Mismatch


@dataclass(eq=False)
class Sharer:
    """A carried tensor, or the tensors that a list collects."""

    name: str
    first: list[Storage]
    is_collected: bool = False
    # Storages from outside the loop that it may be at the end of an iteration.
    outer: dict[Storage, None] = field(default_factory=dict)
    partners: dict[Sharer, None] = field(default_factory=dict)
    is_written: bool = False
    # Whether what it was at the start of an iteration may still be held at the end.
    lasts: bool = False


class Sharing:
    def __init__(self, memory: Memory, start: int, position: Position | None) -> None:
        self.memory = memory
        self.start = start
        self.may_alias = MayAlias("this loop lets two tensors share their memory", position)
        self.learned = False
        self._placeholders: dict[Storage, Sharer] = {}
        self._referrers: dict[Storage, list[Sharer]] = {}

    def link(self, storages: dict[Sharer, Storage], has_run: bool) -> None:
        """Relates the storages that stand for the sharers, in an iteration or after the last."""
        for sharer, storage in storages.items():
            keeps_first = not has_run or sharer.lasts or sharer.is_collected
            for source in [*sharer.outer, *(sharer.first if keeps_first else [])]:
                self.memory.choose(storage, source, self.may_alias)
            storage.aliases += [
                (storages[p], self.may_alias) for p in sharer.partners if p in storages
            ]

    def begin_iteration(self, storages: dict[Sharer, Storage]) -> None:
        self.link(storages, has_run=False)
        self._placeholders = {storage: sharer for sharer, storage in storages.items()}
        self._referrers = {}
        for sharer, storage in storages.items():
            if sharer.is_written:
                self.memory.clobber_aliases(storage)

    def note_writes(self, written: list[Storage]) -> None:
        for sharer in filter(None, map(self._placeholders.get, written)):
            self.learned |= not sharer.is_written
            sharer.is_written = True

    def ends_as(self, sharer: Sharer, storage: Storage) -> None:
        for origin in self._origins(storage):
            if origin in self._placeholders:
                other = self._placeholders[origin]
                other.lasts = True
                self._pair(sharer, other)
            elif origin.serial < self.start:
                self.learned |= origin not in sharer.outer
                sharer.outer[origin] = None
            else:
                for other in self._referrers.setdefault(origin, []):
                    self._pair(sharer, other)
                self._referrers[origin].append(sharer)

    def _origins(self, storage: Storage) -> list[Storage]:
        """The memory that it may be, not looking behind what is older than this iteration."""
        found = [storage]
        for each in found:
            if each.serial >= self.start and each not in self._placeholders:
                found += [other for other, _ in each.aliases + each.sources if other not in found]
        return found

    def _pair(self, a: Sharer, b: Sharer) -> None:
        if a is not b and b not in a.partners:
            # Only a write can show that two tensors are one.
            self.learned |= any(sharer.is_written for sharer in self._placeholders.values())
            self.learned |= bool(a.outer or b.outer)
            a.partners[b] = b.partners[a] = None

    @staticmethod
    def check_collected(sharers: list[Sharer], written: list[Storage]) -> None:
        """A list holds the tensors themselves, so a later write would change what it has."""
        for sharer in (sharer for sharer in sharers if sharer.is_collected):
            group = [sharer]
            for each in group:
                group += [partner for partner in each.partners if partner not in group]
            held = [*sharer.first, *(storage for each in group for storage in each.outer)]
            held += [storage for each in group if each.lasts for storage in each.first]
            reached = {origin for storage in held for origin in Memory.origins(storage)}
            if any(each.is_written for each in group) or not reached.isdisjoint(written):
                raise Mismatch(
                    f"{sharer.name} collects a tensor that the loop also changes in place",
                    "append a clone() of it",
                )
