"""Convolutions that have a method of their own, and the views between them."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.operators import runners


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 12, 3, padding=1)
        self.few = nn.Conv2d(12, 3, (2, 3), (2, 1), (1, 3), (1, 2))
        self.grouped = nn.Conv2d(12, 8, (3, 2), (1, 2), 1, groups=4)
        self.transposed = nn.ConvTranspose2d(12, 5, (3, 4), 2, 1, (1, 0))
        self.wide = nn.Conv2d(3, 69, 1)
        self.depthwise = nn.Conv2d(69, 69, (3, 5), (2, 1), (3, 4), (1, 2), groups=69)
        self.along = nn.Conv1d(40, 40, 4, 2, 5, groups=40)
        self.register_buffer("rows", torch.tensor([2, 0, 2, 1, 2]))

    def few_filters(self, x):
        return self.few(self.first(x))

    def each_channel(self, x):
        x = self.wide(x)
        return self.depthwise(x).relu(), self.along(x[:, :40].flatten(2))

    def groups(self, x):
        return self.grouped(self.first(x))

    def transposes(self, x):
        return self.transposed(self.first(x))

    def reshapes(self, x):
        x = self.first(x)
        grown = F.interpolate(x, scale_factor=2).relu()
        shuffled = x.unflatten(1, (3, 4)).transpose(1, 2).flatten(1, 2)
        merged = x.transpose(2, 3).flatten(2)[..., None].sin()
        return grown, shuffled + x, merged, F.pixel_shuffle(x, 2)

    def scatters(self, x):
        source = x.flatten(1).repeat(1, 5)[:, :185].unflatten(1, (5, 37))
        own = (source * 3).long().abs() % 3
        zeros = source.new_zeros(len(x), 3, 37)
        return zeros.index_add(1, self.rows, source), zeros.scatter_add(1, own, source)


ENTRIES = ["few_filters", "each_channel", "groups", "transposes", "reshapes", "scatters"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    torch.manual_seed(0)
    model = Images().requires_grad_(False)
    entries = [f"{name}(x: f32[B, 3, H, 7])" for name in ENTRIES]
    captured = runners.capture(model, entries, {"B": (1, 3), "H": (2, 40)})
    return model, runners.compiled(captured, tmp_path_factory.mktemp("program"))


@pytest.mark.parametrize("name", ENTRIES)
@pytest.mark.parametrize(("batch", "height"), [(1, 2), (3, 11)])
def test_against_eager(name, batch, height, built):
    model, run = built
    x = torch.randn(batch, 3, height, 7, generator=torch.Generator().manual_seed(0))
    expected = getattr(model, name)(x)
    expected = [expected] if torch.is_tensor(expected) else list(expected)
    torch.testing.assert_close(run(name, [x]), expected)
