import torch


def doubled_relu(x: torch.Tensor) -> torch.Tensor:
    return 2 * torch.relu(x)
