"""Finds the first line of eager whose result the graph never computes."""

import contextlib
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, override

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from ..base.errors import Kind, Refusal
from ..base.forking import Crashed, forked
from ..base.source_lines import Position, defined_at, library_position, user_position
from ..base.structure import flat
from ..base.variables import variables_of
from ..model.signatures import find_method
from .comparison import GRAPH_ERRORS, Comparison, Difference
from .interpreter import Interpreter, Values
from .ir_parser import Node
from .outcomes import GRADIENT, Interpreted, Refused

ROOT = "the model's own code"
_MOST_STEPS = 200_000


@dataclass(frozen=True)
class Place:
    module: str
    position: Position | None


def _fingerprint(tensor: Tensor) -> list[float]:
    """The first four are the same for a tensor's permutations and broadcasts."""
    x = tensor.detach().flatten().double().nan_to_num(0.5, 1e9, -1e9).clamp(-1e9, 1e9)
    if not len(x):
        return [0.0] * 5
    by_place = (x * torch.arange(len(x)).cos()).mean()
    return torch.stack([x.abs().mean(), x.mean(), x.min(), x.max(), by_place]).tolist()


class _Recording(Interpreter):
    """Notes a fingerprint of every value, and of its gradient."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fingerprints: list[list[float]] = []

    def compute(
        self, node: Node, sizes: list[int], operands: list[Tensor], values: Values, shape: list[int]
    ) -> Tensor:
        result = super().compute(node, sizes, operands, values, shape)
        for operand in filter(lambda x: x.is_leaf and x.requires_grad, operands):
            self.stored_value(operand)
        return self.stored_value(result)

    def stored_value(self, tensor: Tensor) -> Tensor:
        self.fingerprints.append(_fingerprint(tensor))
        if tensor.requires_grad:
            tensor.register_hook(self._note_gradient)
        return tensor

    def _note_gradient(self, gradient: Tensor | None) -> None:
        if gradient is not None:
            self.fingerprints.append(_fingerprint(gradient))


@dataclass(eq=False)
class _Step:
    """A tensor that an operator of eager's made or wrote."""

    number: int
    place: Place
    fingerprint: list[float]
    is_half: bool
    is_view: bool = False
    has_operands: bool = True
    sources: Sequence["_Step"] = ()


class _Steps(TorchDispatchMode):
    def __init__(self, module_names: Mapping[int, str]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._module_names = module_names
        self.steps: list[_Step] = []
        # By the tensor's id, and by its storage's. Holding the tensors keeps those ids apart.
        self._made: dict[int, _Step] = {}
        self._written: dict[int, _Step] = {}
        self._kept: list[Tensor] = []
        # In the order of the backward pass, each at the place that first used its tensor.
        self.gradients: list[_Step] = []
        self._first_uses: dict[int, tuple[Tensor, Place]] = {}

    @override
    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)  # type: ignore[no-untyped-call]
        for tensor, place in self._first_uses.values():
            # A view has only a part of its base's gradient, which the graph may never compute.
            is_view = id(tensor) in self._made and self._made[id(tensor)].is_view
            if tensor.requires_grad and not is_view:
                tensor.register_hook(functools.partial(self._note_gradient, place))
        self._first_uses.clear()

    def _note_gradient(self, place: Place, gradient: Tensor | None) -> None:
        if gradient is not None:
            self.gradients.append(_Step(0, place, _fingerprint(gradient), gradient.itemsize == 2))

    @classmethod
    @override
    def _should_skip_dynamo(cls) -> bool:
        return False

    @override
    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if len(self.steps) < _MOST_STEPS:
            sources = [step for x in _plain_tensors((args, kwargs)) for step in self._sources(x)]
            place = self._place(sys._getframe(1))
            for tensor in _plain_tensors((args, kwargs)):
                self._first_uses.setdefault(id(tensor), (tensor, place))
            for tensor in _plain_tensors(result):
                is_half = tensor.itemsize == 2 or any(source.is_half for source in sources)
                step = _Step(
                    len(self.steps),
                    place,
                    _fingerprint(tensor),
                    is_half,
                    func.is_view,
                    bool(_plain_tensors(args)),
                    sources,
                )
                self.steps.append(step)
                self._kept.append(tensor)
                self._made[id(tensor)] = step
                if not func.is_view:
                    self._written[tensor.untyped_storage()._cdata] = step
        return result

    def _sources(self, tensor: Tensor) -> list[_Step]:
        made, written = (
            self._made.get(id(tensor)),
            self._written.get(tensor.untyped_storage()._cdata),
        )
        if made and written and written.number > made.number:
            return [made, written]
        return [step] if (step := made or written) else []

    def _place(self, frame: FrameType) -> Place:
        position = user_position(frame) or library_position(frame)
        running: FrameType | None = frame
        while running is not None:
            name = self._module_names.get(id(variables_of(running).get("self")))
            if name is not None:
                return Place(name, position)
            running = running.f_back
        return Place("", position)


def _plain_tensors(items: Any) -> list[Tensor]:
    tensors = [item for item in flat(items) if isinstance(item, Tensor)]
    return [x for x in tensors if x.layout == torch.strided and not (x.is_nested or x.is_complex())]


def _first_stray(last: _Step, is_known: Callable[[_Step], bool]) -> _Step:
    """The earliest step that leads to `last` only by steps whose results the graph lacks."""
    found, pending = {last}, [last]
    while pending:
        strays = [s for s in pending.pop().sources if s not in found and not is_known(s)]
        found.update(strays)
        pending += strays
    # The graph may fold constants, and take views in another order.
    computed = [step for step in found if step.has_operands and not step.is_view]
    return min(computed or found, key=lambda step: step.number)


def _locate(comparison: Comparison, difference: Difference) -> Place | None:
    reference, graph = comparison.reference, comparison.graph
    interpreter = graph.interpreter(_Recording, comparison.start())
    steps = _Steps({id(module): name for name, module in reference.root.named_modules()})
    for attempt in difference.history[0 if graph.module.states else -1 :]:
        call = comparison.calls[attempt.number]
        with contextlib.suppress(Refused, *GRAPH_ERRORS):
            Interpreted(graph, interpreter)(call, comparison.arguments(attempt))
        outcome = reference.run(graph, call, comparison.arguments(attempt), steps)
    known = torch.tensor(interpreter.fingerprints, dtype=torch.float64).reshape(-1, 5)

    def is_known(count: int, step: _Step) -> bool:
        own = torch.tensor(step.fingerprint[:count], dtype=torch.float64)
        allowed = (2e-2 if step.is_half else 1e-5) * (own.abs() + own[0])
        return bool(((known[:, :count] - own).abs() <= allowed).all(1).any())

    if difference.name.startswith(GRADIENT):
        strays = [step for step in steps.gradients if not is_known(4, step)]
        wanted = _fingerprint(outcome.tensors[difference.name])
        strays += [step for step in reversed(steps.gradients) if step.fingerprint == wanted]
        return strays[0].place if strays else None
    if not steps.steps:
        return None
    wrong = outcome.tensors.get(difference.name)
    wanted = [] if wrong is None else _fingerprint(wrong)
    makers = [step for step in steps.steps if step.fingerprint == wanted]
    last = ([step for step in makers if not step.is_view] or makers or steps.steps)[-1]
    # If the values are right, the fault is in their order.
    count = 5 if is_known(4, last) else 4
    return _first_stray(last, lambda step: is_known(count, step)).place


def first_difference(comparison: Comparison, difference: Difference) -> Place | None:
    try:
        return forked(lambda: _locate(comparison, difference))
    except (Crashed, Refusal):
        # Some operators fail under a dispatch mode. The difference stands without its place.
        return None


def mismatch(comparison: Comparison, difference: Difference, place: Place | None) -> Refusal:
    history = difference.history
    call, earlier = comparison.calls[history[-1].number], len(history) - 1
    reason = f"{call} differs from eager: {difference.words}"
    position = place.position if place else None
    method = find_method(comparison.reference.model, call.overload.entry.name)
    refusal = Refusal(reason, "", position or defined_at(method), Kind.MISMATCH)
    if place is not None:
        line = f", at {position}" if position else ""
        refusal.details.append(f"The first difference is in {place.module or ROOT}{line}.")
    if call.variation is not None:
        refusal.details.append("Its values were chosen to run another side of a branch or a loop.")
    if earlier:
        refusal.details.append(f"It is call {earlier + 1} since the model was made.")
    return refusal
