"""Which of a loop's carried tensors may alias, although the IR keeps them apart."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...base.source_lines import Position
from ...tracer.memory import Memory
from ...tracer.tensors import MayAlias, Storage
from .plans import Mismatch


@dataclass(eq=False)
class AliasNode:
    """A carried tensor, or the tensors that a list collects."""

    name: str
    first: list[Storage]
    is_collected: bool = False
    # Storages from outside the loop that it may be at the end of an iteration.
    outer: dict[Storage, None] = field(default_factory=dict)
    aliases: dict[AliasNode, None] = field(default_factory=dict)
    is_written: bool = False
    # Whether what it was at the start of an iteration may still be held at the end.
    lasts: bool = False


class AliasAnalysis:
    def __init__(self, memory: Memory, start: int, position: Position | None) -> None:
        self.memory = memory
        self.start = start
        self.may_alias = MayAlias("this loop lets two tensors share their memory", position)
        self.learned = False
        self._placeholders: dict[Storage, AliasNode] = {}
        self._referrers: dict[Storage, list[AliasNode]] = {}

    def link(self, storages: dict[AliasNode, Storage], has_run: bool) -> None:
        """Relates the storages that stand for the nodes, in an iteration or after the last."""
        for node, storage in storages.items():
            keeps_first = not has_run or node.lasts or node.is_collected
            for source in [*node.outer, *(node.first if keeps_first else [])]:
                self.memory.choose(storage, source, self.may_alias)
            storage.aliases += [
                (storages[p], self.may_alias) for p in node.aliases if p in storages
            ]

    def begin_iteration(self, storages: dict[AliasNode, Storage]) -> None:
        self.link(storages, has_run=False)
        self._placeholders = {storage: node for node, storage in storages.items()}
        self._referrers = {}
        for node, storage in storages.items():
            if node.is_written:
                self.memory.clobber_aliases(storage)

    def note_writes(self, written: list[Storage]) -> None:
        for node in filter(None, map(self._placeholders.get, written)):
            self.learned |= not node.is_written
            node.is_written = True

    def ends_as(self, node: AliasNode, storage: Storage) -> None:
        for origin in self._origins(storage):
            if origin in self._placeholders:
                other = self._placeholders[origin]
                other.lasts = True
                self._pair(node, other)
            elif origin.serial < self.start:
                self.learned |= origin not in node.outer
                node.outer[origin] = None
            else:
                for other in self._referrers.setdefault(origin, []):
                    self._pair(node, other)
                self._referrers[origin].append(node)

    def _origins(self, storage: Storage) -> list[Storage]:
        """The memory that it may be, not looking behind what is older than this iteration."""
        found = [storage]
        for each in found:
            if each.serial >= self.start and each not in self._placeholders:
                found += [other for other, _ in each.aliases + each.sources if other not in found]
        return found

    def _pair(self, a: AliasNode, b: AliasNode) -> None:
        if a is not b and b not in a.aliases:
            # Only a write can show that two tensors are one.
            self.learned |= any(node.is_written for node in self._placeholders.values())
            self.learned |= bool(a.outer or b.outer)
            a.aliases[b] = b.aliases[a] = None

    @staticmethod
    def check_collected(nodes: list[AliasNode], written: list[Storage]) -> None:
        """A list holds the tensors themselves, so a later write would change what it has."""
        for node in (node for node in nodes if node.is_collected):
            group = [node]
            for each in group:
                group += [alias for alias in each.aliases if alias not in group]
            held = [*node.first, *(storage for each in group for storage in each.outer)]
            held += [storage for each in group if each.lasts for storage in each.first]
            reached = {origin for storage in held for origin in Memory.origins(storage)}
            if any(each.is_written for each in group) or not reached.isdisjoint(written):
                raise Mismatch(
                    f"{node.name} collects a tensor that the loop also changes in place",
                    "append a clone() of it",
                )
