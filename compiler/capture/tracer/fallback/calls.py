"""Traces a call of an operator as an `external` node, whether or not the fallback is on."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch

from ...base.errors import Refusal, Unsupported, forget_thrown
from ...base.source_lines import library_position, user_position
from ...base.structure import flat, map_nested
from ...ir.libtorch_uses import Use
from ...ir.nodes import LateSize, Type
from ...lowering.registry import Op
from ...lowering.schemas import bind, is_written
from ..layout import Layout, dense_strides
from .call_text import CallText
from .probing import probed_types
from .quantization import other_scheme

if TYPE_CHECKING:
    from ..dispatch import Tracer

DEPENDS_ON_VALUES = "the size of its result depends on tensor values"
_MASK_REMEDY = "or keep the full size and mask it, as with torch.where"
_RANDOM = "it draws random numbers", "or draw them in the caller, and pass them as an argument"


def call_external(
    tracer: Tracer,
    op: Op,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    why: Unsupported | None = None,
) -> Any:
    """Returns the operator's results as traced tensors, and writes those that it changes."""
    why = why or other_scheme(op)
    schema, is_random = op._schema, torch.Tag.nondeterministic_seeded in op.tags
    name = tracer.sizes.operators[0].name().replace("::", ".")
    reason, remedy = (why.reason, why.remedy and f"or {why.remedy}") if why else ("", "")
    position = user_position() or library_position(sys._getframe())
    use = Use(name, position, *(_RANDOM if is_random else (reason, remedy)), is_random)
    if op.is_view or any("Tensor" not in str(result.type) for result in schema.returns):
        raise Unsupported("only an operator that returns new tensors can run in LibTorch")

    plain_args, plain_kwargs = tracer.operands((args, kwargs), [])
    known, nodes = len(tracer.sizes.late), tracer.builder.current.nodes
    start = len(nodes)
    types = _result_types(tracer, op, plain_args, plain_kwargs) if schema.returns else None
    results = [item for item in flat(types) if isinstance(item, Type)]
    late = _late_sizes(tracer, results, known)
    # What the description asserts of its new sizes can be checked only once they exist.
    promises = nodes[start:] if late else []
    del nodes[len(nodes) - len(promises) :]
    if late and not why:
        use = Use(name, use.position, DEPENDS_ON_VALUES, _MASK_REMEDY)

    given = bind(op, args, kwargs)
    pairs = zip(given, schema.arguments, strict=True)
    written = [x for x in flat([item for item, a in pairs if is_written(a)]) if x is not None]
    call = CallText(tracer.builder, op, bind(op, plain_args, plain_kwargs))
    all_types = results + [tracer.memory.view_of(tensor).type for tensor in written]
    node = tracer.builder.emit_node("external", call.operands, all_types, call.sizes, call.text)
    node.late, node.use = late, use
    nodes += promises
    tracer.unsupported.append(use)
    values = iter(node.results)

    def tensor(item: Any) -> Any:
        if not isinstance(item, Type):
            return item
        layout = Layout(dense_strides(item.shape), certain=len(item.shape) <= 1)
        return tracer.memory.tensor(tracer.memory.fresh(next(values), layout))

    returned = map_nested(tensor, types)
    for target, value in zip(written, values, strict=True):
        tracer.memory.write(tracer.memory.view_of(target), value)
    return _with_aliases(op, returned, given)


def _with_aliases(op: Op, returned: Any, given: Sequence[Any]) -> Any:
    """A result that the schema calls an alias of an argument is that argument."""
    schema = op._schema
    if not any(result.alias_info for result in schema.returns):
        return returned
    sets = [argument.alias_info and argument.alias_info.before_set for argument in schema.arguments]
    items = list(returned) if len(schema.returns) > 1 else [returned]
    for i, result in enumerate(schema.returns):
        items[i] = (
            given[sets.index(result.alias_info.before_set)] if result.alias_info else items[i]
        )
    return tuple(items) if len(items) > 1 else items[0]


def _result_types(tracer: Tracer, op: Op, args: Any, kwargs: Any) -> Any:
    sizes = tracer.sizes
    domain = sizes.domain_of(flat([getattr(x, "shape", x) for x in flat((args, kwargs))]))
    if op.namespace != "aten" and not op.has_kernel_for_dispatch_key(torch._C.DispatchKey.Meta):
        # A kernel that claims every device would read the memory of fake tensors.
        return probed_types(op, args, kwargs, domain, sizes.late_size)
    try:
        with sizes.making_late_sizes():
            return tracer.inference.fresh_types(op, args, kwargs)
    except Unsupported:
        raise
    except (Exception, Refusal) as error:
        # A description may be missing, or may not take symbolic sizes.
        forget_thrown(error)
        described = error
    try:
        return probed_types(op, args, kwargs, domain, sizes.late_size)
    except Unsupported:
        if op.namespace == "aten" and type(described) is RuntimeError:
            raise described from None
        raise


def _late_sizes(tracer: Tracer, results: Sequence[Type], known: int) -> tuple[LateSize, ...]:
    """Those of the new sizes that the results have."""
    sizes, new = tracer.sizes, tracer.sizes.late[known:]
    every = [size for result in results for size in result.shape if not isinstance(size, int)]
    used = [symbol for symbol in new if any(size.has(symbol) for size in every)]
    if not used:
        return ()
    if any(symbol not in every for symbol in used):
        raise Unsupported(f"{DEPENDS_ON_VALUES} in a way that cannot be read from it")
    tracer.memory.enter_loops()
    return tuple(map(sizes.late_range, used))
