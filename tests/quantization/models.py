import torch
from torch import nn
from torch.nn import functional


class Products(nn.Module):
    """Widths that fit no group, panel or block, in both layouts, and parts of one matrix."""

    def __init__(self):
        super().__init__()
        self.deep = nn.Linear(1101, 130)
        self.ragged = nn.Linear(33, 17, bias=False)
        self.columns = nn.Parameter(torch.randn(64, 64) / 8)
        self.joined = nn.Parameter(torch.randn(70, 96) / 8)

    def operands(self, x):
        yield x, self.deep.weight.T
        yield x[:, :33], self.ragged.weight.T
        yield x[:, 100:164], self.columns
        yield x[:, :96], self.joined[32:].T
        yield x[:, :96], self.joined[5:25].T
        yield x[:, :40], self.joined[:, 32:72].T

    def forward(self, x):
        return [left @ right for left, right in self.operands(x)]


class OnTheLeft(nn.Module):
    def __init__(self):
        super().__init__()
        self.vector, self.matrix, self.batch, self.transposed = (
            nn.Parameter(torch.randn(50, 70) / 8) for _ in range(4)
        )
        self.register_buffer("codes", torch.randint(-128, 128, (50, 70), dtype=torch.int8))
        self.register_buffer("scales", torch.rand(50, 1) / 1000)

    def forward(self, x):
        scaled = (self.codes.float() * self.scales) @ x[0]
        x = x.to(self.vector.dtype)
        products = self.vector @ x[0, :, 0], self.matrix @ x[0], self.batch @ x
        return *products, self.transposed.T @ x[:, :50], scaled


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(100, 48)
        self.up, self.down = nn.Linear(48, 80), nn.Linear(80, 48)
        self.norm = nn.LayerNorm(48)
        self.head = nn.Linear(48, 100, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, ids):
        x = self.tokens(ids)
        return self.head(self.norm(x + self.down(functional.gelu(self.up(x)))))


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.filters = nn.Conv1d(20, 32, 3, padding=1)
        self.points = nn.Conv1d(32, 40, 1)
        self.lstm = nn.LSTM(40, 36, batch_first=True)
        self.gru = nn.GRU(36, 40, batch_first=True)
        self.attention = nn.MultiheadAttention(40, 2, batch_first=True)

    def forward(self, x):
        x = self.points(self.filters(x.transpose(1, 2)).relu()).transpose(1, 2)
        x = self.gru(self.lstm(x)[0])[0]
        return self.attention(x, x, x, need_weights=False)[0]


class Filters(nn.Module):
    """Both kinds of convolution, with channels and columns that fit no group, panel or block."""

    def __init__(self):
        super().__init__()
        self.winograd = nn.Conv2d(70, 83, 3, padding=1)
        self.strided = nn.Conv2d(70, 67, (5, 3), stride=2, padding=2, dilation=(1, 2))
        self.shallow = nn.Conv2d(3, 17, 7, padding=3)
        self.line = nn.Conv1d(70, 40, 4)

    def forward(self, x):
        x = x.to(self.line.weight.dtype)
        return self.winograd(x), self.strided(x), self.shallow(x[:, :3]), self.line(x[:, :, 0])


class FiltersByHand(nn.Module):
    def __init__(self):
        super().__init__()
        for name, taps in {"square": (3, 3), "line": (2,), "point": (1, 1)}.items():
            self.register_buffer(name, torch.randint(-128, 128, (40, 70, *taps), dtype=torch.int8))
        self.register_buffer("scales", torch.rand(40, 1, 1, 1) / 2000)
        self.register_buffer("halves", torch.randn(40, 70, 3, 3).half() / 20)

    def forward(self, x):
        return (
            functional.conv2d(x, self.square.float() * self.scales, padding=1),
            functional.conv1d(x[:, :, 0], self.line.float()) / 1024,
            functional.conv2d(x, self.scales * self.point.float()),
            functional.conv2d(x, self.halves.float(), padding=1),
            functional.conv2d(x, self.halves.float(), stride=2),
        )


class ByHand(nn.Module):
    """Narrow weights that the model widens itself."""

    def __init__(self):
        super().__init__()
        for name in ("rows", "columns", "whole", "integers"):
            self.register_buffer(name, torch.randint(-128, 128, (131, 131), dtype=torch.int8))
        self.integers[:2] = torch.tensor([[-128], [127]])
        self.register_buffer("scales", torch.rand(131) / 100)
        self.register_buffer("halves", torch.randn(131, 131).half())
        self.register_buffer("table", torch.randn(131, 131).bfloat16())

    def forward(self, x, codes):
        return (
            functional.linear(x, self.rows.float() * self.scales[:, None]),
            x @ (self.scales * self.columns.float()),
            x @ (self.whole.float().t() * 0.01),
            x @ self.halves.float().t(),
            self.table.float()[codes[:, 0].long() % 131],
            codes.int() @ self.integers.int().t(),
        )


def _seeded(kind, dtype=None):
    torch.manual_seed(0)
    return kind().eval().to(dtype=dtype)


def products():
    return _seeded(Products)


def on_the_left():
    return _seeded(OnTheLeft)


def on_the_left_f16():
    return _seeded(OnTheLeft, torch.float16)


def language_model():
    return _seeded(LanguageModel)


def language_model_bf16():
    return _seeded(LanguageModel, torch.bfloat16)


def language_model_f16():
    return _seeded(LanguageModel, torch.float16)


def layers():
    return _seeded(Layers)


def filters():
    return _seeded(Filters)


def filters_bf16():
    return _seeded(Filters, torch.bfloat16)


def filters_by_hand():
    return _seeded(FiltersByHand)


def by_hand():
    return _seeded(ByHand)
