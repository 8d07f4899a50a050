"""Backward passes on CUDA, against eager's gradients."""

import pytest
import torch

import ingot

from . import cases
from .building import build_cases, sources


@pytest.mark.parametrize("name", cases.TRAINING_CASES)
def test_gradients_agree_with_eager_before_and_after_a_step(name, tmp_path):
    case, eager = cases.TRAINING_CASES[name], cases.trainable()
    path = build_cases("training", [name], tmp_path, archs=["compute_120"])
    program = ingot.load(path, device="cuda")
    assert any(case.kernel in kernel for kernel in sources(tmp_path))
    for sizes in case.sizes:
        ours, theirs = (
            cases.training_step(model, name, case.inputs(sizes)) for model in (program, eager)
        )
        torch.testing.assert_close(ours, theirs)
