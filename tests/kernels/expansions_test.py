"""Products that a depthwise convolution computes for itself, and copies between layouts."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.operators.agreement import assert_agree
from tests.operators.runners import capture

CHANNELS = 17


def expansion(width, *arguments, activation=nn.ReLU6, bias=True):
    depthwise = nn.Conv2d(width, width, *arguments, groups=width)
    return nn.Sequential(nn.Conv2d(CHANNELS, width, 1, bias=bias), activation(), depthwise)


class Expansions(nn.Module):
    def __init__(self):
        super().__init__()
        # Each has a width, and then a size, a stride, a padding and a dilation.
        self.blocks = nn.ModuleList(
            [
                expansion(96, 3, 2, 1),
                expansion(69, (3, 5), (1, 2), (3, 4), (3, 2), activation=nn.SiLU),
                expansion(16, (2, 1), 3, (4, 1), activation=nn.Identity, bias=False),
            ]
        )
        self.same = expansion(CHANNELS, 5, 1, 2)

    def plain(self, x):
        return tuple(block(x) for block in self.blocks)

    def tangled(self, x):
        expand, activate, depthwise = self.same
        x = x.permute(0, 2, 3, 1).contiguous()
        scaled = F.linear(x, expand.weight.flatten(1)) * x + x.mean(3, keepdim=True)
        # The product runs later than this, and must not see it.
        x[:, 0] = 7
        read_twice = activate(expand(x.permute(0, 3, 1, 2)))
        return depthwise(scaled.permute(0, 3, 1, 2)), depthwise(read_twice) + read_twice

    def transposed(self, x):
        views = x.flatten(2).mT, x[:, 1:, 0].mT, x[0, :, :, ::2].permute(2, 0, 1)
        return tuple(view.contiguous() for view in views)


torch.manual_seed(0)
MODEL = Expansions().eval()
ENTRIES = ["plain", "tangled", "transposed"]


def captured():
    entries = [f"{name}(x: f32[B, {CHANNELS}, H, W])" for name in ENTRIES]
    return capture(MODEL, entries, {"B": (1, 3), "H": (2, 300), "W": (2, 200)})


def random(batch, height, width):
    return torch.randn(batch, CHANNELS, height, width, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("entry", ENTRIES)
def test_against_eager(load, entry):
    program = load()
    for size in [(1, 2, 2), (3, 5, 11), (1, 27, 3), (1, 3, 131), (1, 260, 2)]:
        inputs = (random(*size),)
        assert_agree(getattr(program, entry)(*inputs), getattr(MODEL, entry), inputs)


def test_results_do_not_depend_on_the_thread_count(load):
    first, *others = (load(threads).plain(random(1, 40, 29)) for threads in (1, 2, 5))
    torch.testing.assert_close(others, [first] * 2, rtol=0, atol=0)
