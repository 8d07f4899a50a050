"""The sample inputs of PyTorch's OpInfo database, as functions of tensors alone."""

import functools
import importlib.util
import math
import random
import sys
import types
import unittest
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.utils import _pytree as pytree

from compiler.capture.ir.nodes import COMPLEX_TYPES, DTYPE_NAMES

from .agreement import tensors_in

# Their results are whatever was in memory.
_UNDEFINED = ("empty", "new_empty", "resize_", "resize_as_")
# The sign of their zeros differs between eager's vector and scalar code.
_EITHER_ZERO = ("max", "min", "fmax", "fmin", "clamp_m", "nn.functional.softshrink")
# PyTorch leaves open which of several equal elements they point to.
_ANY_OF_EQUALS = ("topk", "kthvalue")
_FLOATS = [0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 2.5, -3, 1e-6, -1e-3, 17, -90, 1e4, 1e30, -1e30]
_FLOATS += [math.inf, -math.inf, math.nan]
_INTEGERS = [0, 1, -1, 2, -2, 3, -3, 7, -7, 63, 100]


@functools.cache
def operators():
    """Each OpInfo, by its full name."""
    if importlib.util.find_spec("expecttest") is None:
        # PyTorch's test case class derives from this package's; the database uses neither.
        sys.modules["expecttest"] = types.ModuleType("expecttest")
        sys.modules["expecttest"].TestCase = unittest.TestCase
    from torch.testing._internal import common_methods_invocations as database

    # It would seed before each call, where a random operator is judged by many draws.
    database.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
    return {op.full_name: op for op in database.op_db if not op.name.startswith(_UNDEFINED)}


def database_samples(op, dtype, requires_grad=False):
    """`op.sample_inputs` would read the source of every frame on the stack."""
    return op.sample_inputs_func(op, "cpu", dtype, requires_grad)


def dtypes_of(name):
    return [dtype for dtype in DTYPE_NAMES if dtype in operators()[name].supported_dtypes("cpu")]


@dataclass
class Sample:
    operator: str
    label: str
    function: Callable
    inputs: list
    expected: list = None
    dtype: torch.dtype = None
    # Whether the sign of each zero is checked too.
    signed_zeros: bool = False


def samples_of(name, dtype, most=None, seed=0):
    """The samples that eager runs on dense tensors of our types; a seeded choice of `most`."""
    op = operators()[name]
    torch.manual_seed(seed)
    calls = [
        (f"sample {i}", op.op, ((given.input, *given.args), given.kwargs))
        for i, given in enumerate(database_samples(op, dtype))
    ]
    if op.inplace_variant:
        calls += [(f"{label} in place", _on_copy(op), call) for label, _, call in calls[:3]]
    rng = random.Random(f"{name} {dtype} {seed}")
    chosen = calls if most is None or most >= len(calls) else rng.sample(calls, most)
    for label, function, call in chosen + _special_calls(op, dtype):
        sample = make_sample(name, f"{name} {DTYPE_NAMES[dtype]} {label}", function, call)
        if sample is not None:
            sample.dtype = dtype
            sample.signed_zeros = label.startswith("special") and not name.startswith(_EITHER_ZERO)
            yield sample


def _on_copy(op):
    return lambda x, *args, **kwargs: op.inplace_variant(x.clone(), *args, **kwargs)


def _special_calls(op, dtype):
    """An elementwise operator on every combination of the values where such operators go wrong."""
    kind = type(op).__name__
    if kind not in ("UnaryUfuncInfo", "BinaryUfuncInfo"):
        return []
    if dtype.is_floating_point:
        values = torch.tensor(_FLOATS).to(dtype)
    else:
        ends = [] if dtype == torch.bool else [torch.iinfo(dtype).min + 1, torch.iinfo(dtype).max]
        values = torch.tensor(_INTEGERS + ends).to(dtype)
    options = op.sample_kwargs("cpu", dtype, values)[0]
    if kind == "UnaryUfuncInfo":
        return [("special values", op.op, ((values,), options))]
    excludes_zero = op.rhs_make_tensor_kwargs.get("exclude_zero") and not dtype.is_floating_point
    others = values[values != 0] if excludes_zero else values
    return [("special values", op.op, ((values[:, None], others), options))]


def _is_ours(tensor):
    return tensor.layout == torch.strided and tensor.dtype in DTYPE_NAMES and not tensor.is_nested


def _is_complex(item):
    return isinstance(item, torch.Tensor) and item.dtype in COMPLEX_TYPES


def _as_pairs(item):
    """Entries take and give complex tensors only as pairs of floats."""
    return torch.view_as_real(item.resolve_conj()) if _is_complex(item) else item


def make_sample(name, label, function, call):
    leaves, structure = pytree.tree_flatten(call, is_leaf=lambda x: isinstance(x, torch.Size))
    paired = [i for i, leaf in enumerate(leaves) if _is_complex(leaf)]
    leaves = [*map(_as_pairs, leaves)]
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    if not all(_is_ours(leaves[place]) for place in places):
        return None

    def of_tensors(*tensors):
        given = dict(zip(places, tensors, strict=True))
        given |= {i: torch.view_as_complex(given[i]) for i in paired}
        args, kwargs = structure.unflatten([given.get(i, leaf) for i, leaf in enumerate(leaves)])
        return tuple(map(_as_pairs, pytree.tree_leaves(function(*args, **kwargs))))

    inputs = [leaves[i].detach().clone(memory_format=torch.contiguous_format) for i in places]
    if name in _ANY_OF_EQUALS:
        inputs = [torch.randperm(x.numel()).reshape(x.shape).to(x.dtype) for x in inputs]
    try:
        expected = tensors_in(of_tensors(*(x.clone() for x in inputs)))
    except Exception:
        return None
    if not all(map(_is_ours, expected)):
        return None
    shown = [f"{DTYPE_NAMES[x.dtype]}{list(x.shape)}" for x in inputs]
    given = dict(zip(places, shown, strict=True))
    arguments = structure.unflatten([given.get(i, leaf) for i, leaf in enumerate(leaves)])
    return Sample(name, f"{label} {arguments}", of_tensors, inputs, expected)
