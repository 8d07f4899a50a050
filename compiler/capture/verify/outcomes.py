"""What a call gives and leaves behind, in one form for eager, the graph and a compiled program."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..base.structure import Tree, described, leaves, path_name, rebuilt
from ..model.entries import ScalarSpec, TensorSpec
from .calls import Call
from .execution_path import ExecutionPath
from .graph import SEED_NAME, Graph
from .interpreter import CheckFailed, Interpreter

GRADIENT = "the gradient of "
_SCALAR_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


class Refused(Exception):
    """The program takes the sizes, but one of its checks refuses the values."""


@dataclass
class Outcome:
    """`structure` is the result's tree. `tensors` has results, arguments, state and gradients."""

    structure: Tree
    tensors: dict[str, Tensor]
    # Only the interpreter tells it.
    path: ExecutionPath | None = None


def result_names(tree: Tree, path: tuple[Any, ...] = ("result",)) -> Iterator[str]:
    """In the order of the flat outputs."""
    if tree.keys() & {"tensor", "scalar"}:
        yield path_name(path)
    parts = [*enumerate(tree.get("tuple", []) + tree.get("list", []))]
    for key, part in parts + tree.get("dict", []) + tree.get("record", []):
        yield from result_names(part, (*path, key))


def _input_names(call: Call) -> list[str]:
    names: list[str] = []

    def note(path: tuple[Any, ...], spec: Any) -> None:
        names.extend([path_name(path)] * isinstance(spec, TensorSpec | ScalarSpec))

    rebuilt(call.overload.specs, note, ())
    return names


def flat_inputs(call: Call, arguments: dict[str, Any]) -> list[Tensor]:
    pairs = zip(leaves(call.overload.specs), leaves(arguments), strict=True)
    given = [item for spec, item in pairs if isinstance(spec, TensorSpec | ScalarSpec)]
    return [_as_tensor(item) for item in given]


def _as_tensor(item: Any) -> Tensor:
    if isinstance(item, Tensor):
        return item
    return torch.tensor(item, dtype=_SCALAR_TYPES[type(item)], device="cpu")


def _outcome(
    call: Call,
    structure: Tree,
    results: Sequence[Tensor],
    inputs: Sequence[Tensor],
    states: Mapping[str, Tensor],
    sources: Mapping[str, Tensor],
) -> Outcome:
    # Two paths may be spelled alike.
    names = [*result_names(structure)]
    names = [name if names.count(name) == 1 else f"{name} ({i})" for i, name in enumerate(names)]
    tensors = dict(zip(names, results, strict=True))
    tensors |= {f"the argument {n}": x for n, x in zip(_input_names(call), inputs, strict=True)}
    tensors |= {f"the buffer {name}": tensor for name, tensor in states.items()}
    if call.has_gradients:
        found = _gradients(results, list(sources.values()))
        tensors |= {GRADIENT + name: g for name, g in zip(sources, found, strict=True)}
    return Outcome(structure, {name: tensor.detach().cpu() for name, tensor in tensors.items()})


def _gradients(results: Sequence[Tensor], sources: list[Tensor]) -> Sequence[Tensor]:
    generator = torch.Generator().manual_seed(0)
    # Every floating type holds these exactly.
    seeds = [
        torch.randint(-64, 65, y.shape, generator=generator, device="cpu") / 32 for y in results
    ]
    pairs = [(y, seed.to(y)) for y, seed in zip(results, seeds, strict=True) if y.requires_grad]
    if not pairs or not sources:
        return [torch.zeros_like(source) for source in sources]
    outputs, given = zip(*pairs, strict=True)
    return torch.autograd.grad(outputs, sources, given, materialize_grads=True)


def _input_sources(call: Call, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
    """Makes the inputs that have gradients require them."""
    written = call.variant.described["written_inputs"] if call.variant else ()
    rows = enumerate(zip(_input_names(call), call.overload.ports, inputs, strict=True))
    return {
        f"the argument {name}": x.requires_grad_()
        for number, (name, spec, x) in rows
        if call.has_gradients and isinstance(spec, TensorSpec)
        if x.is_floating_point() and number not in written
    }


def python_outcome(
    call: Call,
    arguments: dict[str, Any],
    function: Callable[[dict[str, Any]], Any],
    states: Callable[[], Mapping[str, Tensor]],
    parameters: Mapping[str, Tensor],
) -> Outcome:
    """Of a Python callable: eager's method, or a loaded program's."""
    inputs, results = flat_inputs(call, arguments), []
    sources = _input_sources(call, inputs) | dict(parameters)

    def output(path: tuple[Any, ...], item: Any) -> Tree:
        item = item.item() if isinstance(item, np.generic) else item
        if not isinstance(item, Tensor) and type(item) not in _SCALAR_TYPES:
            return {"value": item if isinstance(item, str | None) else f"a {type(item).__name__}"}
        results.append(_as_tensor(item))
        if isinstance(item, Tensor):
            return {"tensor": len(results) - 1}
        return {"scalar": len(results) - 1, "type": type(item).__name__}

    with torch.set_grad_enabled(call.has_gradients):
        structure = described(function(arguments), output, ("result",))
        return _outcome(call, structure, results, inputs, states(), sources)


def named(graph: Graph, group: str, key: str = "names") -> dict[str, int]:
    """The numbers of the weights or the states that have names, and have this key."""
    rows = enumerate(graph.file[group])
    return {row["names"][0]: i for i, row in rows if row.get(key) and row["names"] != [SEED_NAME]}


class Interpreted:
    """Calls the graph as the runtime would."""

    def __init__(self, graph: Graph, interpreter: Interpreter) -> None:
        self.graph, self.interpreter = graph, interpreter

    def __call__(self, call: Call, arguments: dict[str, Any]) -> Outcome:
        assert call.variant is not None
        graph, interpreter, inputs = self.graph, self.interpreter, flat_inputs(call, arguments)
        tree = call.variant.described["structure"]["arguments"]
        variant, sizes = graph.choose(call.entry, inputs, tree)
        inputs = [x.to(interpreter.computed_as(x.dtype)) for x in inputs]
        sources = _input_sources(call, inputs)
        weights = interpreter.weights
        for name, number in (
            named(graph, "weights", "trainable").items() if call.has_gradients else ()
        ):
            wide = interpreter.computed_as(weights[number].dtype)
            sources[name] = weights[number] = weights[number].detach().to(wide).requires_grad_()
        # The model's construction may have left autocast on.
        with torch.set_grad_enabled(call.has_gradients), torch.autocast("cpu", enabled=False):
            try:
                results = interpreter.call(variant.described["function"], sizes, inputs)
            except CheckFailed as failure:
                raise Refused(str(failure)) from failure
            for number in reversed(variant.described["written_inputs"]):
                inputs[number] = results.pop()
            states = {name: interpreter.states[i] for name, i in named(graph, "states").items()}
            structure = variant.described["structure"]["result"]
            outcome = _outcome(call, structure, results, inputs, states, sources)
            return replace(outcome, path=interpreter.path)
