"""Operators that run in LibTorch, on the host, between CUDA kernels."""

import pytest
import torch

import ingot
from tests.operators.agreement import assert_agree
from tests.operators.runners import capture

from .building import build
from .fake_tensors import to_gpu, to_host


def model(x):
    """An operator between kernels, then two whose sizes depend on values."""
    root = torch.linalg.cholesky(x.T @ x + x[0, 0].sign() * torch.eye(6))
    rows = x[x[:, 1] > 0]
    return (rows @ root).softmax(1), torch.unique(rows.long()) * 2, root.tanh()


def rows_of(count):
    x = (torch.randn(count, 6, generator=torch.Generator().manual_seed(count)) * 2).round()
    x[0, 0] = 1
    return x


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    captured = capture(model, ["forward(x: f32[B, 6])"], {"B": (1, 16)}, fallback=True)
    return ingot.load(build(captured, tmp_path_factory.mktemp("fallback")), device="cuda")


def test_agrees_with_eager_on_host_and_gpu_tensors(program, current):
    stream = current.cuda_stream
    for x in [rows_of(2), rows_of(16), rows_of(5), torch.eye(1, 6)]:
        assert_agree(program(x), model, [x])
        assert_agree([to_host(y, stream) for y in program(to_gpu(x, stream))], model, [x])


def test_an_operators_error_leaves_the_program_usable(program):
    with pytest.raises(ingot.CheckError, match="not positive-definite"):
        program(-torch.eye(1, 6))
    assert_agree(program(rows_of(5)), model, [rows_of(5)])
