"""A small RNN that learns to follow a signal through noise. Its result is the loss."""

import torch
from torch import Tensor, nn


class Smoother(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.drive = nn.Linear(1, width)
        self.recur = nn.Linear(width, width, bias=False)
        self.read = nn.Linear(width, 1)

    def forward(self, x: Tensor, target: Tensor) -> Tensor:
        h = x.new_zeros(x.shape[1], self.recur.in_features)
        history = []
        for step in self.drive(x):
            h = torch.tanh(step + self.recur(h))
            history.append(h)
        return nn.functional.mse_loss(self.read(torch.stack(history)), target)


def build() -> Smoother:
    return Smoother()
