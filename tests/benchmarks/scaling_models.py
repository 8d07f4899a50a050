"""Models whose size is in their name, such as `stacked_rnn_32` for 32 layers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .workloads import WORKLOADS


def _chain(nodes: int) -> Callable[[Tensor], Tensor]:
    def forward(x: Tensor) -> Tensor:
        # A `while` over plain numbers is unrolled, so the graph has no loop.
        pending, y = [x] * (nodes // 2), x
        while pending:
            y = y.tanh() + pending.pop()
        return y

    return forward


def _branches(count: int) -> Callable[[Tensor], Tensor]:
    def forward(x: Tensor) -> Tensor:
        for step in list(range(count)):
            if x[0, step % 32] > 0:
                x = x.tanh() + step
            else:
                x = x.sin() - step
                x[0] = 0
        return x

    return forward


def _mlp_on_meta(width: int) -> Any:
    with torch.device("meta"):
        return WORKLOADS["mlp"][0](width=width)


def __getattr__(name: str) -> Callable[[], Any]:
    family, _, size = name.rpartition("_")
    if family == "chain":
        return partial(_chain, int(size))
    if family == "branches":
        return partial(_branches, int(size))
    if family == "wide_mlp":
        return partial(WORKLOADS["mlp"][0], width=int(size))
    if family == "meta_mlp":
        return partial(_mlp_on_meta, int(size))
    if family in WORKLOADS:
        return partial(WORKLOADS[family][0], layers=int(size))
    raise AttributeError(name)
