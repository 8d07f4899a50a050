"""What is timed on a GPU besides the benchmark models, in plain PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Product(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a @ b


class Attention(nn.Module):
    def __init__(self, is_causal: bool) -> None:
        super().__init__()
        self.is_causal = is_causal

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(q, k, v, is_causal=self.is_causal)


class Layers(nn.Module):
    """The input's type and shape choose the layer. A product is a type, rows, depth and columns."""

    def __init__(self, products: list[tuple[torch.dtype, int, int, int]]) -> None:
        super().__init__()
        kinds = list(dict.fromkeys((dtype, k, n) for dtype, _, k, n in products))
        self.layers = nn.ModuleList(nn.Linear(k, n).to(dtype) for dtype, k, n in kinds)
        self.numbers = {(dtype, m, k): kinds.index((dtype, k, n)) for dtype, m, k, n in products}

    def layer_for(self, x: Tensor) -> nn.Module:
        return self.layers[self.numbers[(x.dtype, *x.shape)]]

    def forward(self, x: Tensor) -> Tensor:
        return self.layer_for(x)(x)


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


class DecoderLayer(nn.Module):
    """Llama's, with four query heads to each head of the cache."""

    def __init__(self, batch: int, context: int, width: int, head_width: int) -> None:
        super().__init__()
        self.head_width = head_width
        self.attention_norm = nn.RMSNorm(width, 1e-5)
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width // 4, bias=False)
        self.value = nn.Linear(width, width // 4, bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.ffn_norm = nn.RMSNorm(width, 1e-5)
        self.gate = nn.Linear(width, 4 * width, bias=False)
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(4 * width, width, bias=False)
        # As a prompt would have left them.
        for name in ("keys", "values"):
            shape = (batch, width // head_width // 4, context, head_width)
            self.register_buffer(name, torch.randn(shape))

    def forward(self, x: Tensor, length: int, cos: Tensor, sin: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        q, k, v = (
            linear(normed).view(len(x), -1, self.head_width)
            for linear in (self.query, self.key, self.value)
        )
        self.keys[:, :, length - 1] = _rotated(k, cos, sin)
        self.values[:, :, length - 1] = v
        mixed = F.scaled_dot_product_attention(
            _rotated(q, cos, sin)[:, :, None],
            self.keys[:, :, :length],
            self.values[:, :, :length],
            enable_gqa=True,
        )
        x = x + self.merge(mixed.flatten(1))
        normed = self.ffn_norm(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))


class Decoder(nn.Module):
    """Scores the token after the first `length`. To repeat a step changes nothing."""

    def __init__(self, batch: int, context: int, width: int, head_width: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(4 * width, width)
        self.layers = nn.ModuleList(
            DecoderLayer(batch, context, width, head_width) for _ in range(2)
        )
        self.norm = nn.RMSNorm(width, 1e-5)
        self.head = nn.Linear(width, 4 * width, bias=False)
        rates = 1e4 ** -(torch.arange(0, head_width, 2) / head_width)
        angles = torch.outer(torch.arange(context), rates)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, token: Tensor, length: int) -> Tensor:
        x = self.tokens(token)
        for layer in self.layers:
            x = layer(x, length, self.cos[length - 1], self.sin[length - 1])
        return self.head(self.norm(x))
