"""All that a loop's turns hand to each other: Python values, and tensors changed in place."""

from typing import Any

from ...heap.containers import Holder, Variable
from ...heap.snapshots import Snapshot
from ...ir.nodes import Value
from ...sizes.arithmetic import Size
from ...tracer.tensors import Storage
from .carried import Container, final_guess
from .guess import Guess, Turn
from .plans import Mismatch


class Carrier:
    """`outputs` are the variables that only the code after the loop reads."""

    def __init__(self, turn: Turn, snapshot: Snapshot, outputs: list[Variable]) -> None:
        self.turn, self.snapshot, self.outputs = turn, snapshot, outputs
        self.memory = turn.memory
        self.guesses: dict[Holder, Guess] = {}
        self.written: list[Storage] = []
        self._journal_length = len(self.memory.journal)
        self._rebound_length = len(self.memory.rebound)

    def first(self) -> list[Value]:
        self.memory.as_of, outer = (
            min(self.memory.as_of, self.turn.sharing.start),
            self.memory.as_of,
        )
        values = [value for guess in self.guesses.values() for value in guess.first()]
        self.memory.as_of = outer
        return values + [storage.value for storage in self.written]

    def install(self, values: list[Value], turns: Size) -> None:
        """Makes Python's state what it is after that many turns."""
        carried = list(values)
        self.turn.storages = {}
        for holder, guess in self.guesses.items():
            holder.write(guess.value(carried, turns))
        for storage, value in zip(self.written, carried, strict=True):
            self.memory.assign(storage, value)
            self.memory.cast_doubt(storage)

    def learn(self) -> None:
        """Compares the state at the end of a turn with the guesses."""
        turn, start = self.turn, self.turn.sharing.start
        if name := self.snapshot.lasting_change():
            raise Mismatch(f"each turn changes {name}", "keep that state in tensors")
        if self.snapshot.has_sealed_change():
            raise Mismatch("each turn adds to a library's cache", "call it before the loop")
        if any(storage.serial < start for storage in self.memory.rebound[self._rebound_length :]):
            raise Mismatch("each turn changes a tensor's shape or .data in place", "use copy_()")
        for holder, guess in self.guesses.items():
            self.guesses[holder] = guess.learn(holder.read())
        for change in self.snapshot.changes():
            if change.holder not in self.guesses and change.parts():
                self.guesses[change.holder] = self._guess(change.holder, change.old, change.new)
                turn.is_stale = True
        for variable in self.outputs if turn.is_trial else ():
            sample = variable.read()
            self.guesses[variable] = guess = Container(
                turn, variable.name, sample, variable.part_name
            )
            guess.parts[0] = final_guess(turn, variable.name, sample[0])
        changed = list(dict.fromkeys(s for s, _ in self.memory.journal[self._journal_length :]))
        turn.sharing.note_writes(changed)
        for storage in changed:
            if storage.serial < start and storage not in self.written:
                self.written.append(storage)
                turn.is_stale = True

    def _guess(self, holder: Holder, old: Any, new: Any) -> Guess:
        if isinstance(holder.target, list) and len(new) > len(old):
            return self.turn.growth(self.turn, holder.name, old, new)
        if isinstance(holder.target, set) or len(new) != len(old) and not isinstance(old, dict):
            raise Mismatch(f"each turn changes the size of {holder.name}", "only append to a list")
        return Container(self.turn, holder.name or "a module", old, holder.part_name).learn(new)

    def last(self) -> list[Value]:
        values = [v for holder, guess in self.guesses.items() for v in guess.last(holder.read())]
        self.turn.sharing.check_collected(list(self.turn.storages), self.written)
        return values + [storage.value for storage in self.written]

    def undo(self) -> None:
        self.snapshot.restore()
        self.memory.rewind(self._journal_length)
