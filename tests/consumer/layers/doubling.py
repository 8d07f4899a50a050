import torch
from activations import activate


def doubled(x: torch.Tensor) -> torch.Tensor:
    return 2 * activate(x)
