"""Runs one entry once, for a whole domain of sizes."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import sympy
import torch

from ..adapters.autograd_functions import traced_functions
from ..adapters.python_api import PythonApi
from ..adapters.reseeding import Reseeding
from ..adapters.source import questions
from ..adapters.source.caught_errors import CaughtErrors
from ..adapters.source.libraries import HookedLibraries, branching_functions
from ..adapters.source.long_whiles import LongWhiles
from ..adapters.source.symbolic_numbers import Comparisons, as_python_numbers
from ..adapters.standard_modules import traceable_modules
from ..adapters.unsupported_calls import refusing_unsupported_calls
from ..base.context import activated, lasting
from ..base.errors import Kind, Refusal, interrupts
from ..base.structure import Tree, described, is_plain_value, path_name, rebuilt
from ..control.loops.lists import has_runs
from ..control.state import ControlState
from ..control.values import forks
from ..control.values.marks import ENTRY
from ..heap.snapshots import Change, Snapshot
from ..ir.analysis import Numbering, without_constant_checks
from ..ir.nodes import Region, Type, Value
from ..ir.origins import ModuleStack
from ..lowering.scalars import as_array
from ..model.cases import Case
from ..model.entries import ScalarSpec, TensorSpec
from ..model.subject import Subject
from ..model.weights import Stored
from ..sizes.oracle import SizeOracle
from ..sizes.symbols import float_symbol, plain_type
from ..tracer.assumptions import Assumptions
from ..tracer.data_dependent_shapes import ValueSizes
from ..tracer.dispatch import Tracer
from ..tracer.memory import Memory
from ..tracer.state_writes import joined_writes, kinds_of_writes
from ..tracer.tally import FIRST_SKIM, Skimmed, Tally
from ..tracer.tensors import Storage, View
from .growing_state import GrowingState
from .settings import Option, Settings
from .side_effects import check_arrays, take_state

_SCALAR_TYPES: dict[type, torch.dtype] = {bool: torch.bool, int: torch.int64, float: torch.float64}
_KEYS = torch._C.DispatchKey
_AUTOGRAD = torch._C.DispatchKeySet(_KEYS.ADInplaceOrView)
for _key in (_KEYS.AutogradFunctionality, _KEYS.AutogradOther, _KEYS.AutogradNestedTensor):
    _AUTOGRAD = _AUTOGRAD.add(_key)


@dataclass
class Findings:
    """What a trace saw that could explain its failure."""

    caught: CaughtErrors
    comparisons: Comparisons

    @staticmethod
    def for_trace(settings: Settings) -> "Findings":
        decides = Option.DECIDES_COMPARISONS in settings.options
        return Findings(CaughtErrors(settings.stand_in_errors), Comparisons(decides))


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
    # What was known of the state that grows.
    state_version: int = 0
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
def _tracing(
    subject: Subject, memory: Memory, trace: Trace, findings: Findings, tally: Tally
) -> Iterator[None]:
    """Puts the parts of a trace together, and runs the user's code under them."""
    settings, case, gradients = trace.settings, trace.case, trace.settings.is_differentiated
    modules, libraries = ModuleStack(subject.module_names), HookedLibraries(settings.hooked_files)
    first_symbols = dict(zip(case.names, case.sizes.values(), strict=False))
    plan = settings.value_sizes if Option.SIZES_FROM_VALUES in settings.options else None
    value_sizes = ValueSizes(memory, plan, first_symbols)
    tracer = Tracer(memory, modules, tally, value_sizes, subject.unsupported, bool(settings.joined))
    control = ControlState(
        subject.libraries,
        [(subject.snapshot, None)],
        settings.plans,
        Option.UNROLLS_FIXED in settings.options,
        settings.joined,
        settings.marks,
    )
    memory.sizes.fork = forks.decide
    with (
        lasting(Reseeding).watching(),
        settings.applied(),
        tally.counting(),
        interrupts(),
        activated(
            *(subject, memory.sizes, memory.builder, memory, modules, tally, tracer, control),
            *(trace.assumptions, libraries, findings.caught, value_sizes),
            LongWhiles(settings.marks.long_loops),
        ),
        libraries,
        branching_functions(settings.marks.levels),
        as_python_numbers(findings.comparisons),
        traced_functions(memory.builder) if gradients else nullcontext(),
        torch.set_grad_enabled(gradients),
        # Without autograd's keys, composite operators reach the tracer whole.
        torch._C._ExcludeDispatchKeyGuard(_AUTOGRAD),
        traceable_modules(),
        refusing_unsupported_calls(),
        modules.following(),
        PythonApi(tracer),
        tracer,
    ):
        yield


def trace(
    subject: Subject,
    case: Case,
    settings: Settings,
    prepare: Callable[[Memory], None] = lambda memory: None,
    findings: Findings | None = None,
) -> Trace:
    skims_from, findings = FIRST_SKIM, findings or Findings.for_trace(settings)
    while True:
        before = settings.copy()
        try:
            return _run(subject, case, settings, prepare, findings, skims_from)
        except Skimmed as skimmed:
            # Skims that give up early then cost a fraction of the trace.
            skims_from = 4 * skimmed.count
        settings.plans, settings.value_sizes = before.plans, before.value_sizes
        subject.forget_cached_tensors()


def _new_memory(subject: Subject, case: Case, settings: Settings) -> Memory:
    memory = Memory(SizeOracle(case.domain, case.names), subject.inventory)
    memory.builder.is_differentiated = settings.is_differentiated
    memory.knows_size_tensors = Option.KNOWS_SIZE_TENSORS in settings.options
    memory.builder.trains = subject.trains
    memory.builder.next_key = functools.partial(_next_key, memory, subject.seed)
    return memory


def _next_key(memory: Memory, seed: torch.Tensor) -> Value:
    lasting(Reseeding).look()
    return memory.advanced(seed)


def _run(
    subject: Subject,
    case: Case,
    settings: Settings,
    prepare: Callable[[Memory], None],
    findings: Findings,
    skims_from: int,
) -> Trace:
    target, snapshot, growing = subject.target(case), subject.snapshot, lasting(GrowingState)
    if subject.max_state_length:
        growing.try_in_eager(subject, case)
    memory = _new_memory(subject, case, settings)
    assumptions = Assumptions(contiguity=settings.contiguity)
    call = _Call(memory, Trace(case, settings, memory.builder.top, assumptions=assumptions))
    arguments = {
        name: rebuilt(spec, call.argument, (name,)) for name, spec in case.arguments.items()
    }
    trees = [[name, described(item, call.tree, (name,))] for name, item in arguments.items()]
    given, tally = Snapshot(arguments.items()), Tally(memory.builder, memory.sizes, skims_from)
    try:
        prepare(memory)
        with _tracing(subject, memory, call.trace, findings, tally):
            with subject.libraries.watching(questions, questions.on_handler):
                if subject.max_state_length:
                    call.trace.state_version = growing.version
                    result = growing.around(case.signature(), lambda: target(arguments), arguments)
                elif ENTRY in settings.marks.levels:
                    result = forks.replayed(lambda: target(arguments), subject.model, arguments)
                else:
                    result = target(arguments)
            memory.builder.origin = None
            results = described(result, call.output, ("result",))
            call.trace.structure = {
                "arguments": trees,
                **target.conventions(),
                "result": results,
            }
            replaced, call.trace.effects = take_state(memory, snapshot)
            _check_containers(given, snapshot)
            call.finish(replaced)
            check_arrays(memory, snapshot, call.trace.final)
    finally:
        memory.sizes.finished = True
        snapshot.restore()
    return call.trace


def _check_containers(arguments: Snapshot, model: Snapshot) -> None:
    for change in arguments.changes():
        if change.parts() and id(change.referrer.target) not in model.seen:
            raise Refusal(
                f"the entry changes the container {change.referrer.name}, which the caller owns",
                "change a copy and return that, or write into its tensors with copy_()",
                kind=Kind.STATE,
            )


class _Call:
    def __init__(self, memory: Memory, trace: Trace) -> None:
        self.memory, self.trace, self.case = memory, trace, trace.case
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
        value, sizes = self._parameter(Type(_SCALAR_TYPES[spec.type], ())), self.memory.sizes
        if spec.type is float:
            symbol = float_symbol(len(self.trace.inputs))
            self.memory.builder.scalars[symbol], sizes.names[symbol] = value, path_name(path)
            return sizes.number(symbol)
        assert spec.dim is not None
        size = self.case.size(spec.dim)
        if isinstance(size, int):
            port["equals"] = spec.type(size)
            return port["equals"]
        port["dim"] = self.trace.body.symbols.index(cast(sympy.Symbol, size))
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
        number = self.memory.sizes.operand(item)
        results.append(as_array(self.memory.builder, number, _SCALAR_TYPES[kind]).value())
        return {"scalar": len(results) - 1, "type": kind.__name__}

    def finish(self, replaced: dict[Stored, View]) -> None:
        trace = self.trace
        for stored, view in replaced.items():
            trace.final[stored] = self.memory.respelled(self.memory.read(view), stored.type)
        trace.writes = kinds_of_writes(self.memory, replaced)
        for number, storage in self._storages.items():
            self.memory.check_unclobbered(storage)
            if storage.value is not trace.body.parameters[number]:
                trace.written_inputs.append(number)
                trace.body.results.append(storage.value)
        trace.leaves = self.memory.leaves
        trace.assumptions.minds_strides |= self.memory.has_written_by_strides()
        trace.body.nodes[:0] = self.memory.prologue.nodes
        for stored, root in self.memory.roots.items():
            self.memory.check_unclobbered(root.storage)
            if root.storage.value is not trace.leaves[stored]:
                trace.final.setdefault(stored, root.storage.value)
        trace.final = {s: value for s, value in trace.final.items() if value is not trace.leaves[s]}
        for stored in trace.final:
            stored.is_state = True
