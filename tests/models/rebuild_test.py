"""A second build to the same path."""

import torch

import ingot
from tests.operators import runners
from tests.operators.runners import capture_call


def test_the_second_model_replaces_the_first(tmp_path):
    x = torch.tensor([-1.0, 2.0])
    first = ingot.load(runners.build(capture_call(torch.nn.ReLU(), x), tmp_path, "baseline"))
    both = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Sigmoid())
    second = ingot.load(runners.build(capture_call(both, x), tmp_path, "baseline"))
    torch.testing.assert_close(second(x), both(x))
    torch.testing.assert_close(first(x), x.relu())
