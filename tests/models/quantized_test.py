"""The shrunken models with `quantize`, against eager with the program's own weights."""

import pytest
import torch

import ingot
from tests.operators import runners
from tests.operators.agreement import assert_agree, tensors_in

from . import architectures, checking, published  # noqa: F401  Each registers its cases.
from .case import CASES


@torch.no_grad()
def assert_near(results, eager, inputs, names):
    expected = tensors_in(eager(**dict(zip(names, inputs, strict=True))))
    for ours, theirs in zip(results, expected, strict=True):
        if theirs.is_floating_point():
            assert (ours - theirs).norm() <= 0.1 * theirs.norm()


# The front end has no weights.
@pytest.mark.parametrize("name", [name for name in CASES if name != "whisper_log_mel"])
def test_each_form(name, tmp_path):
    built = checking.build(name, tmp_path)
    for form in ("int8", "int4", "int8-dynamic"):
        path = runners.build(built, tmp_path / form, runners.best_cpu(), [f"--quantize={form}"])
        program, model = ingot.load(path), CASES[name].model()
        model.load_state_dict(model.state_dict() | program.state_dict())

        def run(entry, inputs, program=program):
            return tensors_in(getattr(program, entry)(*inputs))

        checking.compare(name, model, run, assert_near if "dynamic" in form else assert_agree)
