"""Keeps what an entry leaves in the model's attributes, in any shape, as the program's state.

Hidden state holds the number of the phase, its sizes, and its tensors at the start of buffers. A
call branches on the phase, sets the attributes from those, and at its end stores them back.
"""

import collections
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import sympy
import torch

from ..base.context import active
from ..base.errors import Kind, Retrace, describe, refuse, rethrow, throw
from ..base.introspection import is_a
from ..control.state import ControlState
from ..control.values import forks
from ..heap.outlines import Maker, Parts
from ..heap.referrers import UNBOUND, Items, Referrer
from ..heap.snapshots import Change
from ..ir.nodes import Region, Value
from ..lowering.array import Array
from ..lowering.late_sizes import size_from
from ..model.cases import Case
from ..model.subject import Subject
from ..model.weights import Stored
from ..sizes.arithmetic import Size, plain
from ..tracer.layout import Layout, dense_strides
from ..tracer.memory import Memory
from ..tracer.tensors import Storage, Traced
from .eager import error_at
from .phases import Phase, Place, Span
from .side_effects import tensor_pairs

# Each is a trace of every entry.
MOST_PHASES = 6
_MOST_BYTES = 1 << 34


class GrowingState:
    """`version` counts what traces have learned. One from an older version is of no use."""

    def __init__(self) -> None:
        self.phases, self.version = [Phase([])], 0
        self._buffers: dict[tuple[Any, ...], torch.Tensor] = {}
        # The entries whose traces failed as a first call, and what eager raises for those.
        self._failed: set[str] = set()
        self._first_errors: dict[str, type] = {}

    def buffer(self, role: Any, dtype: torch.dtype, shape: Sequence[int] = ()) -> torch.Tensor:
        key = role, dtype, *shape
        if key not in self._buffers:
            with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
                self._buffers[key] = torch.zeros(shape, dtype=dtype, device="cpu")
        return self._buffers[key]

    def try_in_eager(self, subject: Subject, case: Case) -> None:
        if case.signature() in self._failed - self._first_errors.keys():
            point = case.point_near(2)
            error = None if point is None else error_at(subject, case, point)
            self._first_errors[case.signature()] = type(error)

    def around(self, signature: str, entry: Callable[[], Any], arguments: Any) -> Any:
        call = _Call(self)
        last = len(self.phases) - 1
        number = size_from(call.read(self.buffer("phase", torch.int64)), last) if last else 0

        def in_one_phase() -> Any:
            fork = active(ControlState).forks[-1]
            answers = (i for i in range(last) if fork.answer(sympy.Eq(number, i), []))
            phase = self.phases[next(answers, last)]
            call.load(phase)
            try:
                result = entry()
            except Exception as error:
                rethrow()
                if not last or phase.places:
                    raise
                if signature not in self._first_errors:
                    self._failed.add(signature)
                    throw(Retrace())
                # As of a step that comes before its prompt. That fails only the calls that do so.
                if type(error) is self._first_errors[signature]:
                    raise RuntimeError(f"the state is not set yet ({describe(error)})") from error
                raise
            call.store()
            return result

        return forks.replayed(in_one_phase, active(Subject).model, arguments)


class _Call:
    def __init__(self, state: GrowingState) -> None:
        self._state, self._memory, self._subject = state, active(Memory), active(Subject)
        self._limit = self._subject.max_state_length
        # The buffer that each loaded value is the start of.
        self._sources: dict[Value, torch.Tensor] = {}

    def _stored(self, buffer: torch.Tensor) -> Stored:
        stored = self._memory.view_of(buffer).storage.stored
        assert stored is not None
        stored.is_state = True
        return stored

    def read(self, buffer: torch.Tensor) -> Array:
        self._stored(buffer)
        return Array.of(self._memory.builder, self._memory.value_of(buffer))

    def _write(self, buffer: torch.Tensor, value: Array) -> None:
        self._stored(buffer)
        self._memory.assign(self._memory.view_of(buffer).storage, value.value())

    def _write_int(self, role: Any, number: Size) -> None:
        value = Array.full(self._memory.builder, number, torch.int64)
        self._write(self._state.buffer(role, torch.int64), value)

    def _buffers(self, phase: Phase) -> list[torch.Tensor]:
        """Phases share those of one type, since only one phase holds at a time."""
        shapes, _ = phase.split([span.room for span in phase.spans])
        counts: collections.Counter[Any] = collections.Counter()
        buffers = []
        for (dtype, _), shape in zip(phase.types, shapes, strict=True):
            if math.prod(shape) * dtype.itemsize > _MOST_BYTES:
                reason = f"the state needs room for a tensor of {shape}"
                refuse(reason, "lower {max_state_length}", kind=Kind.STATE)
            counts[dtype, *shape] += 1
            buffers.append(self._state.buffer(counts[dtype, *shape], dtype, shape))
        return buffers

    def load(self, phase: Phase) -> None:
        memory = self._memory
        sizes = [self._size(number, span) for number, span in enumerate(phase.spans)]
        self._bounded = [x for x, span in zip(sizes, phase.spans, strict=True) if not span.grows]
        self._region, self._start = memory.builder.current, len(memory.builder.current.nodes)
        self._is_later = memory.sizes.newer_than_now()
        shapes, ints = phase.split(sizes)
        tensors = [
            self._tensor(buffer, shape, number in phase.shared)
            for number, (buffer, shape) in enumerate(zip(self._buffers(phase), shapes, strict=True))
        ]
        maker = Maker(map(memory.sizes.number, ints), tensors)
        contents: dict[Referrer, dict[Any, Any]] = collections.defaultdict(dict)
        for place in phase.places:
            contents[place.referrer][place.key] = maker.make(place.outline)
        for referrer, parts in contents.items():
            referrer.write(_with_parts(referrer.read(), parts))

    def _size(self, number: int, span: Span) -> Size:
        if span.is_fixed:
            return span.low
        size = size_from(self.read(self._state.buffer(("size", number), torch.int64)), span.high)
        if span.low:
            self._memory.note(size >= span.low)
        return size

    def _tensor(self, buffer: torch.Tensor, shape: list[Size], is_shared: bool) -> torch.Tensor:
        part = self.read(buffer)
        for axis, size in enumerate(shape):
            part = part.slice(axis, 0, size)
        value = part.value()
        self._sources[value] = buffer
        view = self._memory.fresh(value, Layout(dense_strides(value.shape), certain=False))
        view.storage.before_write = _refuse_shared if is_shared else None
        return self._memory.tensor(view)

    def store(self) -> None:
        memory, parts = self._memory, Parts(self._subject.snapshot.seen)
        memory.builder.origin = None
        places, others = self._take_places(parts)
        numbers = [(name, size) for name, x in parts.tensors for size in x.shape] + parts.ints
        sizes = [self._expression(name, number) for name, number in numbers]
        phase = self._learn(places, parts, sizes, others)
        self._write_int("phase", self._state.phases.index(phase))
        for number, span in enumerate(phase.spans):
            if not span.is_fixed:
                place = phase.span_numbers.index(number)
                self._check(numbers[place][0], sizes[place], span)
                self._write_int(("size", number), sizes[place])
        for (name, tensor), buffer in zip(parts.tensors, self._buffers(phase), strict=True):
            self._stored(buffer).label = name
            value = memory.value_of(tensor)
            if self._sources.get(value) is not buffer:
                self._write(buffer, _placed(self.read(buffer), Array.of(memory.builder, value)))
            self._note_origins(name, tensor, self._stored(buffer), others)

    def _note_origins(
        self, name: str, tensor: torch.Tensor, kept: Stored, others: dict[Storage, Stored | None]
    ) -> None:
        """The state gets a copy, which would miss new weights and a test of identity."""
        for origin in self._memory.origins(self._memory.view_of(tensor).storage):
            if (held := others.get(origin, origin.stored)) is None:
                continue
            is_replaced = origin not in others and held in others.values()
            if not is_replaced and (held.names or not is_a(tensor, Traced)):
                reason = f"the entry makes {name} share memory with {held.name}"
                refuse(reason, "assign a clone() of it", kind=Kind.STATE)
            self._memory.inventory.joined.append((kept, held))

    def _take_places(self, parts: Parts) -> tuple[list[Place], dict[Storage, Stored | None]]:
        """Puts the attributes back as they were. Also gives the memory that plain state takes."""
        memory, subject = self._memory, self._subject
        changes = [c for c in subject.snapshot.changes() if c.referrer.name.startswith("self")]
        reachable, places, others = subject.look().seen, [], {}
        for change in changes:
            referrer, left = change.referrer, {}
            for key, old, new in change.parts() if id(referrer.target) in reachable else ():
                name = referrer.part_name(key)
                pairs = tensor_pairs(name, old, new)
                if pairs and all(self._is_plain_state(a, b) for _, a, b in pairs):
                    left[key] = new
                    for _, a, b in pairs:
                        others[memory.view_of(b).storage] = memory.view_of(a).storage.stored
                    continue
                self._unname(name, old)
                referrer_id = type(referrer), id(referrer.target)
                places.append(Place(referrer_id, key, parts.outline(name, new), referrer))
            _check_ordered(change)
            referrer.write(_with_parts(change.old, left))
        return places, others

    def _is_plain_state(self, old: torch.Tensor, new: torch.Tensor) -> bool:
        types = (self._memory.view_of(tensor).type for tensor in (old, new))
        return 0 not in self._memory.view_of(old).shape and self._memory.same_type(*types)

    def _unname(self, name: str, old: Any) -> None:
        """The state dict has fixed shapes, so it cannot show what became of such a buffer."""
        if not is_a(old, torch.Tensor) or is_a(old, Traced):
            return
        stored, inventory = self._memory.view_of(old).storage.stored, self._memory.inventory
        if stored is None or name.removeprefix("self.") not in stored.names:
            return
        if stored.kind != "constant" and 0 not in stored.type.shape:
            reason = (
                f"the entry changes the shape or the type of {name}, which is in the state dict"
            )
            refuse(reason, "register it with persistent=False", kind=Kind.STATE)
        inventory.ignored_names += stored.names if stored.kind != "constant" else []
        stored.kind, stored.names = "constant", []

    def _expression(self, name: str, number: Any) -> Size:
        size = plain(self._memory.sizes.expression(number))
        if not self._memory.sizes.expressible(size):
            reason = f"the entry leaves an int from a tensor in {name}"
            refuse(reason, "keep it as a tensor", kind=Kind.STATE)
        return size

    def _learn(
        self,
        places: list[Place],
        parts: Parts,
        sizes: list[Size],
        others: dict[Storage, Stored | None],
    ) -> Phase:
        """Starts the trace again if no phase covered what it leaves."""
        state, oracle = self._state, self._memory.sizes
        phase = next((phase for phase in state.phases if phase.places == places), None)
        if is_new := phase is None:
            if len(state.phases) == MOST_PHASES:
                _refuse_endless(places, state.phases[-1])
            types = [(tensor.dtype, tensor.dim()) for _, tensor in parts.tensors]
            state.phases.append(Phase(places, types))
        phase = phase or state.phases[-1]
        numbers = []
        for size in sizes:
            low, high = (int(max(min(x, 2**62), -1)) for x in oracle.domain.ranges.bounds(size))
            numbers.append((size, low, high, oracle.is_late(size) and size not in self._bounded))
        shared = phase.shared | self._shared([tensor for _, tensor in parts.tensors], others)
        if phase.admit(numbers, self._limit) or is_new or shared != phase.shared:
            phase.shared = shared
            state.version += 1
            throw(Retrace())
        return phase

    def _shared(self, tensors: list[torch.Tensor], others: dict[Storage, Any]) -> set[int]:
        views = [self._memory.view_of(tensor) for tensor in tensors]
        origins = [self._memory.origins(view.storage) for view in views]
        counts = collections.Counter([*others, *(each for row in origins for each in row)])
        return {
            number
            for number, (view, row) in enumerate(zip(views, origins, strict=True))
            if view.is_expanded
            or any(counts[x] > 1 or x.stored or x.is_input or x.before_write for x in row)
        }

    def _check(self, name: str, size: Size, span: Span) -> None:
        """Before the model's own nodes if it can be, since a GPU cannot undo their writes."""
        builder = self._memory.builder
        with builder.inside(checks := Region()):
            builder.require(size >= 0, f"{name} would be below 0, which the state cannot hold")
            builder.require(
                size <= span.high,
                f"the state is full, as {name} would pass {span.high}; reset the state, or build "
                "with a larger max_state_length",
            )
        is_early = builder.current is self._region and not self._is_later(size)
        place = self._start if is_early else len(builder.current.nodes)
        builder.current.nodes[place:place] = checks.nodes


def _placed(whole: Array, part: Array, axis: int = 0) -> Array:
    """`whole` with `part` at the start of every axis."""
    others = [i for i in range(axis, part.rank) if part.shape[i] != whole.shape[i]]
    if not others:
        return part
    axis = others[0]
    if others[1:]:
        part = _placed(whole.slice(axis, 0, part.shape[axis]), part, axis + 1)
    return whole.update(axis, 0, part)


def _with_parts(content: Any, parts: dict[Any, Any]) -> Any:
    whole = (content if isinstance(content, dict) else dict(enumerate(content))) | parts
    bound = {key: item for key, item in whole.items() if item is not UNBOUND}
    return bound if isinstance(content, dict) else list(bound.values())


def _check_ordered(change: Change) -> None:
    """Only a dict's values are kept, so its old keys must stay in front and in their order."""
    if isinstance(change.old, dict):
        kept = [key for key in change.old if key in change.new]
        is_table = type(change.referrer) is Items
        if is_table and kept != list(change.new)[: len(kept)]:
            refuse(f"the entry reorders {change.referrer.name}", "use a list", kind=Kind.STATE)


def _refuse_shared() -> NoReturn:
    refuse(
        "this line writes to a tensor from an earlier call, whose memory another may share",
        "keep a clone() of it",
        kind=Kind.STATE,
    )


def _refuse_endless(places: list[Place], last: Phase) -> NoReturn:
    place = next((each for each in places if each not in last.places), (places or last.places)[0])
    name = place.referrer.part_name(place.key)
    refuse(
        f"{name} takes over {MOST_PHASES} forms from call to call",
        "join a list's tensors with torch.cat as they come, and keep floats in tensors",
        kind=Kind.STATE,
    )
