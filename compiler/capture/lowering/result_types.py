"""Rules that give an operator's element type from its arguments, as eager promotes them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .array import Array
from .scalars import common_dtype

type TypeRule = Callable[[Sequence[Any]], torch.dtype]


def same(arguments: Sequence[Any]) -> torch.dtype:
    """The type of the first argument."""
    dtype: torch.dtype = arguments[0].dtype
    return dtype


def same_float(arguments: Sequence[Any]) -> torch.dtype:
    if not same(arguments).is_floating_point:
        raise RuntimeError(f"this operator needs floating-point numbers, not {same(arguments)}")
    return same(arguments)


def boolean(arguments: Sequence[Any]) -> torch.dtype:
    return torch.bool


def promoting(count: int, first: int = 0) -> TypeRule:
    """The common type of `count` arguments."""
    return lambda given: common_dtype(*(x for x in given[first : first + count] if x is not None))


def floating(count: int) -> TypeRule:
    """The common type of the first `count` arguments, or the default float for integers."""

    def rule(arguments: Sequence[Any]) -> torch.dtype:
        dtype = common_dtype(*arguments[:count])
        return dtype if dtype.is_floating_point else torch.get_default_dtype()

    return rule


def joined(arguments: Sequence[Any]) -> torch.dtype:
    """The common type of a list of tensors, whatever their ranks."""
    if not arguments[0]:
        raise ValueError("expected a non-empty list of tensors")
    return common_dtype(*(Array.full(x.builder, 0, x.dtype) for x in arguments[0]))


def accumulating(arguments: Sequence[Any]) -> torch.dtype:
    """Sums of integers are 64 bits wide."""
    return same(arguments) if same(arguments).is_floating_point else torch.int64


def given_or(rule: TypeRule) -> TypeRule:
    """The operator's `dtype` argument, if it has one."""
    return lambda given: next((x for x in given if isinstance(x, torch.dtype)), None) or rule(given)
