"""A two-layer classifier. Capture seeds PyTorch, so every build gets the same weights."""

from torch import nn


def build() -> nn.Module:
    return nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 3), nn.Softmax(dim=-1)).eval()
