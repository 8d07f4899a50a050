"""A cache that is full when the model is made must hold what a miss would put there."""

import torch
from torch import nn

from tests.capture.expected import expect

IMAGE = "forward(x: f32[B, 1, 8*H, 8*W])"
ANY_IMAGE = "forward(x: f32[B, 1, H, W])"
CELLS = {"B": (1, 2), "H": (1, 20), "W": (1, 20)}
PIXELS = {"B": (1, 2), "H": (9, 200), "W": (9, 200)}
SOME = (1, {"B": 1, "H": 4, "W": 3}, {"H": 3, "W": 4}, {"H": 4, "W": 3}, 4)
STALE = "the cache self.* was filled when the model was made"


class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        self.levels = nn.ModuleList(nn.Conv2d(1, 2, 3, step, 1) for step in (2, 4, 8))
        self.register_buffer("anchors", torch.rand(3, 2, 1, 1))
        self.grids, self.scales = [torch.empty(0)] * 3, [torch.empty(0)] * 3

    def forward(self, x):
        boxes = []
        for i, level in enumerate(self.levels):
            y = level(x)
            if self.grids[i].shape[2:] != y.shape[2:]:
                places = torch.meshgrid(*map(torch.arange, y.shape[2:]), indexing="ij")
                self.grids[i] = torch.stack(places)[None] - 0.5
                self.scales[i] = (self.anchors[i] * 2**i).expand(1, *y.shape[1:])
            boxes.append(((y + self.grids[i]) * self.scales[i]).flatten(2))
        return torch.cat(boxes, 2)


@expect(IMAGE, dims=CELLS, at=SOME, variants=1)
class ColdPyramid(Pyramid):
    pass


@expect(IMAGE, dims=CELLS, at=SOME, variants=1)
class WarmPyramid(Pyramid):
    def __init__(self):
        super().__init__()
        self(torch.zeros(1, 1, 32, 24))


@expect(ANY_IMAGE, dims=PIXELS, at=({"H": 31, "W": 24}, {"H": 25, "W": 23}, 9, 32), variants=1)
class WarmPyramidOfRoundedSizes(WarmPyramid):
    pass


@expect(IMAGE, dims=CELLS, refusal=STALE)
class ChangesAnchorsAfterItsWarmUp(WarmPyramid):
    def __init__(self):
        super().__init__()
        self.anchors *= 2


@expect(IMAGE, dims=CELLS, refusal=STALE)
class HasOneCellOutOfPlace(WarmPyramid):
    def __init__(self):
        super().__init__()
        self.grids[2][0, 1, 3, 2] += 1e-6


@expect(IMAGE, dims=CELLS, at=SOME, variants=1)
class KeyedByTheWholeShape(nn.Module):
    def __init__(self):
        super().__init__()
        self.shape, self.cache = None, None
        self(torch.rand(1, 1, 32, 24))

    def forward(self, x):
        self.features = y = x[:, :, ::8, ::8] * 2
        if self.shape != y.shape:
            rows, columns = (torch.arange(n) / n for n in y.shape[2:])
            self.shape, self.cache = y.shape, {"rows": rows[:, None], "columns": columns}
        return y * self.cache["rows"] + self.cache["columns"]


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rates", torch.tensor([1.0, 0.1, 0.01]), persistent=False)
        self.grow(16)

    def grow(self, length):
        self.longest = length
        self.register_buffer("table", self.angles(length).cos(), persistent=False)

    def angles(self, length):
        return torch.outer(torch.arange(length), self.rates)

    def forward(self, x):
        if len(x) > self.longest:
            self.grow(len(x))
        return x * self.table[: len(x)]


@expect(at=(3, 16, 17, 1, 66, 16), variants=1)
class OutgrowsItsFirstTable(Rotary):
    pass


@expect(refusal=STALE)
class StartsWithAnotherTable(Rotary):
    def __init__(self):
        super().__init__()
        self.table = self.angles(16).sin()


@expect(refusal=STALE)
class ClaimsALongerTable(Rotary):
    def __init__(self):
        super().__init__()
        self.table = self.angles(20).cos()


@expect(refusal="the cache table is in the state dict")
class SavesItsTable(Rotary):
    def grow(self, length):
        self.longest = length
        self.register_buffer("table", self.angles(length))


@expect(at=(3, 8, 17, 2), variants=1)
class OutgrowsASquareMask(nn.Module):
    def __init__(self):
        super().__init__()
        self.mask = self.made(8)

    def made(self, length):
        return torch.ones(length, length).tril()

    def forward(self, x):
        if len(self.mask) < len(x):
            self.mask = self.made(len(x))
        return self.mask[: len(x), : len(x)] @ x


@expect(refusal="earlier call left|later calls depend")
class SumsAcrossASquareMask(OutgrowsASquareMask):
    def made(self, length):
        return super().made(length).T @ super().made(length)


@expect(refusal="earlier call left|later calls depend")
class StretchesItsFirstTable(Rotary):
    def angles(self, length):
        return super().angles(length) / length


@expect("forward(x: f32[T, 3])", "other(x: f32[T, 3])", at=(16, 3, 17, 20))
class WarmsTwoEntries(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Rotary(), Rotary()
        self.second.grow(5)

    def forward(self, x):
        return self.first(x)

    def other(self, x):
        return self.second(x)


@expect(at=(5, 3, 5))
class CountsCallsBesideAWarmCache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.ramp = torch.empty(0, 1)
        self(torch.ones(5, 3))

    def forward(self, x):
        if len(self.ramp) != len(x):
            self.ramp = torch.linspace(0, 1, len(x))[:, None]
        self.calls += 1
        return x * self.ramp * self.calls


@expect(refusal="earlier call left|later calls depend")
class WarmsACacheOfItsArgument(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.empty(0, 3)
        self(torch.ones(5, 3))

    def forward(self, x):
        if len(self.first) != len(x):
            self.first = x * 2
        return x * self.first
