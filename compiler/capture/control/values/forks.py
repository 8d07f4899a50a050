"""Runs a statement once for each answer to what it asks about values, and joins what they leave."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from types import FrameType, TracebackType
from typing import Any, NoReturn

import sympy
import torch

from ...base.context import active
from ...base.errors import Kind, describe, refuse, rethrow, throw
from ...base.source_lines import Position, library_position, raised_at, user_position
from ...heap.referrers import UNBOUND, UNSET, Referrer, Variable
from ...heap.snapshots import Change, Snapshot
from ...ir.analysis import walk
from ...ir.origins import ModuleStack
from ...sizes.arithmetic import Condition
from ...sizes.oracle import refuse_unknown_value
from ...tracer.memory import Memory
from ...tracer.tensors import next_serial
from .. import jumps
from ..joinable import Line
from ..loops.plans import Mismatch
from ..state import ControlState
from .errors import is_deliberate, may_be_caught, model_frames
from .marks import ENTRY, FLAGGED, REPLAYED, NeedsBranch, Unjoined
from .merging import Maker, Merger
from .paths import Path, Segment, join

MOST_PATHS = 64
# The IR lets regions nest 32 deep, and loops need some of that.
_MOST_NESTED = 24
_DEVICES = ("cpu", "cuda")
_OURS = ("__choice__", "__path__", "__ingot_")


@dataclass(frozen=True)
class Statement:
    """What the sources say of the statement. With no `after`, any variable may be read after it."""

    # Those whose questions it answers.
    lines: tuple[int, ...] = ()
    after: frozenset[str] | None = None
    # The variables that may be read where each jump leads, by its flag.
    targets: tuple[tuple[str, frozenset[str]], ...] = ()

    def live(self, frame: FrameType | None) -> frozenset[str] | None:
        if self.after is None:
            return None
        taken = (names for flag, names in self.targets if jumps.flag(frame, flag) is not False)
        return frozenset(jumps.FLAGS).union(*taken, () if jumps.flag(frame) is True else self.after)


class Fork:
    """Each item is a context for one run, which gives the answer to `test` if there is one.

    The statement's Python state is that of `frame`, or else what `roots` reach.
    """

    def __init__(
        self,
        statement: Statement,
        frame: FrameType | None,
        test: Condition = None,
        roots: tuple[Any, ...] = (),
    ) -> None:
        self.statement, self.frame, self._test, self._roots = statement, frame, test, roots
        self._memory, self._control = active(Memory), active(ControlState)
        self._root = self._segment = self._first = Segment()
        # The paths still to trace: each one's answers so far, with who asked, and its segment.
        self._pending: list[tuple[list[tuple[Line, bool]], Segment]] = [([], self._root)]
        self._answers: list[tuple[Line, bool]] = []
        self._asked = 0
        self._lines: dict[Line, None] = {}
        self._error: BaseException | None = None
        self._count = 1

    def __iter__(self) -> Iterator[Fork]:
        memory, frame = self._memory, self.frame
        if len(self._control.forks) == _MOST_NESTED:
            reason = f"branches on tensor values nest more than {_MOST_NESTED} deep"
            refuse(reason, "write a recursion as a while loop", kind=Kind.DYNAMIC)
        snapshot, modes = self._snapshot(), _modes()
        self._start, self._is_inner = next_serial(), memory.sizes.newer_than_now()
        written, rebound, older = len(memory.journal), len(memory.rebound), len(memory.sizes.facts)
        while self._pending:
            self._answers, self._first = self._pending.pop()
            self._segment, self._asked, self._error = self._first, 0, None
            memory.enter(self._first.region)
            self._control.forks.append(self)
            self._control.snapshots.append((snapshot, self))
            yield self
            rethrow()
            path = Path(self._segment.region, memory.sizes.facts[older:], memory.sizes.domain)
            self._segment.path, path.has_failed = path, self._error is not None
            self._leave()
            if not self._root.sides:
                return
            if _modes() != modes:
                _set_modes(*modes)
                reason = "one side of this branch changes autocast, the default type or gradients"
                self._give_up(reason, "change it in a with statement")
            if not path.has_failed:
                self._check_undoable(snapshot, rebound)
                path.contents = {
                    c.referrer: c.new for c in snapshot.changes() if c.parts() or _is_reordered(c)
                }
                path.writes = {
                    s: s.value for s, _ in memory.journal[written:] if s.serial < self._start
                }
                path.live = self.statement.live(frame)
            self._undo(snapshot, written)
        self._join(snapshot)

    def _snapshot(self) -> Snapshot:
        variables, roots = [], [*self._roots, *self._control.mapped]
        if self.frame is not None:
            code = self.frame.f_code
            names = dict.fromkeys(code.co_varnames + code.co_cellvars + code.co_freevars)
            variables = [Variable(self.frame, x) for x in names if not x.startswith(_OURS)]
            roots.append(self.frame.f_globals)
        return self._control.libraries.snapshot([("", root) for root in roots], variables)

    def _leave(self) -> None:
        self._memory.leave(self._first.region)
        self._control.forks.pop()
        self._control.snapshots.pop()
        if not self._root.sides:
            self._memory.builder.current.nodes += self._root.region.nodes

    def _undo(self, snapshot: Snapshot, written: int) -> None:
        """Memory that the path made keeps what was written to it, as nothing else can reach it."""
        journal = self._memory.journal
        kept = {s: s.value for s, _ in journal[written:] if s.serial >= self._start}
        self._memory.rewind(written)
        for storage, value in kept.items():
            storage.value = value
        for change in snapshot.changes():
            is_new = isinstance(change.referrer, Variable) and change.old[0] is UNBOUND
            change.referrer.write([UNSET] if is_new else change.old)

    def _check_undoable(self, snapshot: Snapshot, rebound: int) -> None:
        if name := snapshot.lasting_change():
            self._give_up(f"one side of this branch changes {name}", "keep that state in tensors")
        if snapshot.has_sealed_change():
            self._give_up("one side of this branch adds to a cache", "make that call before it")
        if any(storage.serial < self._start for storage in self._memory.rebound[rebound:]):
            reason = "one side of this branch changes a tensor's shape or .data in place"
            self._give_up(reason, "use copy_(), or the operator without the trailing underscore")

    def __enter__(self) -> bool:
        if self._test is None or self.frame is None:
            return True
        return self.answer(
            self._test, [(self.frame.f_code.co_filename, x) for x in self.statement.lines]
        )

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        """An error that the model raises on one side fails the calls that take that side."""
        if not isinstance(error, Exception):
            return False
        rethrow()
        if not self._root.sides:
            self._leave()
            return False
        frames = [frame for frame, _ in traceback.walk_tb(trace)]
        if not is_deliberate(trace) or may_be_caught(error, frames[0]):
            refusal = self._unjoined(
                f"one side of this branch raises {describe(error)}", "mend that side"
            )
            refusal.position = raised_at(error) or refusal.position
            refusal.files[:0] = [frame.f_code.co_filename for frame in reversed(frames)]
            throw(refusal)
        self._error, where = error, raised_at(error)
        self._memory.builder.origin = active(ModuleStack).origin(where)
        self._memory.builder.require(sympy.false, describe(error))
        return True

    @property
    def is_innermost(self) -> bool:
        return self._memory.builder.current is self._segment.region

    def answer(self, condition: Condition, lines: list[Line]) -> bool:
        """Takes the side on which it holds now, and the other in a later run."""
        self._lines |= dict.fromkeys(lines)
        line = lines[0] if lines else ENTRY
        if self._asked == len(self._answers):
            self._split(condition, line)
        asker, answer = self._answers[self._asked]
        self._asked += 1
        if asker != line:
            self._give_up(
                "this line does not ask the same each time it runs", "use an if statement"
            )
        self._memory.note(condition if answer else sympy.Not(condition))
        return answer

    def _split(self, condition: Condition, line: Line) -> None:
        self._count += 1
        if self._count > MOST_PATHS:
            reason = f"this statement has over {MOST_PATHS} paths that depend on tensor values"
            refusal = self._unjoined(reason, "use torch.where, or an if statement for each test")
            refusal.lines.append(ENTRY)
            throw(refusal)
        segment = self._segment
        if any(node.use is not None and node.use.is_random for node in walk(segment.region)):
            refuse(
                "this line branches on LibTorch's random numbers", "draw them on a line before it"
            )
        segment.condition, segment.sides = condition, (Segment(), Segment())
        self._pending.append(([*self._answers, (line, False)], segment.sides[1]))
        self._answers.append((line, True))
        self._segment = segment.sides[0]
        self._memory.enter(self._segment.region)

    def _join(self, snapshot: Snapshot) -> None:
        memory, root = self._memory, self._root
        paths = [path for path in root.paths() if not path.has_failed]
        if not paths:
            self._give_up(
                f"every side of this branch raises, one {describe(self._error or Exception())}",
                "mend it",
            )
        sides = [side.path for side in root.sides if side.path in paths]
        is_plain = len(sides) == 2 and not self._is_inner(root.condition)
        conditions = dict(zip(sides, (root.condition, sympy.Not(root.condition)), strict=False))
        merger = Merger(memory, snapshot, self._is_inner, conditions if is_plain else {})
        try:
            makers = {
                referrer: _merged(merger, referrer, snapshot.contents[referrer], paths)
                for referrer in {referrer: None for path in paths for referrer in path.contents}
            }
            merger.check_aliases()
        except Mismatch as mismatch:
            self._give_up(mismatch.reason, mismatch.remedy)
        written = {
            storage: merger.slot({path: lambda s=storage: s.value for path in paths})  # type: ignore[misc]
            for storage in {storage: None for path in paths for storage in path.writes}
        }
        memory.builder.origin = active(ModuleStack).origin(self._position())
        join(memory, root, merger.slots, self._is_inner)
        for storage, joined in written.items():
            memory.assign(storage, joined())
        for referrer, make in makers.items():
            referrer.write(make())
        if len(sides) == len(paths) == 1 and not self._is_inner(root.condition):
            is_taken = sides[0] is root.sides[0].path
            memory.note(root.condition if is_taken else sympy.Not(root.condition))
        if self.frame is not None and jumps.may_have_jumped(self.frame):
            self._control.jumping.setdefault(self.frame.f_code, {}).update(self._lines)

    def _causes(self) -> list[Line]:
        """The lines that asked. A statement that a jump may skip has those of the jumps."""
        is_skippable = self.frame is not None and self.statement.after is not None
        jumping = self._control.jumping.get(self.frame.f_code, {}) if self.frame else {}
        return list(self._lines or (jumping if is_skippable else ()))

    def _position(self) -> Position | None:
        """Even a library's own line, so that verification can tell its branches apart."""
        position, causes = library_position(self.frame) or user_position(), self._causes()
        return (
            replace(position, line=causes[-1][1])
            if position and causes and not self._lines
            else position
        )

    def _unjoined(self, reason: str, remedy: str) -> Unjoined:
        return Unjoined(reason, remedy, self._causes())

    def _give_up(self, reason: str, remedy: str) -> NoReturn:
        throw(self._unjoined(reason, remedy))

    def unroll(self, reason: str, remedy: str) -> NoReturn:
        """For an iterator from before the statement, which no run could put back."""
        self._give_up(
            "this line takes an item from an iterator inside a branch on values", "index a list"
        )


def _is_reordered(change: Change) -> bool:
    return isinstance(change.old, dict) and list(change.old) != list(change.new)


def _modes() -> tuple[Any, ...]:
    """PyTorch's settings that no snapshot holds."""
    casts = [(torch.is_autocast_enabled(d), torch.get_autocast_dtype(d)) for d in _DEVICES]
    return torch.get_default_dtype(), torch.is_grad_enabled(), casts


def _set_modes(dtype: torch.dtype, has_gradients: bool, casts: list[Any]) -> None:
    torch.set_default_dtype(dtype)
    torch.set_grad_enabled(has_gradients)
    for device, (is_on, narrow) in zip(_DEVICES, casts, strict=True):
        torch.set_autocast_enabled(device, is_on)
        torch.set_autocast_dtype(device, narrow)


def _merged(merger: Merger, referrer: Referrer, old: Any, paths: list[Path]) -> Maker:
    sides = {path: path.contents.get(referrer, old) for path in paths}
    name = "the result" if referrer.name == jumps.RESULT else referrer.name or "a module"
    if isinstance(referrer, Variable):
        read = {
            p: side[0] for p, side in sides.items() if p.live is None or referrer.name in p.live
        }
        make = merger.value(name, read) if read else lambda: UNSET
        return lambda: [make()]
    if isinstance(old, dict):
        return merger.parts(name, sides, referrer.part_name)
    if not isinstance(referrer.target, list) and len(set(map(len, sides.values()))) > 1:
        raise Mismatch(f"one side of this branch changes the size of {name}", "append to a list")
    if isinstance(referrer.target, set):
        raise Mismatch(f"one side of this branch changes the set {name}", "use a mask")
    return merger.items(name, sides)


def _asking() -> tuple[list[Line], int | None]:
    """The lines through which a question reaches a statement that is run again for each answer.

    If none is, the level that the last of them needs for that.
    """
    control, lines = active(ControlState), []
    for frame in model_frames(sys._getframe()):
        if frame.f_code.co_name.startswith("<") or frame.f_code.co_flags & inspect.CO_GENERATOR:
            continue
        lines.append(line := (frame.f_code.co_filename, frame.f_lineno))
        if line not in control.marks.levels:
            return lines, REPLAYED if jumps.has_flags(frame) else FLAGGED
        if control.marks.levels[line] == FLAGGED:
            return lines, REPLAYED
        if any(x.frame is frame and line[1] in x.statement.lines for x in control.forks):
            return lines, None
    return [*lines, ENTRY], None if ENTRY in control.marks.levels else REPLAYED


def decide(condition: Condition) -> bool:
    """Answers Python's question about a value, for the run of the statement that is under way."""
    control, (lines, level) = active(ControlState), _asking()
    if level is not None:
        throw(NeedsBranch(lines[-1], level))
    if not control.forks:
        refuse_unknown_value()
    if not control.forks[-1].is_innermost:
        reason = "Python branches on a tensor's value inside a loop or a function of PyTorch's"
        throw(Unjoined(reason, "write the test as an if statement", [*lines, ENTRY]))
    answer: bool = control.forks[-1].answer(condition, lines)
    return answer


def replayed[T](action: Callable[[], T], *roots: Any) -> T:
    """Runs code that has no statement of the model's around it, once for each answer it needs."""
    result: list[Any] = [None]
    for run in Fork(Statement(), None, roots=(result, *roots)):
        with run:
            result[0] = action()
    answer: T = result[0]
    return answer


def each_step[T](step: Callable[[Any], T]) -> Callable[[Any], T]:
    """For the body of a comprehension, whose items must each take their own side."""
    if not active(ControlState).marks.levels or _asking()[1] is not None:
        return step
    return lambda item: replayed(lambda: step(item), step, item)


def sides(test: Any, statement: Statement, frame: FrameType) -> Any:
    """The runs of an `if` statement."""
    condition = active(Memory).sizes.expression(test)
    truth = active(Memory).sizes.truth(condition)
    return Fork(statement, frame, condition) if truth is None else (nullcontext(truth),)
