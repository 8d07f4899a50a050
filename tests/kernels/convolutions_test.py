"""Convolutions in groups and with few filters, at widths on both sides of each method."""

import pytest
import torch
from torch import nn

from tests.operators.agreement import assert_agree
from tests.operators.runners import capture

CHANNELS = 96


class Convolutions(nn.Module):
    def __init__(self):
        super().__init__()

        def layers(*options):
            return nn.ModuleList(
                nn.Conv2d(CHANNELS, *each[:-1], groups=each[-1]) for each in options
            )

        # Filters, size, stride, padding, dilation and groups.
        self.in_groups = layers(
            (96, 3, 1, 1, 1, 6),
            (160, 3, 1, 1, 1, 2),
            (192, (2, 3), 2, (1, 2), 1, 8),
            (140, 3, (1, 2), 3, (1, 2), 2),
            (96, 3, 1, 1, 1, 24),
            (64, 1, 1, 0, 1, 32),
            (192, 3, 1, 1, 1, 96),
        )
        self.with_few = layers(
            (1, 3, 1, 1, 1, 1),
            (3, (1, 5), 1, (0, 4), (1, 2), 1),
            (8, (3, 7), 2, 3, 1, 1),
            (16, (2, 7), 1, 3, 1, 1),
        )

    def groups(self, x):
        return tuple(layer(x).relu() for layer in self.in_groups)

    def few(self, x):
        return tuple(layer(x) for layer in self.with_few)


torch.manual_seed(0)
MODEL = Convolutions().eval()
ENTRIES = ["groups", "few"]


def captured():
    entries = [f"{name}(x: f32[B, {CHANNELS}, H, W])" for name in ENTRIES]
    return capture(MODEL, entries, {"B": (1, 3), "H": (1, 30), "W": (1, 200)})


def random(batch, height, width):
    return torch.randn(batch, CHANNELS, height, width, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("entry", ENTRIES)
def test_against_eager(load, entry):
    program = load()
    for size in [(1, 1, 1), (3, 5, 11), (2, 9, 13), (1, 3, 25), (1, 2, 199)]:
        inputs = (random(*size),)
        assert_agree(getattr(program, entry)(*inputs), getattr(MODEL, entry), inputs)


@pytest.mark.parametrize("entry", ENTRIES)
def test_an_infinity_reaches_only_its_own_windows_and_group(load, entry):
    x = random(1, 9, 30)
    x[0, 50, 4, [16, 27]] = torch.inf
    with torch.no_grad():
        expected = getattr(MODEL, entry)(x)
    assert all(y.isinf().any() for y in expected)
    torch.testing.assert_close(getattr(load(), entry)(x), expected)


@pytest.mark.parametrize("entry", ENTRIES)
def test_results_do_not_depend_on_the_thread_count(load, entry):
    first, *others = (getattr(load(threads), entry)(random(2, 9, 29)) for threads in (1, 2, 5))
    torch.testing.assert_close(others, [first] * 2, rtol=0, atol=0)
