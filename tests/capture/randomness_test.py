"""Draws in `torch.cond` and `while_loop`, which a build verifies slowly, and with gradients."""

import pytest
import torch

from compiler.capture.base.errors import Refusal
from tests.capture.harness import load_source
from tests.operators import runners

SOURCE = """
import torch
def forward(x):
    def step(count, seen):
        return count + 1, torch.cat([seen[1:], torch.rand(1)])
    chosen = torch.cond(x.sum() > 0, lambda: torch.rand(2), lambda: torch.rand(4)[2:].clone())
    _, seen = torch.while_loop(lambda n, _: n < 3, step, (torch.tensor(0), torch.rand(4)))
    return torch.cat([chosen, seen, torch.rand(4)])
"""


def test_sides_and_iterations_draw_anew():
    model = load_source(SOURCE, "regions.py").forward
    run = runners.interpreted(runners.capture(model, ["forward(x: f32[1])"]))
    numbers = torch.cat([run("forward", [torch.tensor([x])])[0] for x in (1.0, -1.0, 1.0)])
    assert len(numbers.unique()) == len(numbers)


def test_a_gradient_through_a_gamma_draw_is_refused():
    def forward(x):
        return torch.distributions.Gamma(x.exp(), 1.0).rsample()

    with pytest.raises(Refusal, match="gamma distribution has no backward pass"):
        runners.capture(forward, ["forward(x: f32[3])"], backward=["forward"])
