"""Generated reductions, on what a comparison of random values would not show."""

import pytest
import torch

from tests.operators.runners import capture


class Reductions(torch.nn.Module):
    def truths(self, x):
        return [x.all(0), x.any(0), x.all(1), x.any(1), x.all()]

    def places(self, x):
        searches = (torch.argmax, torch.argmin)
        return [f(y, axis) for f in searches for y in (x, x.isnan().int()) for axis in (0, 1)]

    def image_sums(self, x, y):
        views = x, x * y[..., :1, :1], x * y[..., :1], x + y, x.mT, x[..., 1:]
        return [view.sum(axes) for view in views for axes in [(1, 2, 3), (0, 2, 3)]]


def captured():
    entries = ["truths(x: bool[N, 4])", "places(x: f32[9, L])"]
    entries.append("image_sums(x: f32[2, 3, L, 5], y: f32[2, 3, L, 5])")
    return capture(Reductions(), entries, {"N": (0, 8), "L": (2, 500)})


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_boolean_is_the_byte_0_or_1(load, rows):
    x = torch.arange(rows * 4).reshape(rows, 4) % 5 > 0
    for actual, expected in zip(load().truths(x), Reductions().truths(x), strict=True):
        assert actual.view(torch.uint8).tolist() == expected.view(torch.uint8).tolist()


@pytest.mark.parametrize("length", [2, 19, 333])
def test_a_search_finds_the_first_extreme_or_nan(load, length):
    x = torch.randint(-3, 4, (9, length)).float()
    x[0], x[1], x[2], x[2, 0] = -torch.inf, torch.inf, 0.0, -0.0
    x[3, length // 2 :] = x[4, -1] = torch.nan
    for y in (x, x.flip(0)):
        torch.testing.assert_close(load().places(y), Reductions().places(y))


@pytest.mark.parametrize("length", [2, 333])
def test_a_sum_over_several_axes_takes_each_term_once(load, length):
    x, y = torch.randint(-9, 10, (2, 2, 3, length, 5)).float()
    expected = Reductions().image_sums(x, y)
    torch.testing.assert_close(load().image_sums(x, y), expected, rtol=0, atol=0)
