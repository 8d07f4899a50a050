"""Runs one entry once, for a whole domain of sizes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from ..adapters.autograd_functions import traced_functions
from ..adapters.python_api import PythonApi
from ..adapters.source import questions
from ..adapters.source.symbolic_numbers import as_python_numbers
from ..adapters.standard_modules import traceable_modules
from ..adapters.unsupported_calls import refusing_unsupported_calls
from ..base import running
from ..base.errors import Kind, Position, Refusal, interrupts
from ..base.structure import Tree, described, is_plain_value, path_name, rebuilt
from ..control.joinable import Line
from ..control.loops.lists import has_runs
from ..control.loops.plans import Plans
from ..heap.snapshots import Change, Snapshot
from ..ir.analysis import Numbering, without_constant_checks
from ..ir.nodes import Region, Type, Value
from ..lowering.scalars import as_array
from ..model.cases import Case
from ..model.entries import ScalarSpec, TensorSpec
from ..model.subject import Subject
from ..model.weights import Stored
from ..sizes.arithmetic import Size
from ..sizes.oracle import SizeOracle
from ..sizes.symbols import float_symbol, plain_type
from ..tracer.assumptions import Assumptions
from ..tracer.data_dependent_shapes import ValueSizes
from ..tracer.dispatch import Tracer
from ..tracer.state_writes import joined_writes, kinds_of_writes
from ..tracer.tally import FIRST_SKIM, Skimmed
from ..tracer.tensors import Storage, View
from .side_effects import check_arrays, take_state

_SCALAR_TYPES: dict[type, torch.dtype] = {bool: torch.bool, int: torch.int64, float: torch.float64}
_KEYS = torch._C.DispatchKey
_AUTOGRAD = torch._C.DispatchKeySet(_KEYS.ADInplaceOrView)
for _key in (_KEYS.AutogradFunctionality, _KEYS.AutogradOther, _KEYS.AutogradNestedTensor):
    _AUTOGRAD = _AUTOGRAD.add(_key)


@dataclass
class Settings:
    """`says_compiling` is what `torch.compiler.is_compiling()` answers.

    It starts false, so that the model takes eager's path if it can. Libraries read it to skip
    their tests of tensors' values.
    """

    plans: Plans = field(default_factory=Plans)
    says_compiling: bool = False
    # The user's own line that needed a tensor's value while it was false.
    skipped_test: Position | None = None
    # Whether to split the sizes at each comparison, for code that takes only plain bools.
    decides_comparisons: bool = False
    is_differentiated: bool = False
    # For the modules choices, size_tensors and value_sizes.
    joined: frozenset[Line] = frozenset()
    knows_size_tensors: bool = False
    value_sizes: dict[int, Size | None] = field(default_factory=dict)
    # For checks/strides.py: the inputs that may have any strides, and whether a tensor with such
    # strides is said to be contiguous.
    strided: frozenset[int] = frozenset()
    contiguity: bool = True

    def copy(self) -> "Settings":
        return replace(self, plans=self.plans.copy(), value_sizes=dict(self.value_sizes))

    def applied(self) -> AbstractContextManager[Any]:
        if self.says_compiling:
            return torch.compiler._compile_session_context()
        return nullcontext()


@dataclass
class Trace:
    """`body` reads stored tensors through `leaves`, and leaves them at their `final` values."""

    case: Case
    settings: Settings
    body: Region
    inputs: list[dict[str, Any]] = field(default_factory=list)
    written_inputs: list[int] = field(default_factory=list)
    structure: dict[str, Any] = field(default_factory=dict)
    leaves: dict[Stored, Value] = field(default_factory=dict)
    final: dict[Stored, Value] = field(default_factory=dict)
    writes: dict[str, str] = field(default_factory=dict)
    assumptions: Assumptions = field(default_factory=Assumptions)
    # What it changes in Python's state, besides tensors that are the program's state.
    effects: list[Change] = field(default_factory=list)
    # The traces of parts of its sizes that came out the same, if it was made of such.
    pieces: list["Trace"] = field(default_factory=list)
    # For a program that trains: what its entry's name ends in, and more keys for `structure`.
    suffix: str = ""
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def entry_name(self) -> str:
        return self.case.name + (".saving" if self.settings.is_differentiated else self.suffix)

    def noted_structure(self) -> dict[str, Any]:
        writes = joined_writes(piece.writes for piece in self.pieces or [self])
        return self.structure | self.notes | ({"writes": writes} if writes else {})

    def meaning(self, numbering: Numbering) -> Any:
        """Equal for traces that compute the same."""
        for stored, value in self.leaves.items():
            numbering.values[value] = numbering.number(stored.identity)
        states = sorted(self.final, key=lambda stored: stored.serial)
        graph = numbering.region(
            self.body, [*self.body.results, *map(self.final.__getitem__, states)]
        )
        return graph, states, self.inputs, self.written_inputs, self.structure

    def agrees_with(self, later: "Trace", numbering: Numbering) -> bool:
        """A later call that finds a tensor cached need not repeat the checks that made it."""
        pair = (replace(each, body=without_constant_checks(each.body)) for each in (self, later))
        ours, theirs = (each.meaning(numbering) for each in pair)
        return bool(ours == theirs)


@contextmanager
def _tracing(tracer: Tracer, settings: Settings) -> Iterator[None]:
    gradients = settings.is_differentiated
    with (
        tracer.tally.counting(),
        interrupts(),
        running.entry(tracer),
        as_python_numbers(settings.decides_comparisons),
        traced_functions(tracer) if gradients else nullcontext(),
        torch.set_grad_enabled(gradients),
        # Without autograd's keys, composite operators reach the tracer whole.
        torch._C._ExcludeDispatchKeyGuard(_AUTOGRAD),
        traceable_modules(),
        refusing_unsupported_calls(),
        tracer.modules.following(),
        PythonApi(tracer),
        tracer,
    ):
        yield


def trace(
    subject: Subject,
    case: Case,
    settings: Settings,
    prepare: Callable[[Tracer], None] = lambda tracer: None,
) -> Trace:
    skims_from = FIRST_SKIM
    while True:
        before = settings.copy()
        try:
            return _run(subject, case, settings, prepare, skims_from)
        except Skimmed as skimmed:
            # Skims that give up early then cost a fraction of the trace.
            skims_from = 4 * skimmed.count
        settings.plans, settings.value_sizes = before.plans, before.value_sizes
        subject.forget_cached_tensors()


def _run(
    subject: Subject,
    case: Case,
    settings: Settings,
    prepare: Callable[[Tracer], None],
    skims_from: int,
) -> Trace:
    target, snapshot = subject.target(case), subject.snapshot
    sizes = SizeOracle(case.domain, case.names)
    tracer = Tracer(sizes, subject, settings.plans, skims_from)
    tracer.builder.is_differentiated = settings.is_differentiated
    tracer.joined, tracer.contiguity = settings.joined, settings.contiguity
    tracer.memory.knows_size_tensors = settings.knows_size_tensors
    first_symbols = dict(zip(case.names, case.sizes.values(), strict=False))
    tracer.value_sizes = ValueSizes(settings.value_sizes, first_symbols)
    call = _Call(
        tracer, Trace(case, settings, tracer.builder.current, assumptions=tracer.assumptions)
    )
    arguments = {
        name: rebuilt(spec, call.argument, (name,)) for name, spec in case.arguments.items()
    }
    trees = [[name, described(item, call.tree, (name,))] for name, item in arguments.items()]
    given = Snapshot(arguments.items())
    try:
        prepare(tracer)
        with settings.applied(), _tracing(tracer, settings):
            with subject.libraries.watching(questions):
                result = target(arguments)
            tracer.builder.origin = None
            results = described(result, call.output, ("result",))
            call.trace.structure = {
                "arguments": trees,
                **target.conventions(),
                "result": results,
            }
            replaced, call.trace.effects = take_state(tracer.memory, snapshot)
            _check_containers(given, snapshot)
            call.finish(replaced)
    finally:
        sizes.finished = True
        snapshot.restore()
    return call.trace


def _check_containers(arguments: Snapshot, model: Snapshot) -> None:
    for change in arguments.changes():
        if change.parts() and id(change.holder.target) not in model.seen:
            raise Refusal(
                f"the entry changes the container {change.holder.name}, which the caller owns",
                "change a copy and return that, or write into its tensors with copy_()",
                kind=Kind.STATE,
            )


class _Call:
    def __init__(self, tracer: Tracer, trace: Trace) -> None:
        self.tracer, self.memory, self.trace, self.case = tracer, tracer.memory, trace, trace.case
        trace.body.symbols = list(trace.case.domain.limits)
        self._trees: dict[tuple[Any, ...], Tree] = {}
        self._storages: dict[int, Storage] = {}

    def argument(self, path: tuple[Any, ...], spec: Any) -> Any:
        if not isinstance(spec, TensorSpec | ScalarSpec):
            return spec
        number, port = len(self.trace.inputs), {"name": path_name(path)}
        self.trace.inputs.append(port)
        if isinstance(spec, ScalarSpec):
            self._trees[path] = {"scalar": number, "type": spec.type.__name__}
            return self._scalar(path, spec, port)
        self._trees[path] = {"tensor": number}
        view = self.memory.fresh(
            self._parameter(Type(spec.dtype, [*map(self.case.size, spec.shape)]))
        )
        view.storage.is_input = True
        view.layout = replace(view.layout, certain=number not in self.trace.settings.strided)
        self._storages[number] = view.storage
        self.trace.assumptions.inputs[number] = tensor = self.memory.tensor(view)
        return tensor

    def _parameter(self, of: Type) -> Value:
        self.trace.body.parameters.append(Value(of))
        return self.trace.body.parameters[-1]

    def _scalar(self, path: tuple[Any, ...], spec: ScalarSpec, port: dict[str, Any]) -> Any:
        value, sizes = self._parameter(Type(_SCALAR_TYPES[spec.type], ())), self.tracer.sizes
        if spec.type is float:
            symbol = float_symbol(len(self.trace.inputs))
            self.tracer.builder.scalars[symbol], sizes.names[symbol] = value, path_name(path)
            return sizes.number(symbol)
        size = self.case.size(spec.dim)
        if isinstance(size, int):
            port["equals"] = spec.type(size)
            return port["equals"]
        port["dim"] = self.trace.body.symbols.index(size)
        return sizes.number(size)

    def tree(self, path: tuple[Any, ...], item: Any) -> Tree:
        if path in self._trees:
            return self._trees[path]
        if not is_plain_value(item):
            raise Refusal(
                f"the argument {path_name(path)} is a {type(item).__name__}, which a program "
                "cannot be given",
                "pass tensors, finite numbers, strings, None, or containers of them",
                kind=Kind.DECLARATION,
            )
        return {"value": item}

    def output(self, path: tuple[Any, ...], item: Any) -> Tree:
        results = self.trace.body.results
        if item is None or isinstance(item, str):
            return {"value": item}
        if isinstance(item, torch.Tensor) and item.is_complex():
            raise Refusal(f"{path_name(path)} is complex", "return torch.view_as_real of it")
        if isinstance(item, torch.Tensor):
            results.append(self.memory.value_of(item))
            return {"tensor": len(results) - 1}
        item = item.item() if isinstance(item, np.generic) else item
        kind = plain_type(item)
        if has_runs([item]):
            raise Refusal(
                f"{path_name(path[:-1])} is a list whose length has a range",
                "return torch.stack of it",
            )
        if kind not in _SCALAR_TYPES:
            reason = f"{path_name(path)} is a {type(item).__name__}, which a program cannot return"
            if path[-1] in ("past_key_values", "cache_params"):
                raise Refusal(reason, "add use_cache=False to the arguments in {entries}")
            raise Refusal(
                reason,
                "return tensors, numbers, None, or tuples, lists, dicts and dataclasses of them",
            )
        number = self.tracer.sizes.operand(item)
        results.append(as_array(self.tracer.builder, number, _SCALAR_TYPES[kind]).value())
        return {"scalar": len(results) - 1, "type": kind.__name__}

    def finish(self, replaced: dict[Stored, View]) -> None:
        trace = self.trace
        for stored, view in replaced.items():
            trace.final[stored] = self.memory.respelled(self.memory.read(view), stored.type)
        trace.writes = kinds_of_writes(self.memory, replaced)
        for number, storage in self._storages.items():
            self.memory.check_doubt(storage)
            if storage.value is not trace.body.parameters[number]:
                trace.written_inputs.append(number)
                trace.body.results.append(storage.value)
        trace.leaves = self.memory.leaves
        trace.assumptions.minds_strides |= self.memory.has_written_by_strides()
        trace.body.nodes[:0] = self.memory.prologue.nodes
        for stored, root in self.memory.roots.items():
            self.memory.check_doubt(root.storage)
            if root.storage.value is not trace.leaves[stored]:
                trace.final.setdefault(stored, root.storage.value)
        trace.final = {s: value for s, value in trace.final.items() if value is not trace.leaves[s]}
        for stored in trace.final:
            stored.is_state = True
        check_arrays(self.memory, self.tracer.snapshots[0][0], trace.final)
