"""Small models for the tests of what a trained program does in Python."""

import torch
from torch import nn


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.left, self.right = (nn.Linear(4, 4) for _ in range(3))
        self.gain = nn.Parameter(torch.rand(4) + 1, requires_grad=False)

    def forward(self, x):
        hidden = torch.tanh(self.trunk(x)) * self.gain
        return self.left(hidden), self.right(hidden), hidden.argmax(1)

    def score(self, x):
        return self.trunk(x) @ (self.left.weight * 2)


class Regularised(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(4))
        self.norm, self.dropout = nn.BatchNorm1d(4), nn.Dropout(0.25)

    def forward(self, x):
        return self.dropout(x * self.scale), self.norm(x)

    def turns(self, x):
        kept = []
        for row in x:
            kept.append(self.dropout(row * self.scale))
        return torch.stack(kept)

    def noise(self, x):
        return torch.rand_like(x), torch.randn_like(x), torch.empty_like(x).bernoulli_(0.1)


class Learner(nn.Module):
    """Training learns `norm`'s statistics and `average`, while `h` is one stream's."""

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)
        self.register_buffer("average", torch.zeros(4))
        self.register_buffer("h", torch.zeros(4))

    def forward(self, x):
        if self.training:
            self.average.lerp_(x.detach()[0], 0.5)
        self.h = self.h + x.detach()[1]
        return self.norm(x) + self.average + self.h


class PartlyFrozen(nn.Sequential):
    def __init__(self):
        super().__init__(nn.BatchNorm1d(4).eval(), nn.BatchNorm1d(4))

    def forward(self, x):
        return super().forward(x)


def recurrence(x, weight, bias, rate):
    h = torch.zeros_like(bias)
    for step in x:
        h = torch.tanh(weight @ h + bias + step * rate)
    return h


class Gates(nn.Module):
    """The gates' gradient feeds a weight's, the projection's and, in two parts, the input's."""

    def __init__(self):
        super().__init__()
        self.project, self.recur = nn.Linear(4, 6), nn.Linear(3, 6)

    def forward(self, x):
        h, total = x.new_zeros(x.shape[1], 3), x.new_zeros(x.shape[1], 3)
        for value, gate in zip(*self.project(x).chunk(2, dim=2), strict=True):
            more, opening = self.recur(h).chunk(2, dim=1)
            h = torch.tanh(value + more) * torch.sigmoid(gate + opening)
            total = total + h
        return total / len(x)


def rectifies_its_argument(x, weight):
    return x.relu_() * weight
