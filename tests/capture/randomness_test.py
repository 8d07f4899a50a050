"""Draws in `torch.cond` and `while_loop`. A build would import Dynamo to verify them, slowly."""

import torch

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
