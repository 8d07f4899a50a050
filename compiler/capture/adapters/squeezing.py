"""`mask.nonzero().squeeze()`, whose rank depends on values: it is 0 if there is one element.

It is traced as a vector that *may be a scalar*. What works on either gives the same numbers. Any
other use makes the call check that it has not one element.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import sympy
import torch

from ..base.context import active
from ..base.source_lines import user_position
from ..tracer.memory import Memory
from ..tracer.tensors import MayAlias, Traced

Tensor = torch.Tensor

_SQUEEZES = (torch.squeeze, Tensor.squeeze)
_QUESTIONS = (torch.numel, Tensor.numel, Tensor.nelement, Tensor.item, Tensor.sum, torch.sum)
# With a Python int as the other operand, which the type of neither form then depends on.
_ARITHMETIC = (Tensor.__add__, Tensor.add, Tensor.__radd__, Tensor.__sub__, Tensor.sub)


def _may_be_scalar(item: Any) -> bool:
    return isinstance(item, Traced) and item.traced_view.may_be_scalar


def call(memory: Memory, function: Any, args: Sequence[Any], run: Callable[[], Any]) -> Any:
    """For a call without keywords. NotImplemented if it has nothing to do with this."""
    if function in _SQUEEZES and len(args) == 1 and not _may_be_scalar(args[0]):
        sizes = [size for size in memory.view_of(args[0]).shape if size != 1]
        is_open = len(sizes) == 1 and memory.sizes.truth(sympy.Eq(sizes[0], 1)) is None
        return (
            _marked(args[0].flatten())
            if is_open and memory.sizes.is_late(sizes[0])
            else NotImplemented
        )
    marks = tuple(map(_may_be_scalar, args))
    if any(marks) and _is_alike_for_both(function, marks, args):
        with memory.taking_either_rank():
            return run()
    if marks == (True, False) and function in _ARITHMETIC and type(args[1]) is int:
        with memory.taking_either_rank():
            return _marked(run())
    if marks[1:] == (True,) and function is Tensor.__getitem__ and args[0].dim() == 1:
        with memory.taking_either_rank():
            if args[1].dtype != torch.int64:
                return NotImplemented
            picked = run()
        may_alias = MayAlias("an index of rank 0 would give a view here", user_position())
        memory.choose(picked.traced_view.storage, memory.view_of(args[0]).storage, may_alias)
        return _marked(picked)
    return NotImplemented


def _is_alike_for_both(function: Any, marks: tuple[bool, ...], args: Sequence[Any]) -> bool:
    if function in (torch.index_select, Tensor.index_select):
        return marks == (False, False, True)
    if function in (Tensor.view, Tensor.reshape):
        return marks == (True, False) and type(args[1]) is int and args[1] == -1
    if function is Tensor.__setitem__:
        return marks == (False, True, False) and type(args[2]) in (int, float, bool)
    return marks == (True,) and function in _QUESTIONS


def _marked(vector: Any) -> Any:
    """A tensor object of its own, since `flatten` may give its argument."""
    memory, view = active(Memory), vector.traced_view
    return memory.tensor(replace(view, may_be_scalar=True))
