"""Lets a size or a loop's index pick from a Python list of floats."""

from typing import Any

import numpy as np
import torch

from ...base.context import active
from ...sizes.oracle import MOST_ENUMERATED, SizeOracle


class NumberTable:
    """A list of floats, such as a schedule, which a symbolic index may read."""

    def __init__(self, items: Any) -> None:
        self.items = items

    @staticmethod
    def fits(items: Any) -> bool:
        if isinstance(items, np.ndarray):
            return items.ndim == 1 and items.dtype == np.float64
        return len(items) > MOST_ENUMERATED and all(isinstance(item, float) for item in items)

    def __getitem__(self, index: Any) -> Any:
        sizes = active(SizeOracle)
        position = sizes.expression(index) if isinstance(index, torch.SymInt) else 0
        if isinstance(position, int) or sizes.domain.values(position, MOST_ENUMERATED):
            return self.items[index]
        return torch.tensor(list(map(float, self.items)), dtype=torch.float64)[index].item()

    def __setitem__(self, index: Any, value: Any) -> None:
        self.items[index] = value

    def __delitem__(self, index: Any) -> None:
        del self.items[index]
