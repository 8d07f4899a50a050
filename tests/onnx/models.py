"""Small models, each for one thing that export must carry over."""

import torch
import torch.nn.functional as F
from torch import nn


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))
        self.weight = nn.Parameter(torch.rand(3))

    def forward(self, weight):
        self.total += weight.sum(0) * self.weight
        weight.mul_(2)
        return self.total + 1


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(500, 20)
        self.head = nn.Linear(20, 500, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, ids):
        return self.head(self.tokens(ids))


class Ramp(nn.Module):
    def forward(self, count):
        return torch.arange(count).float()


class Ramped(nn.Module):
    """Its module needs a size that no tensor gives it."""

    def __init__(self):
        super().__init__()
        self.ramp = Ramp()

    def forward(self, x):
        return x + self.ramp(x.shape[0])[:, None]


def backwards(x):
    h, steps = x.new_zeros(3), []
    for t in reversed(range(x.shape[0])):
        h = torch.tanh(h + x[t])
        steps.append(h)
    return torch.stack(steps[::-1], dim=1)


def no_memory(x):
    y = torch.empty_like(x)
    for t in range(x.shape[0]):
        y[t] = x[t] * 2 if t % 3 == 1 else x[t] - t
    return y


def by_size(x):
    return x[:1] * 2 if x.shape[0] > 4 else x.flip(0)


def by_value(x):
    return torch.cond(x.sum() > 2, lambda y: y * 2, lambda y: y - 1, (x,))


def raises_after_a_loop(x):
    for row in x:
        if row.sum() > 0:
            return row
    raise ValueError("no row is positive")


def until_small(x):
    return torch.while_loop(lambda y: y.sum() > 0.5, lambda y: (y / 2,), (x,))


def passes_through(x):
    return x, x, torch.ones(2), x[::2].reshape(-1)


def attends(x):
    y = x[None, None]
    hidden = (x[:, 0] > 0.5)[:, None].expand(-1, x.shape[0])
    causal = F.scaled_dot_product_attention(y, y, y, is_causal=True)
    return causal, F.scaled_dot_product_attention(y, y, y, hidden)


def convolves(x):
    image, filters = x[None, None], torch.arange(8.0).reshape(2, 1, 2, 2)
    padded = F.conv2d(image, filters, stride=2, padding=(3, 1), dilation=(2, 1))
    same = F.conv2d(image, filters, padding="same")
    return padded, same, F.conv2d(same.repeat(1, 2, 1, 1).sin(), filters.view(2, 2, 1, 2), groups=2)


def gamma(x):
    return torch.lgamma(x)


def determinant(x):
    return torch.linalg.det(x)


def optional(x, y=None):
    return x if y is None else x + y
