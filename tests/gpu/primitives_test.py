"""Each scalar operation in each type, which also covers the instructions that NVRTC emits."""

import math

import pytest
import torch

import ingot
from tests.operators.runners import capture_call

from .building import build

INTEGERS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8]
FLOATS = [torch.float32, torch.float64]
UNARY = """neg abs sqrt exp expm1 log log1p tanh sigmoid erf erfc lgamma sin cos tan asin acos atan
    sinh cosh asinh acosh atanh floor ceil trunc round"""
BINARY = "add sub mul fmod maximum minimum eq ne lt le"
SPECIAL = [0, -0.0, 1, -1, 0.5, -2.5, 3, 1e-40, 1e-6, 17.25, -90, 1e6, 3e30, math.inf, math.nan]


def operations(dtype):
    def named(names, count):
        return {name: lambda *x, f=name: getattr(torch, f)(*x[:count]) for name in names.split()}

    found = named(BINARY, 2)
    if dtype in FLOATS:
        found |= named(UNARY, 1) | named("div pow atan2 copysign", 2)
        # Eager's vector code gives NaN where the quotient overflows.
        found["fmod"] = lambda a, b: a.fmod(torch.where(b.abs() < 1e-8, 0, b))
        # Out of an integer's range, eager's own result is not defined.
        found |= {to: lambda a, b, to=to: a.nan_to_num().clamp(0, 99).to(to) for to in INTEGERS}
    else:
        found |= named("neg abs bitwise_not", 1)
        found |= named("floor_divide remainder bitwise_and bitwise_or bitwise_xor", 2)
        found |= named("bitwise_left_shift bitwise_right_shift", 2)
        found |= {"pow": lambda a, b: a ** (b & 3), "by 7": lambda a, b: a // 7}
        found |= {to: lambda a, b, to=to: a.to(to) for to in INTEGERS}
    return found | {
        to: lambda a, b, to=to: a.to(to) for to in [*FLOATS, torch.half, torch.bfloat16, torch.bool]
    }


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
def test_agrees_with_eager(dtype, tmp_path):
    table = operations(dtype)

    def chosen(a, b, number):
        """One kernel, in which each row keeps the result of another operation."""
        result = a.double()
        for i, operation in enumerate(table.values()):
            result = torch.where(number == i, operation(a, b).double(), result)
        return result

    values = SPECIAL if dtype in FLOATS else [1, -1, 2, -3, 7, 31, 64, 100, -127, 30_000, 2**40 + 5]
    values = torch.tensor(values, dtype=torch.float64 if dtype in FLOATS else None).to(dtype)
    pairs = torch.cartesian_prod(values, values).T
    a, b = (x.expand(len(table), -1).contiguous() for x in pairs)
    inputs = a, b, torch.arange(len(table))[:, None]
    program = ingot.load(build(capture_call(chosen, *inputs), tmp_path), device="cuda")
    for name, ours, theirs in zip(table, program(*inputs), chosen(*inputs), strict=True):
        if dtype in FLOATS:
            ours, theirs = ours.to(dtype), theirs.to(dtype)
        exactly = {} if dtype in FLOATS else {"rtol": 0, "atol": 0}
        torch.testing.assert_close(
            ours, theirs, equal_nan=True, msg=lambda text, name=name: f"{name}: {text}", **exactly
        )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_whole_powers_of_whole_numbers_are_exact(dtype, tmp_path):
    def power(a, b):
        return (a**b).long()

    inputs = torch.cartesian_prod(torch.arange(-10, 11), torch.arange(7)).T.to(dtype).contiguous()
    program = ingot.load(build(capture_call(power, *inputs), tmp_path), device="cuda")
    assert torch.equal(program(*inputs), power(*inputs))
