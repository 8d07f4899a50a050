"""Traces a model whose caches are full already, as after a warm-up call, as if they were empty.

An empty state is only guessed. It is proved that no order of calls from there changes what a call
computes. Eager calls must then lead from there to the model's real state, bit for bit, so that the
proof covers that state too.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import sympy
import torch

from ..base.errors import Kind, Refusal
from ..base.structure import MAX_NESTING, children, leaves, with_children
from ..base.tensor_kinds import is_dense
from ..heap.referrers import UNBOUND, Referrer
from ..heap.snapshots import Change, same_value
from ..model.subject import Subject
from ..model.tensor_files import tensor_bytes
from ..sizes.arithmetic import Condition
from ..sizes.domain import Point
from ..tracer.retained_values import Formulas
from ..tracer.tensors import Traced
from .eager import MOST_INPUT_BYTES, call_eagerly
from .lasting_state import check_lasting_state
from .trace import Trace

# A referrer's type and the id of its target, which are the same in every snapshot, and a key.
type _Place = tuple[type, int, Any]


class _Slot(NamedTuple):
    """A reference that calls replace, and what it was in the model as it was made."""

    referrer: Referrer
    key: Any
    warm: Any

    def read(self) -> Any:
        content = self.referrer.read()
        content = content if isinstance(content, dict) else dict(enumerate(content))
        return content.get(self.key, UNBOUND)

    def write(self, item: Any) -> None:
        content = self.referrer.read()
        content[self.key] = item
        self.referrer.write(content)


def traced_cold(
    subject: Subject, traces: Sequence[Trace], cover: Callable[[], list[Trace]], refusal: Refusal
) -> list[Trace]:
    """Raises the refusal that the `traces` of the warm model met, unless full caches caused it."""
    slots = _slots(traces)
    tensors = [tensor for slot in slots.values() for tensor in _real_tensors(slot.warm)]
    stored = [subject.inventory.find(tensor) for tensor in tensors if tensor.numel()]
    if subject.is_spoiled or not stored:
        raise refusal
    warm = subject.snapshot
    try:
        for each in stored:
            each.is_state = each.written_in_place
        for slot in slots.values():
            if (emptied := _emptied(slot.warm)) is not slot.warm:
                slot.write(emptied)
        subject.snapshot = subject.look()
        try:
            cold = cover()
            check_lasting_state(subject, cold)
        except Refusal:
            raise refusal from None
        if any(each.is_state for each in stored):
            raise refusal
        if saved := [each.name for each in stored if each.kind != "constant"]:
            raise Refusal(
                f"the cache {saved[0]} is in the state dict, so weights may give it any value",
                "register it as a buffer with persistent=False",
                refusal.position,
                kind=Kind.STATE,
            )
        if stale := _unreached(subject, cold, _slots(cold) | slots):
            raise Refusal(
                f"the cache {stale.referrer.part_name(stale.key)} was filled when the model was "
                "made, and no call within {dims} fills it alike",
                "have {model} leave it empty, as by making no warm-up call",
                refusal.position,
                kind=Kind.STATE,
            )
        return cold
    finally:
        subject.snapshot = warm
        warm.restore()


def _pieces(traces: Sequence[Trace]) -> list[Trace]:
    return [piece for trace in traces for piece in trace.pieces or [trace]]


def _place(change: Change, key: Any) -> _Place:
    return type(change.referrer), id(change.referrer.target), key


def _slots(traces: Sequence[Trace]) -> dict[_Place, _Slot]:
    return {
        _place(change, key): _Slot(change.referrer, key, old)
        for trace in _pieces(traces)
        for change in trace.effects
        for key, old, _ in change.parts()
    }


def _is_real(item: Any) -> bool:
    return isinstance(item, torch.Tensor) and not isinstance(item, Traced) and is_dense(item)


def _real_tensors(item: Any) -> list[torch.Tensor]:
    return list(filter(_is_real, leaves(item)))


def _emptied(item: Any) -> Any:
    """With no elements in its tensors, and 0 for its sizes."""
    if _is_real(item):
        return item.new_empty([0] * item.dim()) if item.dim() else item
    if parts := children(item):
        return with_children(item, {key: _emptied(part) for key, part in parts})
    return 0 if type(item) is int else item


def _pairs(a: Any, b: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """The corresponding leaves, or containers where those differ."""
    ours, theirs = (dict(children(item) or ()) for item in (a, b))
    if type(a) is not type(b) or not ours or list(ours) != list(theirs) or depth > MAX_NESTING:
        yield a, b
    else:
        for key in ours:
            yield from _pairs(ours[key], theirs[key], depth + 1)


def _is_alike(a: Any, b: Any) -> bool:
    if not (_is_real(a) and _is_real(b)):
        return same_value(a, b) or (type(a) is type(b) and children(a) == children(b) == [])
    is_same_type = (a.dtype, a.shape, a.stride()) == (b.dtype, b.shape, b.stride())
    return is_same_type and tensor_bytes(a) == tensor_bytes(b)


def _unreached(subject: Subject, cold: list[Trace], slots: dict[_Place, _Slot]) -> _Slot | None:
    """Calls the cold model at the sizes that the warm one has kept, and compares the two."""
    formulas = Formulas(subject.inventory)
    # Tensors of the first call that depend on its arguments. No later call can have used them.
    records: dict[int, torch.Tensor] = {}

    def differs(slot: _Slot) -> bool:
        pairs = _pairs(slot.read(), slot.warm)
        return not all(_is_alike(a, b) or (id(a) in records and _is_real(b)) for a, b in pairs)

    with subject.unchanged():
        is_first = True
        for trace in _pieces(cold):
            left = [(slots[_place(c, k)], new) for c in trace.effects for k, _, new in c.parts()]
            if trace.settings.is_differentiated or not any(differs(slot) for slot, _ in left):
                continue
            kept = [pair for slot, new in left for pair in _pairs(new, slot.warm)]
            point = _point(trace, [pair for pair in kept if not _is_record(pair[0], formulas)])
            if point is None:
                continue
            try:
                call_eagerly(subject, trace.case, point)
            except Exception:
                return next(slot for slot, _ in left)
            for slot, new in left if is_first else ():
                pairs = _pairs(new, slot.read())
                records |= {id(real): real for ours, real in pairs if _is_record(ours, formulas)}
            is_first = False
        # A second call may have changed what no first call does.
        others = {
            _place(change, key): _Slot(change.referrer, key, old)
            for change in subject.snapshot.changes()
            for key, old, _ in change.parts()
            if not any(subject.inventory.find(tensor).is_state for tensor in _real_tensors(old))
        }
        return next(filter(differs, (others | slots).values()), None)


def _is_record(item: Any, formulas: Formulas) -> bool:
    return isinstance(item, Traced) and formulas.of(item.traced_view, lambda size: size) is None


def _point(trace: Trace, kept: list[tuple[Any, Any]]) -> Point | None:
    """Sizes at which the first of each pair, which the trace leaves, has those of the second."""
    conditions: list[Condition] = []
    for new, warm in kept:
        if isinstance(new, Traced) and _is_real(warm):
            conditions += map(sympy.Eq, new.traced_view.shape, warm.shape)
        elif isinstance(new, torch.SymInt) and type(warm) is int:
            conditions.append(sympy.Eq(new.node._expr, warm))
        elif type(new) is int and new != warm:
            return None
    case = trace.case
    for condition in conditions:
        if case.domain.truth(condition) is False:
            return None
        if condition.free_symbols <= case.domain.limits.keys():
            case = case.narrowed(condition)
    point = case.point_near(1)
    return point if point is not None and case.input_bytes(point) <= MOST_INPUT_BYTES else None
