"""ATen operators whose meaning is about memory, modes or Python, rather than arithmetic."""

from typing import Any

import sympy
import torch

from ..base.errors import Kind, refuse
from ..base.source_lines import user_position
from ..ir.nodes import Type
from ..lowering import has_lowering
from ..lowering.registry import Op, aten
from ..lowering.schemas import by_name
from ..sizes.arithmetic import product
from ..sizes.oracle import refuse_unknown_value
from . import aliasing
from .dispatch import SPECIAL_RULES, Tracer
from .known_values import computed_number, known_number
from .layout import equal
from .result_types import result_layout
from .running_statistics import update_statistics
from .tensors import MayAlias

Tensor = torch.Tensor

_rule = SPECIAL_RULES.of_operators


@_rule("empty.memory_format new_empty empty_like")
def _empty(tracer: Tracer, op: Op, *arguments: Any) -> Tensor:
    given = by_name(op, arguments)
    like = [tracer.memory.view_of(given["self"])] if "self" in given else []
    dtype = given["dtype"] or (like[0].type.dtype if like else torch.get_default_dtype())
    shape = list(map(tracer.sizes.expression, given["size"])) if "size" in given else like[0].shape
    if not all(tracer.builder.holds(size >= 0) for size in shape):
        raise RuntimeError(f"a tensor cannot have the negative sizes in {shape}")
    value = tracer.builder.emit("empty", [], Type(dtype, shape))
    layout = result_layout(tracer.builder, op, like, given, value.type)
    return tracer.memory.tensor(tracer.memory.fresh(value, layout))


@_rule("empty_strided new_empty_strided empty_permuted")
def _empty_with_strides(tracer: Tracer, op: Op, *arguments: Any) -> Tensor:
    tensor = _empty(tracer, op, *arguments)
    view = tracer.memory.view_of(tensor)
    view.layout = type(view.layout)(view.layout.strides, certain=False)
    return tensor


@_rule("lift_fresh lift_fresh_copy")
def _literal(tracer: Tracer, op: Op, tensor: Tensor) -> Tensor:
    """A tensor that the entry makes from Python data. Each call has its own."""
    with torch._C._DisableTorchDispatch():
        stored = tracer.memory.inventory.add(tensor.clone())
    view = tracer.memory.fresh(tracer.memory.leaf(stored))
    if not tensor.untyped_storage().resizable():
        tracer.memory.borrowed.append((tensor, stored, user_position()))
        view.storage.before_write = lambda: refuse(
            "this line writes to a tensor that shares its memory with a NumPy array",
            "call .clone() on it first, or keep state in a buffer (register_buffer)",
        )
    return tracer.memory.tensor(view)


@_rule("copy_")
def _copy(tracer: Tracer, op: Op, target: Tensor, source: Any, non_blocking: bool = False) -> Any:
    if not isinstance(source, Tensor):
        return _fill(tracer, op, target, source)
    spread = tracer.call(aten.expand.default, (source, target.shape), {})
    tracer.store(target, spread, [source])
    return target


@_rule("fill_.Scalar fill_.Tensor zero_")
def _fill(tracer: Tracer, op: Op, target: Tensor, value: Any = 0) -> Tensor:
    view = tracer.memory.view_of(target)
    if isinstance(value, Tensor):
        if value.dim():
            raise RuntimeError("fill_ only supports a value tensor of rank 0")
        return _copy(tracer, op, target, value)  # type: ignore[no-any-return]
    filled = tracer.call(aten.full.default, (target.shape, value), {"dtype": target.dtype})
    tracer.memory.write(view, tracer.memory.value_of(filled))
    return target


@_rule("resize_ resize_as_")
def _resize(tracer: Tracer, op: Op, tensor: Tensor, size: Any, memory_format: Any) -> Tensor:
    view = tracer.memory.view_of(tensor)
    shape = list(map(tracer.sizes.expression, size.shape if isinstance(size, Tensor) else size))
    if tuple(shape) == view.shape:
        return tensor
    is_plain = not view.steps and view.layout == tracer.memory.fresh(view.storage.value).layout
    if is_plain and equal(product(shape), product(view.shape), tracer.builder.proves):
        return tracer.rebind(tensor, aliasing.view(tracer.memory, view, shape))
    tracer.resize(tensor, Type(tensor.dtype, shape))
    return tensor


@_rule("to.dtype to.dtype_layout to.device to.other type_as")
def _to(tracer: Tracer, op: Op, *arguments: Any) -> Any:
    given = by_name(op, arguments)
    tensor, memory_format = given["self"], given.get("memory_format")
    dtype = given["other"].dtype if "other" in given else given["dtype"] or tensor.dtype
    if given.get("device") is not None and given["device"].type != "cpu":
        refuse(f"the device {given['device']} is not supported", "use the CPU or CUDA")
    if dtype != tensor.dtype or given.get("copy"):
        options = {"dtype": dtype, "memory_format": memory_format}
        return tracer.call(aten._to_copy.default, (tensor,), options)
    if memory_format in (None, torch.preserve_format):
        return tensor
    view = tracer.memory.view_of(tensor)
    if view.layout.certain and view.layout == tracer.memory.fresh(view.storage.value).layout:
        return tracer.call(aten.contiguous.default, (tensor,), {"memory_format": memory_format})
    # `to` keeps a tensor that merely suggests the format, so the answer is left open.
    unsure = type(view)(view.storage, view.steps, view.type, view.layout, view.parent)
    unsure.layout = type(view.layout)(view.layout.strides, certain=False)
    return tracer.memory.tensor(aliasing.contiguous(tracer.memory, unsure, memory_format))


@_rule("dropout dropout_ feature_dropout feature_dropout_ alpha_dropout alpha_dropout_")
@_rule("feature_alpha_dropout feature_alpha_dropout_")
def _dropout(tracer: Tracer, op: Op, tensor: Tensor, rate: float, train: bool) -> Any:
    return tensor if not train or rate == 0 else NotImplemented


@_rule("normal_")
def _normal(tracer: Tracer, op: Op, tensor: Tensor, mean: Any, std: Any, generator: Any) -> Any:
    drawn = tracer.call(
        aten.normal_functional.default, (tensor, mean, std), {"generator": generator}
    )
    tracer.store(tensor, drawn, [])
    return tensor


@_rule("batch_norm native_batch_norm instance_norm _native_batch_norm_legit")
def _norm(tracer: Tracer, op: Op, *arguments: Any) -> Any:
    given = by_name(op, arguments)
    if given.get("training", given.get("use_input_stats")) and given["running_mean"] is not None:
        if not tracer.builder.trains:
            refuse(
                f"{op._opname} is in training mode, where each call changes its running statistics",
                "call .eval() on the model",
                kind=Kind.DECLARATION,
            )
        update_statistics(tracer.memory, given, per_instance="use_input_stats" in given)
        arguments = tuple((given | {"running_mean": None, "running_var": None}).values())
    return tracer.lower(op, arguments, {}) if has_lowering(op) else NotImplemented


@_rule("einsum")
def _einsum(tracer: Tracer, op: Op, equation: str, operands: Any, path: Any) -> Any:
    """With one operand and nothing to sum, eager returns a view."""
    if len(operands) != 1 or not has_lowering(op):
        return NotImplemented
    result = tracer.lower(op, (equation, operands), {})
    may_alias = MayAlias("einsum of one tensor may return a view of it", user_position())
    given, made = (tracer.memory.view_of(x).storage for x in (operands[0], result))
    tracer.memory.relate(given, made, may_alias)
    return result


@_rule("_fft_c2c _fft_c2r")
def _complex_transform(tracer: Tracer, op: Op, *arguments: Any) -> Any:
    """Other lowerings never see complex tensors."""
    return tracer.lower(op, arguments, {})


@_rule("item _local_scalar_dense")
def _item(tracer: Tracer, op: Op, tensor: Tensor) -> Any:
    value = tracer.memory.value_of(tensor)
    is_one = sympy.Eq(product(value.shape), 1)
    if not (
        tracer.builder.proves(is_one) or tracer.sizes.expect(is_one, "a tensor is not one number")
    ):
        raise RuntimeError(f"a tensor of shape {list(value.shape)} is not one number")
    number = known_number(tracer.memory, value)
    if number is None:
        number = computed_number(tracer.memory, value)
    if not isinstance(number, sympy.Basic):
        return bool(number) if value.dtype == torch.bool else number
    return tracer.sizes.number(sympy.sympify(number))


@_rule("is_nonzero")
def _is_nonzero(tracer: Tracer, op: Op, tensor: Tensor) -> bool:
    return bool(_item(tracer, op, tensor))


@_rule("equal allclose")
def _compare(tracer: Tracer, op: Op, *arguments: Any) -> None:
    refuse_unknown_value()


@_rule("_assert_async _assert_async.msg")
def check(tracer: Tracer, op: Op, tensor: Tensor, message: str = "an assertion failed") -> None:
    truth = tracer.call(aten._to_copy.default, (tensor,), {"dtype": torch.bool})
    scalar = aliasing.reshape(tracer.memory, tracer.memory.view_of(truth), [])
    tracer.builder.emit_node("check", [tracer.memory.read(scalar)], [], text=message)


@_rule("_assert_scalar")
def _assert_scalar(tracer: Tracer, op: Op, condition: Any, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


@_rule("_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size record_stream")
def _hint(tracer: Tracer, op: Op, *arguments: Any) -> None:
    return None


@_rule("_has_compatible_shallow_copy_type")
def _is_compatible(tracer: Tracer, op: Op, *arguments: Any) -> bool:
    return True


@_rule("sym_size.int size.int")
def _size(tracer: Tracer, op: Op, tensor: Tensor, dim: int) -> Any:
    return tensor.shape[dim]


@_rule("sym_numel")
def _numel(tracer: Tracer, op: Op, tensor: Tensor) -> Any:
    return tensor.numel()


@_rule("is_same_size")
def _is_same_size(tracer: Tracer, op: Op, a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape


def _profiler_call(tracer: Tracer, op: Op, *arguments: Any) -> Any:
    return op(*arguments)


SPECIAL_RULES["profiler::_record_function_enter_new"] = _profiler_call
SPECIAL_RULES["profiler::_record_function_exit._RecordFunction"] = _profiler_call
