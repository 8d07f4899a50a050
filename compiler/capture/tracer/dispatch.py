"""The tracer proper: turns each ATen call of the model into IR."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, override

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .. import lowering
from ..base.errors import Kind, Refusal, Unsupported, refuse, rethrow, throw
from ..base.introspection import is_a
from ..base.rule_tables import Rules
from ..base.source_lines import user_position
from ..base.structure import flat, map_nested
from ..base.tensor_kinds import check_call, is_wrapper
from ..ir.libtorch_uses import Use
from ..ir.nodes import Type, Value
from ..ir.origins import ModuleStack
from ..lowering import decomposition_for
from ..lowering.gradients import varies
from ..lowering.registry import Op, aten
from ..lowering.schemas import bind, written_arguments
from ..sizes.arithmetic import Size, plain, without_remainders
from ..sizes.oracle import DataDependent
from ..sizes.quotients import without_choices
from ..sizes.symbols import SYMBOLIC
from . import autocast, mutation
from .aliasing import VIEW_RULES
from .complex_numbers import complex_rule
from .data_dependent_shapes import ValueSizes
from .fallback.calls import call_external
from .fallback.quantization import check_packed_operands
from .generators import without_generator
from .memory import Memory
from .result_types import TypeInference, result_layout
from .tally import Tally
from .tensors import Traced, View

type Arguments = Sequence[Any]
type Keywords = Mapping[str, Any]

# Operators that the tracer defines itself: `f(tracer, op, *schema_arguments)`. See special_ops.
SPECIAL_RULES = Rules()

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class _NoKernel(Exception):
    """A decomposition reached a primitive of PyTorch's, which only its Python has."""


def _is_complex(op: Op, args: Arguments, kwargs: Keywords) -> bool:
    for item in flat((args, kwargs)):
        dtype = item.dtype if isinstance(item, torch.Tensor) else item
        if is_a(item, complex) or (isinstance(dtype, torch.dtype) and dtype.is_complex):
            return True
    return op in (aten.complex.default, aten.polar.default)


class Tracer(TorchDispatchMode):
    """It adds each operator that only LibTorch could run to `unsupported`."""

    def __init__(
        self,
        memory: Memory,
        modules: ModuleStack,
        tally: Tally,
        value_sizes: ValueSizes,
        unsupported: list[Use],
        has_joined_branches: bool,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.memory, self.builder, self.sizes = memory, memory.builder, memory.sizes
        self.value_sizes, self.unsupported = value_sizes, unsupported
        self.inference = TypeInference(self.sizes)
        self._modules, self._tally, self._has_joined_branches = modules, tally, has_joined_branches
        self._running = self.sizes.operators
        self.sizes.require = self._require

    @classmethod
    @override
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(
        self, func: Op, types: Any, args: Arguments = (), kwargs: Keywords | None = None
    ) -> Any:
        if not self._running:
            check_call(func, args, kwargs or {}, self.memory.inventory.names)
        if types and any(map(is_wrapper, flat((args, kwargs)))):
            return self._through_wrapper(func, args, kwargs or {})
        return self.guarded(func, lambda: autocast.call(self, func, args, kwargs or {}))

    def _through_wrapper(self, op: Op, args: Arguments, kwargs: Keywords) -> Any:
        """NotImplemented hands the call to the subclass, which in eager sees no composite."""
        if not op._can_decompose():
            return NotImplemented
        with self:
            return op.decompose(*args, **kwargs)

    def guarded[T](self, op: Op, action: Callable[[], T]) -> T:
        """Runs a part of the tracer for the user's code, and words its failures for the user."""
        rethrow()
        if not self._running:
            self.builder.origin = self._modules.origin(user_position())
            self._tally.add(1)
        self._running.append(op)
        try:
            with torch._C.DisableTorchFunction():
                return action()
        except Unsupported as error:
            throw(Refusal(f"{self._running[0]._opname}: {error.reason}", error.remedy))
        except DataDependent:
            refuse(
                f"the size of the result of {self._running[0]._opname} depends on tensor values",
                "keep the full size and mask it, for example with torch.where",
                kind=Kind.DYNAMIC,
            )
        except Exception:
            self.sizes.settle_presumptions()
            raise
        finally:
            self._running.pop()
            if not self._running:
                self.sizes.presumed.clear()

    def call(self, op: Op, args: Arguments, kwargs: Keywords) -> Any:
        name = op.name()
        args, kwargs = self.value_sizes.arguments(op, args, kwargs)
        if name in SPECIAL_RULES:
            result = SPECIAL_RULES[name](self, op, *bind(op, args, kwargs))
            if result is not NotImplemented:
                return result
        check_packed_operands(op, args, self._modules.innermost())
        if name in VIEW_RULES:
            return self._alias(op, bind(op, args, kwargs))
        if torch.Tag.nondeterministic_seeded in op.tags:
            op, args, kwargs = without_generator(op, args, kwargs)
        if op._schema.is_mutable:
            return self._mutate(op, args, kwargs)
        if _is_complex(op, args, kwargs):
            return self.decompose(op, args, kwargs, complex_rule(op))
        may_alias = op.is_view or torch.Tag.maybe_aliasing_or_mutating in op.tags
        if lowering.has_lowering(op) and not (may_alias and op._can_decompose()):
            try:
                return self.lower(op, args, kwargs)
            except (Unsupported, DataDependent) as error:
                why = error if isinstance(error, Unsupported) else None
            if op.namespace == "prims":
                raise _NoKernel
            return call_external(self, op, args, kwargs, why)
        return self.decompose(op, args, kwargs, None if op.is_view else decomposition_for(op))

    def lower(self, op: Op, args: Arguments, kwargs: Keywords) -> Any:
        operands: list[View] = []
        plain_args, plain_kwargs = self.operands((args, kwargs), operands)
        types = None
        if not lowering.infers_types(op):
            types = self.inference.types(op, plain_args, plain_kwargs)
        writes = len(self.memory.journal)
        results = lowering.lower(self.builder, op, plain_args, plain_kwargs, types)
        given = {id(item) for item in flat((plain_args, plain_kwargs))}
        # A lowering writes nothing but the generator's counter.
        is_random = len(self.memory.journal) > writes
        for index, value in enumerate(flat(results)):
            if isinstance(value, Value) and id(value) not in given and not is_random:
                self.memory.recipes.setdefault(value, (op, plain_args, plain_kwargs, index))

        def tensor(value: Any) -> Any:
            if not isinstance(value, Value):
                return value
            shape = list(map(self._simplified, value.shape))
            if tuple(shape) != value.shape:
                value = self.memory.respelled(value, Type(value.dtype, shape))
            layout = result_layout(self.builder, op, operands, kwargs, value.type)
            return self.memory.tensor(self.memory.fresh(value, layout))

        return map_nested(tensor, results)

    def _simplified(self, size: Size) -> Size:
        if isinstance(size, int):
            return size
        size = without_remainders(size)
        return (
            plain(without_choices(self.sizes.domain, size)) if self._has_joined_branches else size
        )

    def operands(self, arguments: Any, views: list[View]) -> Any:
        def operand(item: Any) -> Any:
            if isinstance(item, torch.Tensor):
                views.append(self.memory.view_of(item))
                return self.memory.read(views[-1])
            return self.sizes.operand(item) if isinstance(item, SYMBOLIC) else item

        return map_nested(operand, arguments)

    def decompose(self, op: Op, args: Arguments, kwargs: Keywords, rule: Any = None) -> Any:
        """By the rule, or else as eager composes the operator, or else in LibTorch."""
        if op.namespace == "prims":
            raise _NoKernel
        # Another library's kernel may read its tensors' memory, even if it serves every device.
        composite = op.decompose if op.namespace in ("aten", "torchao") else None
        for attempt in filter(None, (rule, composite)):
            try:
                with self:
                    result = attempt(*args, **kwargs)
            except _NoKernel:
                continue
            if result is not NotImplemented:
                return result if attempt is not rule else self._unaliased(op, result, args)
        return call_external(self, op, args, kwargs)

    def _unaliased(self, op: Op, results: Any, args: Arguments) -> Any:
        """A decomposition may return a view where the operator itself makes a new tensor."""
        if op._schema.is_mutable or op.has_kernel_for_dispatch_key(_COMPOSITE):
            return results
        return map_nested(
            lambda item: (
                self.memory.new_tensor(self.memory.value_of(item))
                if isinstance(item, torch.Tensor)
                else item
            ),
            results,
        )

    def _require(self, condition: Any, message: str) -> None:
        self.value_sizes.learn(condition)
        self.builder.require(condition, message)
        self.memory.note(condition)

    def _alias(self, op: Op, arguments: Arguments) -> Any:
        def operand(item: Any) -> Any:
            is_tensor = isinstance(item, torch.Tensor)
            return self.memory.view_of(item) if is_tensor else self.sizes.expression(item)

        result = VIEW_RULES[op.name()](self.memory, *map_nested(operand, arguments))
        if op is aten.detach_.default:
            return self._detach_in_place(arguments[0], result)
        return map_nested(self.memory.tensor, result)

    def _detach_in_place(self, tensor: torch.Tensor, detached: View) -> torch.Tensor:
        view = self.memory.view_of(tensor)
        if not varies(self.builder, self.memory.read(view)):
            return tensor
        if isinstance(tensor, Traced):
            return self.rebind(tensor, detached)
        self.memory.write(view, self.memory.read(detached))
        return tensor

    def _mutate(self, op: Op, args: Arguments, kwargs: Keywords) -> Any:
        functional = mutation.functional_form(op)
        if functional is None:
            return self.decompose(op, args, kwargs, decomposition_for(op))
        outs = [argument.name for argument in written_arguments(op) if argument.is_out]
        targets = flat([kwargs[name] for name in outs] if outs else args[0])
        options = {name: value for name, value in kwargs.items() if name not in outs}
        takes_dtype = any(a.name == "dtype" and a.kwarg_only for a in functional._schema.arguments)
        if outs and takes_dtype and options.get("dtype") is None:
            options["dtype"] = targets[0].dtype
        results = self.call(functional, args, options)
        if torch.Tag.inplace_view in op.tags:
            return self.rebind(args[0], self.memory.view_of(results))
        for target, result in zip(targets, flat(results), strict=True):
            view = self.memory.view_of(result)
            if not torch.can_cast(result.dtype, target.dtype):
                raise RuntimeError(f"result type {result.dtype} can't be cast to {target.dtype}")
            if not mutation.has_shape(self.memory, self.memory.view_of(target), view, bool(outs)):
                if not outs:
                    shape = list(self.memory.view_of(target).shape)
                    raise RuntimeError(f"cannot write the shape {list(view.shape)} to {shape}")
                self.resize(target, Type(target.dtype, view.shape))
            is_elementwise = torch.Tag.pointwise in functional.tags
            self.store(target, result, flat(args) if is_elementwise else [])
        if not op._schema.returns:
            return None
        return targets[0] if len(targets) == 1 else tuple(targets)

    def store(self, target: torch.Tensor, result: torch.Tensor, sources: Arguments) -> None:
        """Writes a result of the target's shape, which was computed elementwise from `sources`."""
        view = self.memory.view_of(target)
        mutation.check_writable(self.memory, view)
        for source in sources:
            if isinstance(source, torch.Tensor):
                mutation.check_overlap(self.memory, view, self.memory.view_of(source))
        if result.dtype != target.dtype:
            result = self.call(aten._to_copy.default, (result,), {"dtype": target.dtype})
        self.memory.write(view, self.memory.respelled(self.memory.value_of(result), view.type))

    def resize(self, tensor: torch.Tensor, wanted: Type) -> None:
        if 0 not in self.memory.view_of(tensor).shape:
            refuse("this line resizes a tensor that has elements", "make it with its final shape")
        self.rebind(tensor, self.memory.fresh(self.builder.emit("empty", [], wanted)))

    def rebind(self, tensor: torch.Tensor, view: View) -> torch.Tensor:
        """Makes the same Python object another view, as `unsqueeze_` does."""
        old = self.memory.view_of(tensor)
        if not isinstance(tensor, Traced) or old.storage.is_input and not old.steps:
            refuse(
                "this line changes the shape or memory of a weight, buffer or argument in place",
                "use the operator without the trailing underscore, or copy_()",
            )
        self.memory.rebound.append(old.storage)
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            tensor.data = self.memory.tensor(view)
        tensor.traced_view = view
        return tensor
