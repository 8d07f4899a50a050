"""All that a loop's iterations hand to each other: Python values, and tensors changed in place."""

from typing import Any

from ...heap.referrers import Referrer, Variable
from ...heap.snapshots import Snapshot
from ...ir.nodes import Value
from ...sizes.arithmetic import Size
from ...tracer.tensors import Storage
from .carried import Container
from .guess import Guess, Iteration
from .plans import Mismatch


class Carrier:
    """`outputs` are the variables that only the code after the loop reads."""

    def __init__(self, iteration: Iteration, snapshot: Snapshot, outputs: list[Variable]) -> None:
        self.iteration, self.snapshot, self.outputs = iteration, snapshot, outputs
        self.memory = iteration.memory
        self.guesses: dict[Referrer, Guess] = {}
        self.written: list[Storage] = []
        self._journal_length = len(self.memory.journal)
        self._rebound_length = len(self.memory.rebound)

    def first(self) -> list[Value]:
        self.memory.as_of, outer = (
            min(self.memory.as_of, self.iteration.aliasing.start),
            self.memory.as_of,
        )
        values = [value for guess in self.guesses.values() for value in guess.first()]
        self.memory.as_of = outer
        return values + [storage.value for storage in self.written]

    def install(self, values: list[Value], iterations: Size) -> None:
        """Makes Python's state what it is after that many iterations."""
        carried = list(values)
        self.iteration.storages = {}
        for referrer, guess in self.guesses.items():
            referrer.write(guess.value(carried, iterations))
        for storage, value in zip(self.written, carried, strict=True):
            self.memory.assign(storage, value)
            self.memory.clobber_aliases(storage)

    def learn(self) -> None:
        """Compares the state at the end of an iteration with the guesses."""
        iteration, start = self.iteration, self.iteration.aliasing.start
        if name := self.snapshot.lasting_change():
            raise Mismatch(f"each iteration changes {name}", "keep that state in tensors")
        if self.snapshot.has_sealed_change():
            raise Mismatch("each iteration adds to a library's cache", "call it before the loop")
        if any(storage.serial < start for storage in self.memory.rebound[self._rebound_length :]):
            raise Mismatch(
                "each iteration changes a tensor's shape or .data in place", "use copy_()"
            )
        for referrer, guess in self.guesses.items():
            self.guesses[referrer] = guess.learn(referrer.read())
        for change in self.snapshot.changes():
            if change.referrer not in self.guesses and change.parts():
                self.guesses[change.referrer] = self._guess(change.referrer, change.old, change.new)
                iteration.is_stale = True
        for variable in self.outputs if iteration.is_trial else ():
            sample = variable.read()
            self.guesses[variable] = guess = Container(
                iteration, variable.name, sample, variable.part_name
            )
            guess.parts[0] = iteration.final_guess(iteration, variable.name, sample[0])
        changed = list(dict.fromkeys(s for s, _ in self.memory.journal[self._journal_length :]))
        iteration.aliasing.note_writes(changed)
        for storage in changed:
            if storage.serial < start and storage not in self.written:
                self.written.append(storage)
                iteration.is_stale = True

    def _guess(self, referrer: Referrer, old: Any, new: Any) -> Guess:
        if isinstance(referrer.target, list) and len(new) > len(old):
            return self.iteration.growth(self.iteration, referrer.name, old, new)
        if isinstance(referrer.target, set) or len(new) != len(old) and not isinstance(old, dict):
            raise Mismatch(
                f"each iteration changes the size of {referrer.name}", "only append to a list"
            )
        return Container(
            self.iteration, referrer.name or "a module", old, referrer.part_name
        ).learn(new)

    def last(self) -> list[Value]:
        values = [
            v for referrer, guess in self.guesses.items() for v in guess.last(referrer.read())
        ]
        self.iteration.aliasing.check_collected(list(self.iteration.storages), self.written)
        return values + [storage.value for storage in self.written]

    def undo(self) -> None:
        self.snapshot.restore()
        self.memory.rewind(self._journal_length)
