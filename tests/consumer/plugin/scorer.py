from collections.abc import Callable

import torch


def build() -> Callable[[torch.Tensor], torch.Tensor]:
    return lambda x: 3 * x
