"""A model whose calls can last for ever, for the tests of cancelling and the soak."""

import torch
from torch import nn

WIDTH = 64
PLACES = 512


def count_down(left, *carried, step=lambda: ()):
    """Takes `left` turns, which for a NaN is for ever."""
    return torch.while_loop(
        lambda left, *_: left != 0, lambda left, *rest: (left - 1, *step(*rest)), (left, *carried)
    )


class Served(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(WIDTH, 256)
        self.gain = nn.Parameter(torch.ones(256))
        self.cell = nn.Linear(16, 16, bias=False)
        for name, shape in {
            "cache": (2, PLACES, 16),
            "calls": (),
            "sliced": (2, 64, 8),
            "scattered": (4, 256),
            "history": (4, 64, 16),
            "hidden": (4, 16),
        }.items():
            self.register_buffer(name, torch.zeros(shape), persistent=False)

    def forward(self, x):
        return self.linear(x) * (self.gain * self.gain)

    def remember(self, places, left):
        """Adds 1 + `left` to the cache at each place."""
        ones = torch.ones(2, places.shape[0], 16)
        self.calls += 1
        self.cache.index_add_(1, places, ones)
        _, cache = count_down(left, self.cache, step=lambda c: (c.index_add(1, places, ones),))
        self.cache.copy_(cache)
        return self.calls * 1

    def overwrite(self, x, index, turns, left):
        """Writes the state in place in each of the other ways."""
        self.sliced[:, 3:40:4] = x[:2, None, :8]
        self.sliced[1, turns] += 1
        self.scattered.scatter_(1, index, x[:, :3])
        for t in range(turns):
            self.history[:, t] = self.history[:, t] * 0.5 + x
            self.hidden.copy_(self.hidden * 0.5 + x)
        return count_down(left)[0]

    def recur(self, h, steps):
        for _ in range(steps):
            h = self.cell(h).tanh()
        return h

    def attend(self, x):
        return nn.functional.scaled_dot_product_attention(x, x, x)


def served():
    torch.manual_seed(0)
    return Served().eval()
