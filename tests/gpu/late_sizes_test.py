"""Sizes that depend on tensor values, whose memory moves while launches are queued."""

import json

import pytest
import torch

import ingot
from tests.kernels import late_sizes

from .building import build
from .fake_tensors import to_gpu, to_host


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return build(late_sizes.captured(), tmp_path_factory.mktemp("late"))


@pytest.fixture
def program(path):
    return ingot.load(path, device="cuda")


@pytest.mark.parametrize("name", late_sizes.CASES)
def test_agrees_with_pytorch(name, program, current):
    def run(entry, inputs):
        results = getattr(program, entry)(*(to_gpu(x, current.cuda_stream) for x in inputs))
        return [to_host(result, current.cuda_stream) for result in results]

    late_sizes.assert_agrees(name, run)


def test_a_bad_size_or_a_cancellation_leaves_the_state_as_it_was(program):
    late_sizes.assert_failed_calls_leave_the_state(program)


def test_a_list_moves_rarely_and_only_in_its_first_call(program, calls_of):
    counts = torch.tensor([500])
    first, second = (calls_of(lambda: program.repeat(counts))[1] for _ in range(2))
    assert 0 < first["cuMemAlloc"] < 16 and second["cuMemAlloc"] == 0


def test_a_loop_on_sizes_never_waits(program, current, calls_of):
    x = to_gpu(torch.arange(64.0), current.cuda_stream)
    program.halve(x)
    assert calls_of(lambda: program.halve(x))[1]["cuStreamSynchronize"] == 0


NONZERO = json.dumps(json.dumps(["aten::nonzero", {"tensor": 0}]))
COLUMNS = f"""
func<s0 in 0..64, late s1 in 0..9999, late s2 in 0..64>(%0: f32[s0, 7]) {{
  %1 = fill() "0" : i64[0, 1]
  %2 = loop<s0>(%1) : i64[s1, 1] {{
    body<s3>(%3: i64[s1, 1])
    %4 = slice<0, s3, 1>(%0) : f32[1, 7]
    %5 = reshape(%4) : f32[7]
    %6 = external(%5) {NONZERO} : i64[s2, 1]
    %7 = concat<0>(%3, %6) : i64[s1 + s2, 1]
    return(%7)
  }}
  return(%2)
}}"""


def test_libtorch_gives_a_size_inside_a_loop(tmp_path):
    path = build(late_sizes.graph_of({"forward": COLUMNS}), tmp_path)
    x = torch.arange(63.0).reshape(9, 7).square().sin().relu()
    x[2] = 0
    for device in ("cpu", "cuda"):
        assert torch.equal(ingot.load(path, device=device)(x)[0], x.nonzero()[:, 1:])
