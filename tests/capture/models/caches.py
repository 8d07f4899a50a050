"""What a call keeps for its sizes is ignored if it is only a cache, and is otherwise refused."""

import torch
from torch import nn

from tests.capture.expected import expect

TWO = {"H": (2, 64), "W": (2, 64)}


@expect(variants=1)
class KeyedByALength(nn.Module):
    length = angles = None

    def forward(self, x):
        if len(x) != self.length:
            self.length, self.angles = len(x), torch.arange(len(x))[:, None].cos()
        return x * self.angles


@expect("forward(x: f32[H, W])", dims=TWO, at=(2, 3, {"H": 3, "W": 8}, {"H": 8, "W": 3}))
class KeyedByItsShape(nn.Module):
    def __init__(self):
        super().__init__()
        self.masks = [torch.zeros(0)]

    def forward(self, x):
        x = x[::2]
        if self.masks[0].shape != x.shape:
            self.masks[0] = torch.ones(x.shape).tril()
        return x * self.masks[0]


@expect("forward(x: f32[H, W])", dims=TWO, at=(2, 3, {"H": 3, "W": 8}, {"H": 8, "W": 3}))
class KeepsAGridForEachLevel(nn.Module):
    def __init__(self):
        super().__init__()
        self.grids = [torch.zeros(0)] * 2

    def forward(self, x):
        levels = [x[::2, ::2], x[::4, ::4]]
        for i, level in enumerate(levels):
            if self.grids[i].shape != level.shape:
                self.grids[i] = torch.ones(level.shape).tril()
        return [level * grid for level, grid in zip(levels, self.grids, strict=True)]


@expect(at=(3, 17, 1, 66, 5))
class GrowsToTheLongest(nn.Module):
    longest = 0

    def table(self, length):
        angles = torch.outer(torch.arange(length), torch.tensor([0.5, 0.25]))
        return torch.cat([angles, angles[:, :1]], 1).cos()

    def forward(self, x):
        if len(x) > self.longest:
            self.longest, self.rows = len(x), self.table(len(x))
        return x * self.rows[: len(x)]


@expect(refusal="that an earlier call left")
class StretchesToTheLongest(GrowsToTheLongest):
    def table(self, length):
        return super().table(length) / length


@expect(refusal="that an earlier call left")
class CountsBackFromTheLongest(GrowsToTheLongest):
    def table(self, length):
        return super().table(length).flip(0)


@expect(refusal="that an earlier call left")
class NormalisesOverTheLongest(GrowsToTheLongest):
    def table(self, length):
        return super().table(length).softmax(0)


@expect(loops=1)
class KeepsItsLastList(nn.Module):
    def forward(self, x):
        self.rows = [row * 2 for row in x]
        return torch.stack(self.rows)


@expect(refusal="list that an earlier call left")
class MeasuresItsLastList(nn.Module):
    rows = None

    def forward(self, x):
        count = len(self.rows or x)  # here
        self.rows = [row * 2 for row in x]
        return x * count


@expect("forward(x: f32[H, W])", dims=TWO, refusal="that an earlier call left")
class KeyedByTooLittle(nn.Module):
    rows = ramp = None

    def forward(self, x):
        if len(x) != self.rows:  # here
            self.rows, self.ramp = len(x), torch.arange(len(x))[:, None] / x.shape[1]
        return x * self.ramp


@expect(refusal="that an earlier call left")
class CachesAnArgument(nn.Module):
    length = first = None

    def forward(self, x):
        if len(x) != self.length:  # here
            self.length, self.first = len(x), x * 2
        return x * self.first


@expect(refusal="that an earlier call left")
class ChangesItsCacheOnAHit(nn.Module):
    length = ones = None

    def forward(self, x):
        is_hit = len(x) == self.length  # here
        ones = self.ones if is_hit else torch.ones(len(x), 1)
        self.length, self.ones = len(x), ones * 2 if is_hit else ones
        return x * ones


@expect(refusal="that an earlier call left")
class MindsOneEarlierLength(nn.Module):
    length = 0

    def forward(self, x):
        y = -x if self.length == 777 else x  # here
        self.length = len(x)
        return y


@expect(refusal="that an earlier call left")
class ComparesTwoEarlierLengths(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = [], [0]

    def forward(self, x):
        y = -x if self.first and self.first[0] != self.last[0] else x  # here
        self.first[:], self.last[0] = self.first or [len(x)], len(x)
        return y


@expect(refusal="that an earlier call left|self.gain")
class ChangesAConstantAfterUse(nn.Module):
    gain = None

    def forward(self, x):
        gain = torch.ones(3) if self.gain is None else self.gain
        self.gain = gain if self.gain is None else gain * 2
        return x * gain


@expect(variants=1)
class RecordsBesideARecurrentLayer(nn.GRU):
    def __init__(self):
        super().__init__(3, 2)

    def forward(self, x):
        self.outputs, _ = super().forward(x)
        return self.outputs


@expect()
class CachesALookUp(nn.Embedding):
    rows = None

    def __init__(self):
        super().__init__(4, 3)
        self.register_buffer("order", torch.tensor([2, 0, 3]))

    def forward(self, x):
        if self.rows is None:
            self.rows = self.weight[self.order]
        return x @ self.rows
