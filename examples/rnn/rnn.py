"""A recurrent network with a plain Python loop over time, which compiles once for every length."""

import torch
from torch import Tensor, nn


class GatedLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(2 * width, 2 * width)

    def forward(self, x: Tensor) -> Tensor:
        h = torch.zeros(x.shape[1], x.shape[2])
        outputs = []
        for step in x:
            keep, value = self.gates(torch.cat([step, h], dim=1)).chunk(2, dim=1)
            h = torch.lerp(torch.tanh(value), h, torch.sigmoid(keep))
            outputs.append(h)
        return torch.stack(outputs)


def build() -> nn.Module:
    layers = [GatedLayer(32) for _ in range(3)]
    return nn.Sequential(nn.Linear(1, 32), *layers, nn.Linear(32, 1)).eval()
