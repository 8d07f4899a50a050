"""State that grows from call to call, against the same calls in eager."""

import pytest
import torch

import ingot
from tests.capture import commands
from tests.operators import runners

from .growing_programs import assert_agree, build, pair

FLOATS = "forward(x: f32[1, T, 8])"


def floats(*lengths, batch=1):
    return [torch.randn(batch, length, 8) for length in lengths]


def test_a_cache_fills_and_is_forgotten(tmp_path):
    program, model = pair("Attends", [FLOATS, "forget()"], tmp_path)
    for forget in (program.forget, program.reset_state):
        assert_agree(program, model, floats(3, 1, 9, 9, 9, 1, 5))
        with pytest.raises(ingot.Error, match=r"state is full, as self.past\[0\] would pass 40"):
            program(floats(4)[0].to(runners.DEVICE))
        assert_agree(program, model, floats(2, 1))
        forget()
        model.forget()


def test_a_window_beside_a_plain_buffer(tmp_path):
    program, model = pair("Windowed", [FLOATS], tmp_path)
    assert_agree(program, model, floats(2, 1, 1, 9, *[8, 1] * 6))
    assert list(program.state_dict()) == ["total"]
    torch.testing.assert_close(program.state_dict()["total"].cpu(), model.total)


def test_a_step_that_needs_its_prompt(tmp_path):
    entries = ["forward(x: f32[B, T, 8])", "prompt(x: f32[B, T, 8])"]
    program, model = pair("Prompted", entries, tmp_path)
    with pytest.raises(ingot.Error, match="the state is not set yet"):
        program(floats(1)[0].to(runners.DEVICE))
    for batch in (3, 1, 2):
        first, *others = floats(4, 1, 9, 2, batch=batch)
        program.prompt(first.to(runners.DEVICE))
        model.prompt(first)
        assert_agree(program, model, others)
    with pytest.raises(ingot.Error):
        program(floats(1, batch=3)[0].to(runners.DEVICE))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lists", r"self.items\[5\] takes over 6 forms"),
        ("writes_to_an_alias", "growing.py:.* whose memory another may share"),
        ("keeps_a_view_of_a_buffer", "makes self.kept share memory with .*saved"),
        ("keeps_a_weight", "makes self.kept share memory with .*saved"),
        ("marks_a_tensor", "leaves a Tensor in self.kept"),
        ("grows_the_state_dict", "register it with persistent=False"),
        ("keeps_a_set", "leaves a set in self.kept"),
    ],
)
def test_refusals(name, words, tmp_path):
    with pytest.raises(commands.Refused, match=words):
        build(f"module.Changes(module.{name})", [FLOATS], tmp_path)


def test_a_refusal_names_the_option(tmp_path):
    with pytest.raises(commands.Refused, match="growing.py:.*--max-state-length"):
        build("module.Attends()", [FLOATS], tmp_path, limit=0)
