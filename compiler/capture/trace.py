"""Runs one entry once, for a whole domain of sizes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy
import torch

from .cases import Case
from .dispatch import Tracer
from .entries import ScalarSpec, TensorSpec
from .errors import Position, Refusal, rethrow, take_thrown
from .ir import Region, Type, Value
from .lowering.scalars import as_array
from .python_api import PythonApi
from .signatures import Target
from .standard_modules import traceable_modules
from .structure import Tree, described, path_name, rebuilt
from .symbols import SizeOracle, float_symbol
from .tensors import Storage
from .weights import Inventory, Stored

_SCALAR_TYPES: dict[type, torch.dtype] = {bool: torch.bool, int: torch.int64, float: torch.float64}
_SYMBOLIC_TYPES: dict[type, type] = {torch.SymBool: bool, torch.SymInt: int, torch.SymFloat: float}
_KEYS = torch._C.DispatchKey
_AUTOGRAD = torch._C.DispatchKeySet(_KEYS.ADInplaceOrView)
for _key in (_KEYS.AutogradFunctionality, _KEYS.AutogradOther, _KEYS.AutogradNestedTensor):
    _AUTOGRAD = _AUTOGRAD.add(_key)


@dataclass
class Trace:
    """`body` reads stored tensors through `leaves`, and leaves them at their `final` values."""

    case: Case
    body: Region
    inputs: list[dict[str, Any]] = field(default_factory=list)
    written_inputs: list[int] = field(default_factory=list)
    structure: dict[str, Any] = field(default_factory=dict)
    leaves: dict[Stored, Value] = field(default_factory=dict)
    final: dict[Stored, Value] = field(default_factory=dict)


@contextmanager
def tracing(tracer: Tracer) -> Iterator[None]:
    """Without autograd's keys, composite operators reach the tracer whole."""
    take_thrown()
    try:
        with torch.no_grad(), torch._C._ExcludeDispatchKeyGuard(_AUTOGRAD):
            with traceable_modules(), PythonApi(tracer), tracer:
                yield
        rethrow()
    except BaseException:
        rethrow()
        raise
    finally:
        take_thrown()


def trace(
    target: Target, case: Case, inventory: Inventory, unsupported: dict[str, list[Position | None]]
) -> Trace:
    tracer = Tracer(SizeOracle(case.domain, case.names), inventory, unsupported)
    call = _Call(tracer, case)
    arguments = {name: rebuilt(spec, call.argument, (name,)) for name, spec in case.arguments.items()}
    trees = [[name, described(item, call.tree, (name,))] for name, item in arguments.items()]
    try:
        with tracing(tracer):
            result = target(arguments)
            call.trace.structure = {"arguments": trees, "result": call.outputs(result)}
            call.trace.structure |= target.calling_convention()
            call.finish()
    finally:
        tracer.sizes.finished = True
    return call.trace


class _Call:
    def __init__(self, tracer: Tracer, case: Case) -> None:
        self.tracer, self.memory, self.case = tracer, tracer.memory, case
        self.trace = Trace(case, tracer.builder.current)
        self.trace.body.symbols = list(case.domain.limits)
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
        view = self.memory.fresh(self._parameter(Type(spec.dtype, [*map(self.case.size, spec.shape)])))
        view.storage.is_input = True
        self._storages[number] = view.storage
        return self.memory.tensor(view)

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
        if not isinstance(item, int | float | str | None) or item in (np.inf, -np.inf) or item != item:
            raise Refusal(
                f"the argument {path_name(path)} is a {type(item).__name__}, which a program "
                "cannot be given",
                "pass tensors, finite numbers, strings, None, or containers of them",
            )
        return {"value": item}

    def outputs(self, result: Any) -> Tree:
        return described(result, self._output, ("result",))

    def _output(self, path: tuple[Any, ...], item: Any) -> Tree:
        results = self.trace.body.results
        if item is None or isinstance(item, str):
            return {"value": item}
        if isinstance(item, torch.Tensor):
            results.append(self.memory.value_of(item))
            return {"tensor": len(results) - 1}
        item = item.item() if isinstance(item, np.generic) else item
        kind = _SYMBOLIC_TYPES.get(type(item), type(item))
        if kind not in _SCALAR_TYPES:
            raise Refusal(
                f"{path_name(path)} is a {type(item).__name__}, which a program cannot return",
                "return tensors, numbers, None, or tuples, lists, dicts and dataclasses of them",
            )
        number = self.tracer.sizes.expression(item)
        if isinstance(number, sympy.Basic) and not number.free_symbols <= self.tracer.sizes.names.keys():
            self.tracer.sizes.needs_fixed(number)
        results.append(as_array(self.tracer.builder, number, _SCALAR_TYPES[kind]).value())
        return {"scalar": len(results) - 1, "type": kind.__name__}

    def finish(self) -> None:
        trace = self.trace
        for number, storage in self._storages.items():
            self.memory.check_doubt(storage)
            if storage.value is not trace.body.parameters[number]:
                trace.written_inputs.append(number)
                trace.body.results.append(storage.value)
        trace.leaves = self.memory.leaves
        for stored, root in self.memory.roots.items():
            self.memory.check_doubt(root.storage)
            if root.storage.value is not trace.leaves[stored]:
                trace.final[stored] = root.storage.value
