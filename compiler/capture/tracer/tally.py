"""Counts a trace's operators, and finds out early whether they will pass the limit.

A long trace goes on as a *skim*: the model's Python runs, but a call that is like an earlier one
gets that one's result and is only counted. That is many times faster and takes no memory. The
graph is then worthless, so a skim that stays under the limit is followed by a new trace.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from ..base.errors import Interrupt, Refusal, throw
from ..base.structure import flat
from ..ir.builder import Builder
from ..ir.nodes import Region
from ..sizes.oracle import SizeOracle
from ..sizes.symbols import SYMBOLIC
from .tensors import Traced

MOST_OPERATORS = 1_000_000
FIRST_SKIM = 10_000

_PLAIN = {bool, int, float, str, type(None), type(...), torch.dtype, torch.device}
# The numbers among their arguments decide no result's shape.
_ARITHMETIC = {
    *("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "lerp", "addcmul"),
    *("radd", "rsub", "rmul", "rdiv", "rtruediv", "rpow", "iadd", "isub", "imul", "itruediv"),
    *("eq", "ne", "lt", "le", "gt", "ge", "clamp", "where", "masked_fill", "fill", "roll"),
    *("tensor", "new_tensor", "full", "full_like", "new_full"),
}
# These give no tensor, and yet reveal no tensor's values.
_DISCREET = {
    *("get", "setitem", "len", "size", "dim", "numel", "stride", "element_size"),
    *("is_contiguous", "is_floating_point", "is_complex", "set_grad_enabled"),
}


class TooManyOperators(Refusal):
    def __init__(self) -> None:
        super().__init__(
            f"the entry runs over {MOST_OPERATORS} operators", "use loops that stay loops"
        )


class Skimmed(Interrupt):
    """The trace became a skim, which got as far as this count."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.count = count


class _Unlike(Exception):
    """An argument of which the skim cannot tell what matters."""


class Tally:
    def __init__(self, builder: Builder, sizes: SizeOracle, skims_from: int) -> None:
        self.count, self.is_skimming = 0, False
        self._builder, self._sizes, self._skims_from = builder, sizes, skims_from
        self._region: Region | None = None
        # A call's result and its operators.
        self._calls: dict[Hashable, tuple[Any, int]] = {}
        # By a tensor's id: the number of its type and strides, its fixed sizes, and the tensor.
        self._tensors: dict[int, tuple[int, list[int], torch.Tensor]] = {}
        self._kinds: dict[Hashable, int] = {}

    def add(self, operators: int) -> None:
        self.count += operators
        if self.count > MOST_OPERATORS:
            throw(TooManyOperators())

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Around the entry. Nothing but its count comes out of a skim."""
        try:
            yield
        except TooManyOperators:
            raise
        except (Interrupt, Exception):
            if not self.is_skimming:
                raise
        if self.is_skimming:
            raise Skimmed(self.count)

    def call(
        self,
        run: Callable[..., Any],
        func: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        """A call of PyTorch's Python API, which `run(func, args, kwargs)` traces."""
        if self.count < self._skims_from:
            return run(func, args, kwargs)
        if self._builder.current is not self._region:
            if self.is_skimming:
                # How often a loop's body is traced depends on which tensors are one.
                throw(Skimmed(self.count))
            self._region, self.is_skimming = self._builder.current, True
        name = getattr(func, "__name__", "").strip("_")
        try:
            key = func, self._arguments(name, args, kwargs)
        except _Unlike:
            return self._traced(run, name, func, args, kwargs)
        if key in self._calls:
            result, operators = self._calls[key]
            self.add(operators)
            return result
        before = self.count
        result = self._traced(run, name, func, args, kwargs)
        if self.count > before or result is not None:
            self._calls[key] = result, self.count - before
        return result

    def _traced(
        self,
        run: Callable[..., Any],
        name: str,
        func: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        """Gives up where Python could go another way than in a trace."""
        tensors = [x for x in flat((args, kwargs)) if isinstance(x, torch.Tensor)]
        kinds = [self._kind(x)[0] for x in tensors]
        result = run(func, args, kwargs)
        hides_values = name in _DISCREET or all(map(torch.is_tensor, flat(result)))
        if not hides_values or kinds != [self._kind(x)[0] for x in tensors]:
            throw(Skimmed(self.count))
        return result

    def _kind(self, tensor: torch.Tensor) -> tuple[int, list[int], torch.Tensor]:
        if isinstance(tensor, Traced):
            shape, strides = tensor.traced_view.shape, tensor.traced_view.layout.strides
        else:
            shape, strides = tensor.shape, tensor.stride()
        number = self._kinds.setdefault((tensor.dtype, *shape, *strides), len(self._kinds))
        return number, [size for size in shape if isinstance(size, int)], tensor

    def _arguments(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Hashable:
        """Equal for calls whose results have equal types."""
        key = self._operand if name in _ARITHMETIC else self._key
        if name in ("getitem", "setitem"):
            parts = [key(args[0]), self._index(args[1], args[0]), *map(self._operand, args[2:])]
        elif name == "select" and len(args) == 3:
            parts = [key(args[0]), key(args[1]), self._index(args[2], args[0])]
        else:
            parts = [key(x) for x in args]
        if kwargs:
            parts += [(keyword, key(x)) for keyword, x in kwargs.items()]
        return tuple(parts)

    def _operand(self, item: Any) -> Hashable:
        return type(item).__name__ if type(item) in (int, float) else self._key(item)

    def _key(self, item: Any) -> Hashable:
        if known := self._tensors.get(id(item)):
            return known[0]
        if type(item) in _PLAIN:
            return type(item), item
        if isinstance(item, torch.Tensor):
            return self._tensors.setdefault(id(item), self._kind(item))[0]
        if type(item) in (tuple, list, torch.Size):
            return type(item), *map(self._key, item)
        if type(item) is slice:
            return slice, *map(self._key, (item.start, item.stop, item.step))
        if isinstance(item, SYMBOLIC):
            return type(item), self._sizes.expression(item)
        raise _Unlike

    def _index(self, index: Any, tensor: torch.Tensor) -> Hashable:
        """A position matters only by which of the tensor's sizes it is within."""
        sizes = self._tensors[id(tensor)][1]
        if type(index) is int:
            return int, sum([-size <= index < size for size in sizes])
        if type(index) is tuple:
            return tuple([self._index(part, tensor) for part in index])
        if type(index) is slice and type(index.start) is type(index.stop) is int:
            start, stop = index.start, index.stop
            if 0 <= start <= stop:
                cuts = [max(size - start, 0) for size in sizes if size < stop]
                return range, stop - start, self._key(index.step), *cuts
        return self._key(index)
