"""A model with repeated modules, a loop, and a name that looks like markup."""

import torch
from torch import nn

ODD_NAME = '<b id="odd">&amp;\\N</script>'


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(64, 128)
        self.down = nn.Linear(128, 64)
        self.norm = nn.LayerNorm(64)

    def forward(self, x):
        y = self.up(x)  # up
        y = self.down(torch.relu(y))
        return self.norm(x + y)  # norm


class Recurrence(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(64, 64)

    def forward(self, x):
        h = x.new_zeros(x.shape[0], 64)
        for t in range(x.shape[1]):
            h = torch.tanh(self.cell(h) + x[:, t])
        return h


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(), Block())
        self.summary = Recurrence()
        self.add_module(ODD_NAME, nn.Linear(64, 2))
        self.unused = nn.Identity()

    def forward(self, x):
        return getattr(self, ODD_NAME)(self.summary(self.blocks(x)))


def build():
    torch.manual_seed(0)
    return Net().eval()
