"""Takes the generator's counter through regions that may write nothing else outside them."""

from collections.abc import Callable
from typing import Any

from ..base.context import active
from ..ir.nodes import Node, Value
from ..model.subject import Subject
from ..tracer.memory import Memory


class CarriedCounter:
    """For the regions of one `if` or `while`. If none of them draws, the node stays as it is."""

    def __init__(self, is_loop: bool) -> None:
        self._memory = active(Memory)
        self._view = self._memory.view_of(active(Subject).seed)
        self._before = self._view.storage.value
        self._first = Value(self._before.type) if is_loop else self._before
        self._lasts: list[Value] = []

    def through(self, run: Callable[[], Any]) -> Any:
        """Runs the code of the next region."""
        storage, journal = self._view.storage, self._memory.journal
        storage.value, length = self._first, len(journal)
        try:
            return run()
        finally:
            self._lasts.append(storage.value)
            journal[length:] = [write for write in journal[length:] if write[0] is not storage]
            storage.value = self._before

    def carry(self, node: Node) -> tuple[Value, ...]:
        """Returns the results that the node had."""
        results = node.results
        if any(last is not self._first for last in self._lasts):
            for region, last in zip(node.regions, self._lasts, strict=True):
                region.results.append(last)
            if self._first is not self._before:
                node.operands += (self._before,)
                node.regions[0].parameters.append(self._first)
            node.results += (Value(self._before.type, node),)
            self._memory.write(self._view, node.results[-1])
        return results
