"""A model that uses every kind of input: sources, a library, data and weights."""

import json
from pathlib import Path

import torch
from layers.doubling import doubled


class Scorer(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = json.loads((Path(__file__).parent / "sizes.json").read_text())
        self.linear = torch.nn.Linear(sizes["features"], 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return doubled(self.linear(x))
