"""Models for the tests of calls, state and weights. Few exports, since each takes seconds."""

import collections
import dataclasses

import torch
from torch import nn

Pair = collections.namedtuple("Pair", "low high")


@dataclasses.dataclass
class Summary:
    total: torch.Tensor
    note: torch.Tensor | None
    rows: int


class Calls(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(5, 3)
        self.conv = nn.Conv2d(36, 4, 1)
        self.cnn = nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
        self.table = nn.Embedding(10, 4)

    def forward(self, x):
        return self.fc(x).relu()

    @torch.jit.export
    def twice(self, x):
        return x + x

    def channels(self, x):
        return self.conv(x)

    def images(self, x):
        return self.cnn(x)

    def branch(self, x):
        return x + 1 if x.shape[0] > 8 else x - 1

    def subtract(self, a, b):
        return a - b

    def derived(self, x, y):
        return x + y[::2]

    def aliases(self, x):
        product = x * x
        return product, product[1:], x, self.fc.bias

    def flagged(self, a, b, negate):
        return b - a if negate else a - 2 * b

    def scaled(self, x, factor, shift):
        return x * factor + shift

    def optional(self, x, bias=None, mode="add"):
        if bias is None:
            return -x
        return x + bias if mode == "add" else x * bias

    def keyed(self, inputs):
        return {"sum": inputs["a"] + inputs["b"], "rest": [inputs["a"] - inputs["b"], None]}

    def listed(self, items):
        return Pair(torch.minimum(*items), torch.maximum(*items))

    def records(self, pair, summary):
        return pair.high - pair.low + summary.total * summary.rows

    def top(self, x):
        return x.topk(2)

    def summary(self, x):
        return Summary(x.sum(), None, x.shape[0])

    def look_up(self, ids):
        return self.table(ids)

    def pick(self, x, index):
        return x.gather(0, index)

    def accumulate(self, total, x):
        total += x
        return total * 2

    def masks(self, a, b):
        counts = a.sum(), a.cumsum(0), a.float(), a.long().argmax(), torch.where(a, 1, 2)
        return *counts, ~a, a & b, a ^ b, a == b, a < b, (a | b).all(), torch.cat([a, b]).sum()


class Stateful(nn.Module):
    """It also has each kind of weight: tied, packed, unused, and buffers that stay."""

    def __init__(self):
        super().__init__()
        self.unused = nn.Linear(2, 2)
        self.head = nn.Linear(20, 18, bias=False)
        self.norm = nn.BatchNorm1d(20)
        self.embedding = nn.Embedding(18, 20)
        self.embedding.weight = self.head.weight
        self.mix = nn.Linear(20, 20)
        self.register_buffer("total", torch.ones(4))
        self.register_buffer("keys", torch.zeros(1, 2, 8, 3), persistent=False)
        self.register_buffer("values", torch.zeros(1, 2, 8, 3), persistent=False)

    def forward(self, ids):
        return self.head(self.norm(self.mix(self.embedding(ids))))

    def store(self, x):
        self.total.copy_(x)

    def add(self, x):
        self.total += x
        return self.total

    def remember(self, places, key, value):
        self.keys[:, :, places] = key
        self.values[:, :, places] = value
        return self.keys, self.values

    def add_row(self, ids):
        self.total += 1
        self.total += self.embedding(ids)[0, :4]


class Recurrent(nn.Module):
    """Each entry changes its buffers in another way."""

    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(4, 4)
        self.register_buffer("h", torch.rand(4))
        self.register_buffer("c", torch.rand(4))
        self.register_buffer("table", torch.rand(4), persistent=False)

    def rebinds(self, x):
        for row in x:
            self.h = torch.tanh(self.cell(self.h) + row)
        return self.h + self.c + self.table

    def in_place(self, x):
        for row in x:
            self.h += row
        self.c.data += self.h
        self.h = self.h.detach()
        return self.h + self.c

    def sets_data(self, x):
        self.h.data = self.h / 2 + x[0]
        return self.h + self.c

    def mixed(self, x):
        self.h.mul_(2)
        self.h = self.h + x[0]
        return self.h + self.c

    def settles(self, x):
        """It never does if `x` has a NaN."""
        self.h += 1
        (y,) = torch.while_loop(lambda y: ~(y.abs().max() < 0.1), lambda y: (y / 2,), (x,))
        return y + self.h


def recurrent():
    torch.manual_seed(0)
    return Recurrent().eval()


def examples():
    x = torch.ones(3)
    return {"records": (Pair(x, x), Summary(x, None, 4))}


def calls():
    torch.manual_seed(0)
    return Calls().eval()


def stateful(seed=0):
    torch.manual_seed(seed)
    model = Stateful().eval()
    model.norm.running_mean.uniform_()
    model.total.uniform_()
    return model
