"""A model that needs LibTorch."""

from collections.abc import Callable

import torch


def build() -> Callable[[torch.Tensor], torch.Tensor]:
    return lambda x: torch.linalg.inv(x)
