"""A compiled program refuses the calls that its trace does not stand for."""

import numpy as np
import pytest
import torch

import ingot
from tests.capture import commands
from tests.operators import runners

SOURCE = """
def shift(x):
    x = x.contiguous()
    x -= 1
    return x * 2
def same(a, b):
    return a * 2 if a is b else a - b
def placed(x):
    return x.as_strided([2], [1], 1) * (2 if x.requires_grad else 3)
def square(x, n):
    return x * (n * n), n * n % 7
def product(x):
    return x[0].item() * x[1].item()
def build():
    return {f.__name__: f for f in (shift, same, placed, square, product)}
"""
ENTRIES = [
    "shift(x: f32[2, 2])",
    "same(a: f32[2], b: f32[2])",
    "placed(x: f32[4])",
    "square(x: f64[], n: int)",
    "product(x: i64[2])",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("program")
    built = commands.build_source(SOURCE, ENTRIES, {}, folder)
    return runners.build(built, folder / "compiled", runners.best_cpu())


@pytest.fixture(scope="module")
def program(path):
    return ingot.load(path, device=runners.DEVICE, threads=2)


def test_a_transposed_argument_is_never_overwritten(program):
    x = torch.tensor([[1.0, 2], [3, 4]])
    with pytest.raises(ingot.GuardError, match="strides of x, which is not contiguous"):
        program.shift(x.T)
    assert x.tolist() == [[1, 2], [3, 4]]
    assert program.shift(x).tolist() == [[0, 2], [4, 6]] and x.tolist() == [[0, 1], [2, 3]]


def test_one_tensor_twice(program):
    x = torch.ones(2)
    assert program.same(x, x.clone()).tolist() == [0, 0]
    # Only the runtime, which C++ callers meet too, can tell that the second is the same memory.
    for other in (x, x.detach()):
        with pytest.raises(ingot.GuardError, match="asks whether a is b"):
            program.same(x, other)


def test_an_offset_and_a_gradient(program):
    assert program.placed(torch.arange(4.0)).tolist() == [3, 6]
    with pytest.raises(ingot.GuardError, match="storage offset of x"):
        program.placed(torch.arange(5.0)[1:])
    with pytest.raises(ingot.GuardError, match="whether x requires a gradient"):
        program.placed(torch.ones(4, requires_grad=True))


def test_arrays_meet_the_same_guards(program):
    x = np.array([[1, 2], [3, 4]], np.float32)
    with pytest.raises(ingot.GuardError, match="strides of x, which is not contiguous"):
        program.shift(x.T)
    assert program.shift(x).tolist() == [[0, 2], [4, 6]] and x.tolist() == [[0, 1], [2, 3]]
    assert program.same(x[0], x[1]).tolist() == [-2, -2]
    with pytest.raises(ingot.GuardError, match="asks whether a is b"):
        program.same(*[x[0]] * 2)
    tail = np.arange(5, dtype=np.float32)[1:]
    assert program.placed(tail).tolist() == program.placed(torch.from_numpy(tail)).tolist()


def test_a_storage_offset_is_seen_through_dlpack(path):
    program = ingot.load(path, framework="numpy")
    assert program.placed(torch.arange(4.0)).tolist() == [3, 6]
    with pytest.raises(ingot.GuardError, match="storage offset of x"):
        program.placed(torch.arange(5.0)[1:])


def test_python_ints_never_wrap(program):
    one, n = torch.ones((), dtype=torch.float64), 3 * 10**9
    assert program.square(one, n) == (n * n, n * n % 7)
    assert program.product(torch.tensor([n, -n])) == -n * n
    with pytest.raises(ingot.GuardError, match="64 bits"):
        program.square(one, 2**32)
    with pytest.raises(ingot.CheckError, match="does not fit in 64 bits"):
        program.product(torch.tensor([2**32, 2**32]))
