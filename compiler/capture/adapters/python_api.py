"""The parts of PyTorch's Python API that reach data or sizes without passing the dispatcher."""

import functools
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..base.callers import caller, is_called_by_model
from ..base.context import active
from ..base.errors import refuse, rethrow
from ..base.packages import is_users
from ..base.rule_tables import Rules
from ..base.source_lines import library_position, user_position
from ..base.structure import flat, map_nested
from ..base.tensor_kinds import check_call, is_wrapper
from ..control import higher_order_ops
from ..control.loops import joining
from ..control.loops.columns import rows_as_items
from ..control.loops.lists import has_runs
from ..control.loops.series import Series
from ..lowering.array import Array
from ..lowering.gradients import in_place_of, varies
from ..lowering.registry import aten
from ..model import legacy_constructors
from ..model.devices import names_cuda, redirected
from ..model.subject import Subject
from ..sizes.oracle import refuse_unknown_value
from ..sizes.symbols import SYMBOLIC, plain_type
from ..tracer import aliasing, indexing, special_ops
from ..tracer.assumptions import Assumptions
from ..tracer.dispatch import Tracer
from ..tracer.known_values import known_sizes, known_tensor
from ..tracer.layout import format_order, is_dense
from ..tracer.no_grad import call_without_gradient
from ..tracer.tally import Tally
from ..tracer.tensors import MayAlias, Traced
from . import squeezing, symbolic_arguments
from .numpy_arrays import SizedArray
from .source.long_whiles import LongWhiles

Tensor = torch.Tensor

# What `autograd.Function.apply` becomes inside `vmap`.
_USERS_FUNCTION = "custom_function_call"
# Each takes the tracer, the function and its arguments, and may return NotImplemented.
_RULES = Rules()
_rule = _RULES.of_functions


class PythonApi(TorchFunctionMode):
    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        rethrow()
        if any(map(is_wrapper, flat((args, kwargs)))):
            return self._through_wrapper(func, types, args, kwargs or {})
        return active(Tally).call(self._checked, func, args, kwargs or {})

    def _through_wrapper(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """NotImplemented hands the call to the subclass, and leaves this mode on for its code."""
        if any(kind is not Tensor for kind in types) and torch._C._is_torch_function_enabled():
            return NotImplemented
        active(Subject).names_cuda |= names_cuda(func, args, kwargs)
        func, args, kwargs = redirected(func, args, kwargs)
        return func(*args, **kwargs)

    def _checked(
        self, func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        tracer = self.tracer
        if tracer.sizes.late and not kwargs:
            result = squeezing.call(tracer.memory, func, args, lambda: self._call(func, args, {}))
            if result is not NotImplemented:
                return result
        if args and isinstance(args[0], Traced):
            tracer.memory.view_of(args[0])
        active(Subject).names_cuda |= names_cuda(func, args, kwargs)
        func, args, kwargs = redirected(func, args, kwargs)
        check_call(func, args, kwargs, tracer.memory.inventory.names)
        tracer.sizes.presumed.clear()
        return self._call(func, args, kwargs)

    def _call(self, func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if self.tracer.builder.is_differentiated and not torch.is_grad_enabled():
            run = functools.partial(self._run, func)
            return call_without_gradient(self.tracer.memory, func, run, args, kwargs)
        return self._run(func, args, kwargs)

    def _run(self, func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        result = NotImplemented
        if func in _RULES:
            result = _RULES[func](self.tracer, func, *args, **kwargs)
        elif func in joining.RULES:
            result = joining.RULES[func](*args, **kwargs)
        elif func in symbolic_arguments.RULES and _has_symbolic_part(args, kwargs):
            with self:
                result = symbolic_arguments.RULES[func](*args, **kwargs)
        elif isinstance(func, torch._ops.HigherOrderOperator) and func.name() != _USERS_FUNCTION:
            replacement = higher_order_ops.replacement(func)
            if replacement is None:
                refuse(f"the operator {func.name()} is not supported", "write it as a for loop")
            with self:
                return replacement(*args, **kwargs)
        return func(*args, **kwargs) if result is NotImplemented else result


def _has_symbolic_part(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    return any(isinstance(item, SYMBOLIC) for item in flat((args, kwargs)))


def _outside_mode[T](tracer: Tracer, op: Any, action: Callable[[], T]) -> T:
    """Runs the tracer's code as the dispatcher would: with the tracer's mode lifted."""
    with torch.utils._python_dispatch._pop_mode_temporarily():
        return tracer.guarded(op, action)


def _with_tensors(tracer: Tracer, index: Any) -> Any:
    """Makes a tensor of each list or array in an index whose length is symbolic."""
    if isinstance(index, SizedArray):
        return index.tensor
    if isinstance(index, list) and has_runs(index):
        return _tensor(tracer, torch.tensor, index, dtype=torch.int64)
    return tuple([_with_tensors(tracer, part) for part in index]) if type(index) is tuple else index


@_rule(Tensor.__getitem__)
def _get_item(tracer: Tracer, function: Any, tensor: Tensor, index: Any) -> Any:
    index = _with_tensors(tracer, index)
    if not indexing.is_ours(index):
        return NotImplemented
    return _outside_mode(
        tracer, aten.index.Tensor, lambda: indexing.get_item(tracer, tensor, index)
    )


@_rule(Tensor.__setitem__)
def _set_item(tracer: Tracer, function: Any, tensor: Tensor, index: Any, value: Any) -> Any:
    index = _with_tensors(tracer, index)
    if not indexing.is_ours(index):
        return NotImplemented
    op = aten.index_put_.default
    return _outside_mode(tracer, op, lambda: indexing.set_item(tracer, tensor, index, value))


@_rule(torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor)
def _tensor(tracer: Tracer, function: Any, *args: Any, **options: Any) -> Any:
    dtype = options.get("dtype")
    if function is Tensor.new_tensor:
        dtype, args = dtype or args[0].dtype, args[1:]
    if len(args) != 1:
        return NotImplemented
    if isinstance(args[0], SizedArray):
        args = (args[0].tensor,)
    if isinstance(args[0], Tensor):
        copies = function in (torch.tensor, Tensor.new_tensor) or bool(options.get("copy"))
        return args[0].to(dtype or args[0].dtype, copy=copies)
    if has_runs(args[0]) or isinstance(args[0], Series):
        with PythonApi(tracer):
            return joining.as_tensor(args[0], dtype)
    if not isinstance(args[0], list | tuple | torch.SymInt | torch.SymFloat | torch.SymBool):
        return NotImplemented
    op = aten.lift_fresh.default
    return _outside_mode(tracer, op, lambda: indexing.tensor_from(tracer, args[0], dtype))


@_rule(Tensor.fill_diagonal_)
def _fill_diagonal(
    tracer: Tracer, function: Any, tensor: Tensor, fill_value: Any, wrap: bool = False
) -> Any:
    if tensor.dim() != 2 or wrap:
        return NotImplemented
    return tensor.masked_fill_(torch.eye(*tensor.shape, dtype=torch.bool), fill_value)


@_rule(Tensor.new)
def _new(tracer: Tracer, function: Any, tensor: Tensor, *args: Any, **options: Any) -> Any:
    if args and isinstance(args[0], Tensor):
        return args[0].detach()
    if args and isinstance(args[0], list | tuple) and not isinstance(args[0], torch.Size):
        return _tensor(tracer, torch.tensor, args[0], dtype=tensor.dtype)
    return legacy_constructors.construct(tensor.dtype, *args)


@_rule(Tensor.contiguous)
def _contiguous(tracer: Tracer, function: Any, tensor: Tensor, memory_format: Any = None) -> Any:
    view = tracer.memory.view_of(tensor)
    op = aten.contiguous.default
    new = _outside_mode(tracer, op, lambda: aliasing.contiguous(tracer.memory, view, memory_format))
    return tensor if new is view else tracer.memory.tensor(new)


@_rule(Tensor.is_contiguous)
def _is_contiguous(
    tracer: Tracer, function: Any, tensor: Tensor, memory_format: Any = None
) -> bool:
    view = tracer.memory.view_of(tensor)
    try:
        order = format_order(memory_format or torch.contiguous_format, len(view.shape))
    except RuntimeError:
        return False
    if not is_called_by_model():
        # PyTorch asks only to choose between a view and a copy, which is worth no split of sizes.
        return is_dense(view.shape, view.layout.strides, order, tracer.builder.proves)
    active(Assumptions).minds_strides = True
    if view.layout.certain:
        return is_dense(view.shape, view.layout.strides, order, tracer.builder.holds)
    active(Assumptions).open_contiguity.append(user_position() or library_position(sys._getframe()))
    return active(Assumptions).contiguity


@_rule(Tensor.stride, Tensor.dim_order)
def _strides(tracer: Tracer, function: Any, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    if function is Tensor.dim_order or is_called_by_model():
        active(Assumptions).minds_strides = True
        if not tracer.memory.view_of(tensor).layout.certain:
            refuse(
                "this line reads strides that eager does not promise", "call .contiguous() first"
            )
    return NotImplemented


@_rule(
    torch.as_strided,
    torch.as_strided_copy,
    Tensor.as_strided,
    Tensor.as_strided_,
    torch.as_strided_scatter,
    Tensor.as_strided_scatter,
)
def _as_strided(tracer: Tracer, function: Any, *args: Any, **kwargs: Any) -> Any:
    active(Assumptions).minds_strides = True
    place = 4 if "scatter" in function.__name__ else 3
    if args and [*args[place:], kwargs.get("storage_offset")][0] is not None:
        active(Assumptions).note_offset(tracer.memory.view_of(args[0]).storage)
    return NotImplemented


@_rule(Tensor.tolist, Tensor.numpy, Tensor.__array__)
def _contents(tracer: Tracer, function: Any, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    known = known_tensor(tracer.memory, tracer.memory.value_of(tensor))
    if known is None:
        # Lengths take this way to `pack_padded_sequence`. Others do once no remedy gives a value.
        is_lengths = tensor.dim() == 1 and tensor.dtype == torch.int64
        if function is Tensor.numpy and (is_lengths or tracer.memory.knows_size_tensors):
            return SizedArray(tensor)
        is_listed = function is Tensor.tolist and tensor.dtype != torch.bool
        sizes = known_sizes(tracer.memory, tracer.memory.value_of(tensor)) if is_listed else None
        if sizes is not None:
            return map_nested(tracer.sizes.number, sizes.tolist())
        if not is_listed or tensor.dim() != 1:
            refuse_unknown_value()
        is_float = tensor.is_floating_point()
        numbers = tensor.to(torch.float64 if is_float else torch.int64, copy=True)
        return rows_as_items(tracer.memory, numbers, 0.0 if is_float else 0)
    with torch._C._DisableTorchDispatch():
        contents = function(known.detach().clone(), *args, **kwargs)
    if function is not Tensor.tolist:
        # In eager a write to the array would change the tensor.
        contents.flags.writeable = False
    return contents


@_rule(Tensor.item)
def _item(tracer: Tracer, function: Any, tensor: Tensor) -> Any:
    """The user's own code can take a symbolic bool. A library may need a plain one."""
    frame = caller(sys._getframe())
    is_users_own = frame is not None and is_users(frame.f_globals)
    number = _number_in(tensor)
    return bool(number) if tensor.dtype == torch.bool and not is_users_own else number


@_rule(Tensor.__bool__, Tensor.is_nonzero, torch.is_nonzero)
def _truth(tracer: Tracer, function: Any, input: Tensor) -> bool:
    return bool(truth_of(input))


def truth_of(tensor: Tensor) -> Any:
    """`bool(tensor)`, which is symbolic if only the running program knows it."""
    with torch._C.DisableTorchFunction():
        return _number_in(tensor if tensor.dtype == torch.bool else tensor != 0)


def _number_in(tensor: Tensor) -> Any:
    number = tensor.item()
    if not isinstance(number, SYMBOLIC):
        active(LongWhiles).note_answer()
    return number


@_rule(torch.allclose, Tensor.allclose)
def _all_close(tracer: Tracer, function: Any, *args: Any, **kwargs: Any) -> Any:
    return _item(tracer, function, torch.isclose(*args, **kwargs).all())


@_rule(torch.equal, Tensor.equal)
def _equal(tracer: Tracer, function: Any, input: Tensor, other: Tensor) -> Any:
    return input.shape == other.shape and _item(tracer, function, (input == other).all())


@_rule(Tensor.__repr__, Tensor.__format__)
def _text(tracer: Tracer, function: Any, tensor: Tensor, *args: Any, **kwargs: Any) -> str:
    return repr(tracer.memory.tensor(tracer.memory.view_of(tensor)))


@_rule(Tensor.data_ptr, Tensor.untyped_storage, Tensor.storage, Tensor.__dlpack__, Tensor.set_)
def _address(tracer: Tracer, function: Any, *args: Any, **kwargs: Any) -> None:
    refuse(f"{function.__name__} exposes a tensor's memory to Python", "use tensor operations")


@_rule(Tensor._base.__get__, Tensor._version.__get__)  # type: ignore[union-attr, attr-defined]
def _bookkeeping(tracer: Tracer, function: Any, tensor: Tensor) -> Any:
    if is_called_by_model():
        refuse("this line reads autograd's records of a tensor", "use tensor operations")
    return NotImplemented


@_rule(Tensor.nbytes.__get__)  # type: ignore[attr-defined]
def _bytes(tracer: Tracer, function: Any, tensor: Tensor) -> Any:
    return tensor.numel() * tensor.element_size()


@_rule(Tensor.storage_offset)
def _offset(tracer: Tracer, function: Any, tensor: Tensor) -> Any:
    if isinstance(tensor, Traced) and (
        tensor.traced_view.steps or tensor.traced_view.storage.stored
    ):
        refuse("the storage offset of a view is not known", "use slicing or unfold")
    active(Assumptions).note_offset(tracer.memory.view_of(tensor).storage)
    return NotImplemented


@_rule(Tensor.__deepcopy__)
def _deep_copy(tracer: Tracer, function: Any, tensor: Tensor, memo: dict[int, Any]) -> Any:
    return memo.setdefault(id(tensor), tensor.clone())


@_rule(Tensor.data.__get__)  # type: ignore[attr-defined]
def _data(tracer: Tracer, function: Any, tensor: Tensor) -> Tensor:
    if not tracer.builder.is_differentiated:
        return tensor.detach()
    memory = tracer.memory
    alias = aliasing.detached_alias(memory, memory.view_of(tensor))
    return _outside_mode(tracer, aten.detach.default, lambda: memory.tensor(alias))


@_rule(Tensor.requires_grad.__get__)  # type: ignore[attr-defined]
def _requires_grad(tracer: Tracer, function: Any, tensor: Tensor) -> Any:
    number = active(Assumptions).number_of(tensor)
    if number is not None and not tracer.builder.trains and is_called_by_model():
        active(Assumptions).needs_no_gradient.add(number)
    if not tracer.builder.is_differentiated or not isinstance(tensor, Traced):
        return NotImplemented
    return varies(tracer.builder, tracer.memory.value_of(tensor))


@_rule(Tensor.register_hook, Tensor.register_post_accumulate_grad_hook)
def _hook(tracer: Tracer, function: Any, *args: Any) -> Any:
    if tracer.builder.is_differentiated:
        refuse("a program cannot run a gradient's hook", "write it as a torch.autograd.Function")
    return NotImplemented


@_rule(Tensor.data.__set__)  # type: ignore[attr-defined]
def _set_data(tracer: Tracer, function: Any, tensor: Tensor, data: Tensor) -> None:
    memory = tracer.memory
    old, new = memory.view_of(tensor), memory.view_of(data)
    if tracer.builder.is_differentiated and new is not old:
        before, after = (Array.of(tracer.builder, memory.read(view)) for view in (old, new))
        if varies(tracer.builder, before.value()) and not memory.same_type(old.type, new.type):
            refuse("this line changes the type of a tensor that has a gradient", "make a new one")
        given, new = new, memory.fresh(in_place_of(after, before).value(), new.layout)
        may_alias = MayAlias("this line makes two tensors share their memory", user_position())
        memory.relate(given.storage, new.storage, may_alias)
    if isinstance(tensor, Traced) or not memory.same_type(old.type, new.type):
        _outside_mode(tracer, aten.set_.default, lambda: tracer.rebind(tensor, new))
    elif new is not old:
        memory.replace_stored(old, new)


@_rule(torch._is_all_true, Tensor._is_all_true)
def _validate(tracer: Tracer, function: Any, tensor: Tensor) -> bool:
    """PyTorch asks this only in order to raise an error, as `torch.distributions` does."""
    assert_true(tensor.all(), "a value is outside the range that PyTorch accepts")
    return True


def _keeps_sizes_symbolic(op: Any) -> Callable[..., Any]:
    """The operator's schema has plain ints where its lowering takes any size."""

    def rule(tracer: Tracer, function: Any, *args: Any, **kwargs: Any) -> Any:
        if not _has_symbolic_part(args, kwargs) or "input" in kwargs:
            return NotImplemented
        if kwargs.pop("return_indices", False) or "out" in kwargs:
            return NotImplemented
        return _outside_mode(tracer, op, lambda: tracer.lower(op, args, kwargs))

    return rule


for _name in (f"{kind}_pool{n}d" for kind in ("avg", "max") for n in "123"):
    _RULES[getattr(torch.nn.functional, _name)] = _keeps_sizes_symbolic(
        getattr(aten, _name).default
    )
    if _name.startswith("max"):
        _RULES[getattr(torch, _name)] = _RULES[getattr(torch.nn.functional, _name)]
_RULES[torch.linspace] = _keeps_sizes_symbolic(aten.linspace.default)


@_rule(torch.nn.functional.interpolate)
def _interpolate(
    tracer: Tracer,
    function: Any,
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    """With factors that depend on sizes, as for the position embeddings of DINO."""
    if size is not None or antialias or not _has_symbolic_part([scale_factor], {}):
        return NotImplemented
    rank = input.dim() - 2
    factors = scale_factor if isinstance(scale_factor, list | tuple) else [scale_factor] * rank
    if len(factors) != rank:
        return NotImplemented
    sizes = [math.trunc(n * factor) for n, factor in zip(input.shape[2:], factors, strict=True)]
    if recompute_scale_factor or mode == "area" or all(plain_type(f) is int for f in factors):
        return function(input, sizes, None, mode, align_corners)
    if rank != 2 or mode not in ("bilinear", "bicubic"):
        return NotImplemented
    op = getattr(aten, f"upsample_{mode}2d").default
    sizes = [tracer.sizes.number(tracer.sizes.expression(n)) for n in sizes]
    arguments = (input, sizes, bool(align_corners), *map(torch.sym_float, factors))
    return _outside_mode(tracer, op, lambda: tracer.lower(op, arguments, {}))


def assert_true(condition: Tensor, message: str) -> None:
    """Makes the program's call fail unless the tensor's only element is true."""
    tracer, op = active(Tracer), aten._assert_async.msg
    _outside_mode(tracer, op, lambda: special_ops.check(tracer, op, condition, message))
