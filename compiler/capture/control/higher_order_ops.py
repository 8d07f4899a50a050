"""`torch.cond`, `while_loop`, `scan` and `map`, as regions of the IR."""

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..base.context import active
from ..base.errors import Kind, refuse
from ..base.source_lines import user_position
from ..ir.nodes import Region, Type, Value
from ..lowering.computed import ComputingBuilder
from ..model.subject import Subject
from ..sizes.oracle import SizeOracle
from ..tracer.layout import Layout, dense_strides
from ..tracer.memory import Memory
from ..tracer.tensors import MayAlias, Storage, next_serial
from .loops.driver import collected
from .loops.lists import Spliced, has_runs
from .loops.series import Series
from .random_state import CarriedCounter
from .state import ControlState

Tensor = torch.Tensor


def replacement(function: Any) -> Callable[..., Any] | None:
    if isinstance(function, torch._ops.HigherOrderOperator):
        return _OPERATORS.get(function.name())
    if isinstance(function, FunctionType) and function.__name__ in _FUNCTIONS:
        is_torchs = (
            function.__module__.startswith("torch._higher_order_ops")
            or function.__module__ == "torch"
        )
        return _FUNCTIONS[function.__name__] if is_torchs else None
    return None


def _flag(tensor: Tensor) -> Value:
    return active(Memory).value_of(tensor.to(torch.bool).reshape(()))


def _traced_region(
    what: str,
    function: Callable[..., Any],
    region: Region,
    run: Callable[[], Any],
    counter: CarriedCounter,
) -> tuple[Any, list[Storage]]:
    """Fills the region. Returns the results' structure, and the memory that they may share."""
    memory, snapshot = (
        active(Memory),
        active(ControlState).libraries.snapshot([("", function), ("", run)]),
    )
    start, length = next_serial(), len(memory.journal)
    with memory.inside(region):
        results, structure = pytree.tree_flatten(counter.through(run))
        views = [memory.view_of(torch.as_tensor(result)) for result in results]
        region.results = [memory.read(view) for view in views]
    is_changed = any(storage.serial < start for storage, _ in memory.journal[length:])
    if is_changed or snapshot.lasting_change() or any(c.parts() for c in snapshot.changes()):
        refuse(
            f"a function of {what} changes something outside it",
            "return new tensors instead",
            kind=Kind.STATE,
        )
    return structure, [view.storage for view in views]


def _conformed(region: Region, types: Sequence[Type], problem: str) -> None:
    memory = active(Memory)
    pairs = list(zip(region.results, types, strict=False))
    if len(region.results) != len(types) or not all(memory.same_type(v.type, t) for v, t in pairs):
        refuse(problem, "give them the same types and shapes")
    with memory.inside(region):
        region.results = [memory.respelled(value, wanted) for value, wanted in pairs]


def _results(values: Sequence[Value], sources: Sequence[Sequence[Storage]]) -> list[Tensor]:
    memory = active(Memory)
    may_alias = MayAlias("this line may return a tensor that it was given", user_position())
    views = [memory.fresh(v, Layout(dense_strides(v.shape), certain=False)) for v in values]
    for view, storages in zip(views, sources, strict=True):
        for storage in storages:
            memory.choose(view.storage, storage, may_alias)
    return [memory.tensor(view) for view in views]


def _cond(pred: Any, true_fn: Any, false_fn: Any, operands: Sequence[Any] = ()) -> Any:
    if not isinstance(pred, Tensor):
        return (true_fn if pred else false_fn)(*operands)
    active(Subject).needs_dynamo |= active(ComputingBuilder).trains
    flag, sides = _flag(pred), [Region(), Region()]
    counter = CarriedCounter(is_loop=False)
    first, ours = _traced_region("cond", true_fn, sides[0], lambda: true_fn(*operands), counter)
    second, theirs = _traced_region(
        "cond", false_fn, sides[1], lambda: false_fn(*operands), counter
    )
    types = [value.type for value in sides[0].results]
    _conformed(sides[1], types if first == second else [], "the two sides of cond differ")
    node = active(ComputingBuilder).emit_node("if", [flag], types, regions=sides)
    return first.unflatten(_results(counter.carry(node), list(zip(ours, theirs, strict=True))))


def _while_loop(cond_fn: Any, body_fn: Any, carried_inputs: Any, extra: Sequence[Any] = ()) -> Any:
    given, structure = pytree.tree_flatten(tuple(carried_inputs))
    active(Subject).needs_dynamo |= (
        active(ComputingBuilder).trains or structure.num_nodes > len(given) + 1
    )
    views = [active(Memory).view_of(torch.as_tensor(item)) for item in given]
    initial = [active(Memory).read(view) for view in views]
    flag = _flag(torch.as_tensor(cond_fn(*carried_inputs, *extra)))
    body = Region([Value(value.type) for value in initial])
    arguments = structure.unflatten([active(Memory).new_tensor(p) for p in body.parameters])

    def iteration() -> Any:
        results = body_fn(*arguments, *extra)
        return torch.as_tensor(cond_fn(*results, *extra)).to(torch.bool).reshape(()), results

    counter = CarriedCounter(is_loop=True)
    _, storages = _traced_region("while_loop", body_fn, body, iteration, counter)
    types = [value.type for value in initial]
    _conformed(body, [flag.type, *types], "the inputs and results of while_loop's body differ")
    node = active(ComputingBuilder).emit_node("while", [flag, *initial], types, regions=[body])
    sources = [(view.storage, last) for view, last in zip(views, storages[1:], strict=True)]
    return structure.unflatten(_results(counter.carry(node), sources))


class _Seen:
    """Loops carry nothing of our own objects."""

    structure: Any


def _scan(
    combine_fn: Any, init: Any, xs: Any, *, dim: int = 0, reverse: bool = False, length: Any = None
) -> Any:
    inputs, structure = pytree.tree_flatten(xs)
    tensors = [item for item in inputs if isinstance(item, Tensor)]
    count = tensors[0].shape[dim] if tensors else length
    dim = dim % tensors[0].dim() if tensors else 0
    carry, seen = [init], _Seen()

    def step(iteration: Any) -> list[Any]:
        position = count - 1 - iteration if reverse else iteration
        rows = [x.select(dim, position) if isinstance(x, Tensor) else x for x in inputs]
        carry[0], outputs = combine_fn(carry[0], structure.unflatten(rows))
        leaves, seen.structure = pytree.tree_flatten(outputs)
        return [tuple(leaves)]

    def stacked(column: Any) -> Any:
        if (Spliced(column) if has_runs(column) else column)[0] is None:
            return None
        result = torch.stack(column).flip(0) if reverse else torch.stack(column)
        return result.movedim(0, dim) if dim < result.dim() else result

    if not count > 0:
        refuse("scan has no steps", "start the range of its length at 1 in {dims}")
    sizes = active(SizeOracle)
    rows = collected(Series(sizes.expression(count), sizes.number), step)
    active(Subject).needs_dynamo |= not (
        seen.structure.is_leaf() and isinstance(init, Tensor | None)
    )
    columns = Spliced(rows).transposed() if has_runs(rows) else list(zip(*rows, strict=True))
    return carry[0], seen.structure.unflatten([stacked(column) for column in columns])


def _map(f: Any, xs: Any, *args: Any) -> Any:
    return _scan(lambda carry, x: (carry, f(x, *args)), None, xs)[1]


def _scan_operator(combine: Any, init: Any, xs: Any, extra: Sequence[Any] = ()) -> Any:
    def step(carry: Any, rows: Any) -> Any:
        results = combine(*carry, *rows, *extra)
        return list(results[: len(init)]), list(results[len(init) :])

    carry, outputs = _scan(step, list(init), list(xs))
    return (*carry, *outputs)


def _with_autocast(
    device: str, dtype: Any, enabled: bool, cache: Any, body: Any, *args: Any
) -> Any:
    with torch.autocast(device, dtype, enabled, cache):
        return body(*args)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cond": _cond,
    "while_loop": _while_loop,
    "scan": _scan,
    "map": _map,
}
# As an exported program calls them.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "cond": _cond,
    "while_loop": _while_loop,
    "scan": _scan_operator,
    "map_impl": lambda f, xs, extra: _map(lambda rows: list(f(*rows, *extra)), list(xs)),
    "wrap_with_set_grad_enabled": lambda enabled, body, *args: body(*args),
    "wrap_with_autocast": _with_autocast,
}
