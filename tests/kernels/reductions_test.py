"""Generated reductions, on what a comparison of values would not show."""

import pytest
import torch

from tests.operators.runners import capture


def truths(x):
    return [x.all(0), x.any(0), x.all(1), x.any(1), x.all()]


def captured():
    return capture(truths, ["forward(x: bool[N, 4])"], {"N": (0, 8)})


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_boolean_is_the_byte_0_or_1(load, rows):
    x = torch.arange(rows * 4).reshape(rows, 4) % 5 > 0
    for actual, expected in zip(load().forward(x), truths(x), strict=True):
        assert actual.view(torch.uint8).tolist() == expected.view(torch.uint8).tolist()
