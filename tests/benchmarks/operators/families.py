"""One or two operators of each family, at ordinary sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

TYPES = {"f32": torch.float32, "f64": torch.float64, "i32": torch.int32, "i64": torch.int64}
ROWS, IMAGES, SQUARE = (512, 1024), (4, 64, 56, 56), (256, 256)


@dataclass(frozen=True)
class Family:
    """`run` takes two tensors of one type and shape, whose first axis has a range."""

    run: Callable[[Tensor, Tensor], Tensor]
    shape: tuple[int, ...] = ROWS
    kind: str = "f32"
    is_random: bool = False

    def entry(self, name: str) -> str:
        tensor = f"{self.kind}[{', '.join(['B', *map(str, self.shape[1:])])}]"
        return f"{name}(x: {tensor}, y: {tensor})"

    def inputs(self) -> list[Tensor]:
        values = torch.randn(2, *self.shape, generator=torch.Generator().manual_seed(0))
        return list((values * 20 if self.kind.startswith("i") else values).to(TYPES[self.kind]))


def _indices(y: Tensor, count: int) -> Tensor:
    return (y.abs() * 1e4).long() % count


def _filters(y: Tensor, *shape: int) -> Tensor:
    return y[0].flatten()[: torch.Size(shape).numel()].view(shape)


FAMILIES = {
    "arithmetic": Family(lambda x, y: x * y + 2),
    "integer_arithmetic": Family(lambda x, y: x * y // 7, kind="i64"),
    "comparison": Family(lambda x, y: torch.where(x > y, x, 0)),
    "cast": Family(lambda x, y: x.to(torch.float16)),
    "exponential": Family(lambda x, y: x.exp()),
    "logarithm": Family(lambda x, y: x.abs().log()),
    "trigonometry": Family(lambda x, y: x.sin() + y.cos()),
    "arctangent": Family(torch.atan2),
    "power": Family(lambda x, y: x.abs() ** y),
    "activation": Family(lambda x, y: F.gelu(x)),
    "exponential_f64": Family(lambda x, y: x.exp(), kind="f64"),
    "row_sums": Family(lambda x, y: x.sum(1)),
    "column_sums": Family(lambda x, y: x.sum(0)),
    "whole_sum": Family(lambda x, y: x.sum()),
    "variance": Family(lambda x, y: x.var(1)),
    "maximum": Family(lambda x, y: x.amax(1)),
    "argmax": Family(lambda x, y: x.argmax(1)),
    "scan": Family(lambda x, y: x.cumsum(1)),
    "column_scan": Family(lambda x, y: x.cumsum(0)),
    "softmax": Family(lambda x, y: x.softmax(1)),
    "log_softmax": Family(lambda x, y: x.log_softmax(1)),
    "channel_softmax": Family(lambda x, y: x.softmax(1), IMAGES),
    "layer_norm": Family(lambda x, y: F.layer_norm(x, x.shape[1:])),
    "group_norm": Family(lambda x, y: F.group_norm(x, 8), IMAGES),
    "transposition": Family(lambda x, y: x.mT.contiguous(), (1, *ROWS)),
    "channels_last": Family(lambda x, y: x.permute(0, 2, 3, 1).contiguous(), IMAGES),
    "concatenation": Family(lambda x, y: torch.cat([x, y], 1)),
    "padding": Family(lambda x, y: F.pad(x, (1, 1, 1, 1), "reflect"), IMAGES),
    "embedding": Family(lambda x, y: x[_indices(y[:, 0], x.shape[0])]),
    "gather": Family(lambda x, y: x.gather(1, _indices(y, 1024))),
    "scatter": Family(lambda x, y: x.scatter_add(1, _indices(y, 1024), y)),
    "sort": Family(lambda x, y: x.sort().values),
    "long_sort": Family(lambda x, y: x.sort().values, (1, 200_000)),
    "integer_sort": Family(lambda x, y: x.sort().values, (1, 200_000), "i64"),
    "topk": Family(lambda x, y: x.topk(10).values),
    "max_pooling": Family(lambda x, y: F.max_pool2d(x, 3, 2, 1), IMAGES),
    "mean_pooling": Family(lambda x, y: F.avg_pool2d(x, 2), IMAGES),
    "nearest": Family(lambda x, y: F.interpolate(x, scale_factor=2), IMAGES),
    "bilinear": Family(lambda x, y: F.interpolate(x, scale_factor=2, mode="bilinear"), IMAGES),
    "product": Family(torch.matmul, (1, 512, 512)),
    "batched_product": Family(torch.matmul, (96, 64, 64)),
    "product_f64": Family(torch.matmul, (1, *SQUARE), "f64"),
    "product_i32": Family(torch.matmul, (1, *SQUARE), "i32"),
    "product_i64": Family(torch.matmul, (1, *SQUARE), "i64"),
    "convolution": Family(lambda x, y: F.conv2d(x, _filters(y, 64, 64, 3, 3), padding=1), IMAGES),
    "grouped": Family(lambda x, y: F.conv2d(x, _filters(y, 64, 8, 3, 3), groups=8), IMAGES),
    "depthwise": Family(lambda x, y: F.conv2d(x, _filters(y, 64, 1, 3, 3), groups=64), IMAGES),
    "transposed": Family(
        lambda x, y: F.conv_transpose2d(x, _filters(y, 64, 32, 4, 4), None, 2, 1), IMAGES
    ),
    "volume": Family(lambda x, y: F.conv3d(x, _filters(y, 32, 16, 3, 3, 3)), (1, 16, 16, 32, 32)),
    "attention": Family(lambda x, y: F.scaled_dot_product_attention(x, y, y), (2, 8, 256, 64)),
    "fourier": Family(lambda x, y: torch.view_as_real(torch.fft.rfft(x))),
    "short_fourier": Family(lambda x, y: torch.view_as_real(torch.fft.rfft(x)), (8192, 64)),
    "uniform": Family(lambda x, y: torch.rand_like(x), is_random=True),
    "normal": Family(lambda x, y: torch.randn_like(x), is_random=True),
}


def _method(family: Family) -> Callable[..., Any]:
    return lambda self, x, y: family.run(x, y)


Operators = type("Operators", (nn.Module,), {name: _method(f) for name, f in FAMILIES.items()})
