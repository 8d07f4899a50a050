"""`torch.autograd.Function`s: their `backward` is traced too, and becomes the gradient's rule."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction, FunctionCtx, _SingleLevelFunction
from torch.utils.checkpoint import CheckpointFunction

from ..base.context import active, is_tracing
from ..base.errors import refuse
from ..base.patching import Patch
from ..base.source_lines import user_position
from ..ir.builder import Builder
from ..ir.nodes import Region, Value
from ..ir.origins import ModuleStack
from ..lowering.computed import ComputingBuilder
from ..lowering.gradients import OP, varies
from ..tracer.memory import Memory
from ..tracer.tensors import next_serial


class _Context(FunctionCtx):
    to_save: Any = ()
    dirty_tensors: Any = ()
    non_differentiable: Any = ()

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad

    @property
    def saved_tensors(self) -> Any:
        return self.to_save

    saved_variables = saved_tensors


def function_patches() -> list[Patch]:
    """Must precede the model's import, where `spike = Spike.apply` takes the method for good."""

    def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_tracing() or not active(ComputingBuilder).is_differentiated:
            return vars(torch._C._FunctionBase)["apply"](function, *args, **kwargs)
        if function is CheckpointFunction:
            return args[0](*args[2:])
        return _apply(active(Memory), function, args, kwargs)

    return [(torch.autograd.Function, "apply", classmethod(apply))]


@contextmanager
def traced_functions(builder: Builder) -> Iterator[None]:
    """Refuses an `apply` that was not intercepted, since its `backward` would be ignored."""

    def start(context: Any) -> None:
        if builder.is_differentiated:
            name = context._forward_cls.__name__
            refuse(f"{name}.apply cannot be traced under this name", f"call {name}.apply itself")

    BackwardCFunction.__init__ = start  # type: ignore[assignment, method-assign]
    try:
        yield
    finally:
        del BackwardCFunction.__init__


def _apply(memory: Memory, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    has_setup = function.setup_context is not _SingleLevelFunction.setup_context
    if kwargs:
        bound = inspect.signature(function.forward).bind(*[None][has_setup:], *args, **kwargs)
        args = bound.args[not has_setup :]
    sources = {i: memory.value_of(x) for i, x in enumerate(args) if torch.is_tensor(x)}
    sources = {
        i: x for i, x in sources.items() if torch.is_grad_enabled() and varies(memory.builder, x)
    }
    context = _Context(tuple(i in sources for i in range(len(args))))
    with torch.no_grad():
        result = function.forward(*[context][has_setup:], *args)
        if has_setup:
            function.setup_context(context, tuple(args), result)
    if context.dirty_tensors and sources:
        refuse(f"{function.__name__} changes an input in place", "return a new tensor")
    outputs = list(result) if isinstance(result, tuple) else [result]
    places = [
        i
        for i, y in enumerate(outputs)
        if torch.is_tensor(y) and memory.view_of(y).type.dtype.is_floating_point
    ]
    if not places or not torch.is_grad_enabled():
        return result
    memory.builder.origin = origin = active(ModuleStack).origin(user_position())
    values = {i: memory.value_of(outputs[i]) for i in places}
    fixed = [i for i in places if any(outputs[i] is y for y in context.non_differentiable)]
    flowing = {i: value for i, value in values.items() if i not in fixed and sources}
    new = {i: memory.builder.emit(OP, [v], v.type) for i, v in values.items() if i not in flowing}
    if flowing:
        rule = Region([Value(value.type) for value in flowing.values()])
        given = dict(zip(flowing, rule.parameters, strict=True))
        reached = _trace_backward(memory, function, context, outputs, given, sources, rule)
        memory.builder.origin = origin
        types, regions = [value.type for value in flowing.values()], [rule] if reached else []
        node = memory.builder.emit_node(OP, [*flowing.values(), *reached], types, regions=regions)
        new |= zip(flowing, node.results, strict=True)
    for i, value in new.items():
        outputs[i] = memory.new_tensor(value)
    return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def _trace_backward(
    memory: Memory,
    function: Any,
    context: _Context,
    outputs: list[Any],
    given: dict[int, Value],
    sources: dict[int, Value],
    rule: Region,
) -> list[Value]:
    """Fills in the rule, and returns the sources for which it has a result."""
    reached = []
    start, writes = next_serial(), len(memory.journal)
    memory.builder.is_differentiated = False
    try:
        with memory.inside(rule), torch.no_grad():
            gradients = [torch.zeros_like(y) if torch.is_tensor(y) else None for y in outputs]
            for i, parameter in given.items():
                gradients[i] = memory.new_tensor(parameter)
            is_vjp = function.backward is _SingleLevelFunction.backward
            found = (function.vjp if is_vjp else function.backward)(context, *gradients)
            found = found if isinstance(found, tuple) else (found,)
            if len(found) < len(context.needs_input_grad):
                raise RuntimeError(f"{function.__name__}.backward returned too few gradients")
            for i, source in sources.items():
                if found[i] is not None:
                    shape = [memory.sizes.number(size) for size in source.shape]
                    gradient = found[i].sum_to_size(shape).to(source.dtype)
                    rule.results.append(memory.respelled(memory.value_of(gradient), source.type))
                    reached.append(source)
    finally:
        memory.builder.is_differentiated = True
    written = [storage for storage, _ in memory.journal[writes:]]
    memory.rewind(writes)
    if any(storage.serial < start for storage in written):
        reason = f"{function.__name__}.backward changes a tensor that it did not make"
        refuse(reason, "compute the gradients without side effects")
    return reached
