"""What a compiled program does when Python's branches on values meet errors, state and weights."""

import pytest
import torch

import ingot
from tests.capture import commands
from tests.operators import runners

SOURCE = """
import torch

class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("doubles", torch.tensor(True))
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total += x
        if self.total[0] > 100:
            self.total -= 1
            raise ValueError("the total is too large")
        return self.total * 2 if self.doubles else self.total + 0

    def hashed(self, x):
        return (x[0].long().item() * 6364136223846793005 + 1) % 97

    def forever(self, x):
        while x[0] > 0:
            x = x + 1
            self.total += x
        return x

def build():
    return Gate()
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    entries = ["forward(x: f32[3])", "hashed(x: f32[3])", "forever(x: f32[3] in -2..-1)"]
    return runners.build(
        commands.build_source(SOURCE, entries, {}, folder), folder, runners.best_cpu()
    )


@pytest.fixture
def program(built):
    return ingot.load(built, device=runners.DEVICE)


def test_a_side_that_raises_fails_only_the_calls_that_take_it(program):
    assert program(torch.ones(3)).tolist() == [2, 2, 2]
    with pytest.raises(ingot.CheckError, match="ValueError: the total is too large"):
        program(torch.full((3,), 500.0))
    assert program(torch.ones(3)).tolist() == [4, 4, 4]


def test_a_branch_on_a_buffer_follows_the_weights(program):
    program.load_state_dict({"doubles": torch.tensor(False), "total": torch.zeros(3)})
    assert program(torch.ones(3)).tolist() == [1, 1, 1]


def test_an_int_that_leaves_64_bits_fails_the_call(program):
    assert program.hashed(torch.ones(3)) == 6364136223846793006 % 97
    with pytest.raises(ingot.CheckError, match="does not fit in 64 bits"):
        program.hashed(torch.full((3,), 5.0))


def test_a_loop_that_never_ends_can_be_stopped(program):
    with pytest.raises(ingot.Cancelled, match="out of time"), program.deadline(0.05):
        program.forever(torch.ones(3))
    assert program.total.tolist() == [0, 0, 0]
