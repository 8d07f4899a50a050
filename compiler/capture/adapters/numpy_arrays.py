"""NumPy arrays whose sizes are symbolic, as for masks and positions. Each is a traced tensor."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import torch

from ..base.callers import is_models
from ..base.errors import Kind, refuse
from ..base.structure import flat
from ..sizes.symbols import plain_type

_UFUNCS: dict[Any, Callable[..., Any]] = {
    getattr(np, name): getattr(torch, name)
    for names in (
        "add subtract multiply divide floor_divide remainder negative abs minimum maximum pow",
        "sqrt exp log sin cos not_equal less less_equal greater greater_equal",
    )
    for name in names.split()
} | {np.equal: torch.eq}


def _refuse(*_: Any, **__: Any) -> NoReturn:
    refuse(
        "this line needs the values of a NumPy array that only the program has",
        "use a tensor",
        kind=Kind.DYNAMIC,
    )


def _torch_dtype(dtype: Any) -> torch.dtype:
    name = np.dtype(dtype).name
    found = getattr(torch, name, None)
    return found if isinstance(found, torch.dtype) and not found.is_complex else _refuse()


def _making(function: Callable[..., torch.Tensor]) -> Callable[..., SizedArray]:
    def make(*args: Any, **kwargs: Any) -> SizedArray:
        return SizedArray(function(*args, **kwargs))

    return make


class SizedArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray if is_models(sys._getframe(1)) else SizedArray

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self.tensor.shape)

    @property
    def dtype(self) -> Any:
        return np.dtype(str(self.tensor.dtype).removeprefix("torch."))

    @_making
    def astype(self, dtype: Any) -> torch.Tensor:
        return self.tensor.to(_torch_dtype(dtype), copy=True)

    @_making
    def reshape(self, *shape: Any) -> torch.Tensor:
        return self.tensor.reshape(flat(shape))

    @_making
    def __getitem__(self, index: Any) -> torch.Tensor:
        # NumPy would copy a single element, and treats lists and arrays in its own way.
        if not all(map(_is_basic, index if isinstance(index, tuple) else (index,))):
            _refuse()
        part = self.tensor[index]
        return part if part.dim() else part.clone()

    def __setitem__(self, index: Any, value: Any) -> None:
        if not all(map(_is_basic, index if isinstance(index, tuple) else (index,))):
            _refuse()
        self.tensor[index] = _operand(value, self.tensor.dtype).clone()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if ufunc not in _UFUNCS or method != "__call__" or options:
            _refuse()
        likes = [*map(_like, inputs)]
        *dtypes, _ = ufunc.resolve_dtypes((*likes, None))
        result = _UFUNCS[ufunc](*map(_operand, inputs, map(_torch_dtype, dtypes)))
        if out is None:
            return SizedArray(result)
        if not isinstance(out, SizedArray) or result.dtype != out.tensor.dtype:
            _refuse()
        out.tensor.copy_(result)
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _FUNCTIONS.get(function, _refuse)(*args, **kwargs)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse()

    __array__ = __bool__ = __float__ = __int__ = __iter__ = _refuse


def _is_basic(item: Any) -> bool:
    if isinstance(item, slice):
        return item.step is None or bool(item.step > 0)
    return item is None or item is Ellipsis or type(item) in (int, torch.SymInt)


def _like(item: Any) -> Any:
    """What decides the type of a result. A Python number counts for less than an array."""
    if isinstance(item, SizedArray | np.ndarray | np.generic):
        return item.dtype
    kind = plain_type(item)
    return kind if kind in (int, float) else _refuse()


def _operand(item: Any, dtype: torch.dtype) -> torch.Tensor:
    _like(item)
    if isinstance(item, SizedArray):
        return item.tensor.to(dtype)
    return torch.tensor(item.tolist() if hasattr(item, "dtype") else item, dtype=dtype)


@_making
def _filled(value: int, shape: Any, dtype: Any = None) -> torch.Tensor:
    return torch.full(flat(shape), value, dtype=_torch_dtype(dtype))


@_making
def _arange(*ends: Any, dtype: Any = None) -> torch.Tensor:
    if not all(type(end) in (int, torch.SymInt) for end in ends):
        _refuse()
    return torch.arange(*ends).to(_torch_dtype(dtype or np.int64))


@_making
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> torch.Tensor:
    is_one: torch.Tensor = torch.arange(N)[:, None] + k == torch.arange(N if M is None else M)
    return is_one.to(_torch_dtype(dtype))


def _linspace(start: Any, stop: Any, num: Any = 50, **options: Any) -> Any:
    if options or not all(plain_type(end) in (int, float) for end in (start, stop)):
        _refuse()
    points = _arange(num) * ((stop - start) / torch.sym_max(num - 1, 1)) + start
    points[torch.sym_max(num - 1, 1) :] = stop
    return points


def _meshgrid(*axes: Any, indexing: str = "xy") -> tuple[SizedArray, ...]:
    @_making
    def grid(number: int) -> torch.Tensor:
        dtype = _torch_dtype(_like(axes[number]))
        lines = [_operand(axis, dtype) for axis in axes]
        grids = torch.meshgrid(lines, indexing=indexing)
        copy: torch.Tensor = grids[number].clone(memory_format=torch.contiguous_format)
        return copy

    return tuple(map(grid, range(len(axes))))


def _joining(join: Callable[..., torch.Tensor]) -> Callable[..., SizedArray]:
    def joined(arrays: Any, axis: int = 0) -> torch.Tensor:
        dtype = _torch_dtype(np.result_type(*map(_like, arrays)))
        return join([_operand(array, dtype) for array in arrays], axis)

    return _making(joined)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.triu: _making(lambda m, k=0: m.tensor.triu(k)),
    np.tril: _making(lambda m, k=0: m.tensor.tril(k)),
    np.expand_dims: _making(lambda a, axis: a.tensor.unsqueeze(axis)),
    np.meshgrid: _meshgrid,
    np.stack: _joining(torch.stack),
    np.concatenate: _joining(torch.cat),
    np.reshape: lambda a, shape: a.reshape(shape),
}


def _if_symbolic(function: Any, restated: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        is_symbolic = any(isinstance(item, torch.SymInt) for item in flat((args, kwargs)))
        return (restated if is_symbolic else function)(*args, **kwargs)

    return call


def _from_numpy(array: Any) -> torch.Tensor:
    return array.tensor if isinstance(array, SizedArray) else torch.from_numpy(array)


# What stands in for each function while a trace runs.
ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.zeros: _if_symbolic(np.zeros, functools.partial(_filled, 0)),
    np.ones: _if_symbolic(np.ones, functools.partial(_filled, 1)),
    np.arange: _if_symbolic(np.arange, _arange),
    np.linspace: _if_symbolic(np.linspace, _linspace),
    np.eye: _if_symbolic(np.eye, _eye),
    torch.from_numpy: _from_numpy,
}
