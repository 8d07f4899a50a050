"""The path that tensor values make one call of the graph take."""

from dataclasses import dataclass, field

from .costs import Cost
from .ir_parser import Node

# A node's `fork`, and the number of one of its regions.
type Side = tuple[tuple[int, int], int]


@dataclass
class ExecutionPath:
    sides: set[Side] = field(default_factory=set)
    # Equal for calls that took the same sides, iterations and late sizes, in the same order.
    digest: int = 0
    # Counted only under an interpreter's `allowance`.
    spent: Cost = field(default_factory=Cost)

    def enter(self, node: Node, region: int) -> None:
        if node.fork is not None:
            self.sides.add((node.fork, region))
            self.digest = hash((self.digest, node.fork, region))

    def bind(self, size: int) -> None:
        self.digest = hash((self.digest, size))
