"""Sizes that depend on tensor values, under ONNX Runtime."""

import pytest
import torch

from tests.kernels import late_sizes

from .harness import OnnxError, export, pack


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return pack(late_sizes.captured(), tmp_path_factory.mktemp("late"))


@pytest.mark.parametrize("name", late_sizes.CASES)
def test_agrees_with_pytorch(name, program):
    exported = export(program, "--entry", name, name=f"{name}.onnx")
    # The new state comes last.
    count = -1 if name == "rows" else None
    late_sizes.assert_agrees(name, lambda _, inputs: exported(*inputs)[:count])


def test_a_size_out_of_range_fails(program):
    with pytest.raises(OnnxError, match=r"depends on tensor values is outside 0\.\.6"):
        export(program, "--entry", "rows")(torch.ones(6, 3), torch.tensor(7))
