"""The hand-written kernels, at sizes on both sides of each of their blocks and tiles."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.operators.agreement import assert_agree
from tests.operators.runners import capture


class Products(nn.Module):
    def __init__(self):
        super().__init__()
        self.smooth = nn.Conv2d(19, 70, 3, padding=(1, 2))
        self.strided = nn.Conv2d(3, 65, (5, 3), stride=(2, 3), padding=(3, 1), bias=False)
        self.dilated = nn.Conv2d(5, 7, (2, 3), dilation=(3, 2), padding="same")

    def matmul(self, a, b):
        return a @ b

    def winograd(self, x):
        return self.smooth(x)

    def direct(self, x):
        return self.strided(x)

    def spaced(self, x):
        return F.max_pool2d(self.dilated(x).relu(), 3, 2, 1)

    def attend(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v)

    def causal(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    def grouped(self, q, k, v):
        own = F.scaled_dot_product_attention(q, k, v, enable_gqa=True)
        one_head = (x[:, :1].expand(-1, 6, -1, -1) for x in (k, v))
        eleven = q.repeat(1, 2, 1, 1)[:, :11].cumsum(1) / 4
        many = F.scaled_dot_product_attention(eleven, k[:, :1], v[:, :1], enable_gqa=True)
        return own, many, F.scaled_dot_product_attention(q, *one_head, is_causal=True)

    def masked(self, q, k, v, bias):
        return F.scaled_dot_product_attention(q, k, v, bias)

    def padded(self, q, k, v, bias):
        return F.scaled_dot_product_attention(q, k, v, bias)


torch.manual_seed(0)
MODEL = Products().eval()


def captured():
    heads = "q: f32[B, 3, L, D], k: f32[B, 3, S, D], v: f32[B, 3, S, E]"
    entries = [
        "matmul(a: f32[B, M, K], b: f32[B, K, N])",
        "winograd(x: f32[B, 19, H, W])",
        "direct(x: f32[B, 3, H, W])",
        "spaced(x: f32[B, 5, H, W])",
        f"attend({heads})",
        f"causal({heads})",
        f"grouped({heads.replace('3, L', '6, L')})",
        f"masked({heads}, bias: f32[B, 1, L, S])",
        f"padded({heads}, bias: f32[B, 1, 1, S])",
    ]
    dims = {"B": (1, 4), "D": (1, 256), "E": (1, 256), "M": (0, 600), "K": (0, 1100)}
    return capture(MODEL, entries, dims | dict.fromkeys("NHWLS", (1, 600)))


def check(program, entry, *inputs):
    assert_agree(getattr(program, entry)(*inputs), getattr(MODEL, entry), inputs)


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def test_matrix_products(load):
    program = load()
    for rows, (depth, columns) in itertools.product(
        [0, 1, 2, 3, 5, 6, 8, 11, 97, 133, 270], [(0, 3), (1, 1), (17, 49), (513, 65), (64, 130)]
    ):
        batch = 1 + rows % 3
        check(program, "matmul", random(batch, rows, depth) / 8, random(batch, depth, columns))


@pytest.mark.parametrize(("entry", "channels"), [("winograd", 19), ("direct", 3), ("spaced", 5)])
def test_convolutions(load, entry, channels):
    program = load()
    for batch, height, width in [(1, 1, 1), (1, 7, 7), (3, 2, 37), (2, 9, 2), (1, 40, 35)]:
        check(program, entry, random(batch, channels, height, width))


def test_winograd_keeps_infinities_apart_from_nan(load):
    x = random(1, 19, 12, 12)
    x[0, 3, 2, 2], x[0, 4, 9, 9] = torch.inf, torch.nan
    actual = load().winograd(x)
    assert actual.isinf().sum() == actual.isnan().sum() == 9 * 70
    torch.testing.assert_close(actual, MODEL.smooth(x), equal_nan=True)


@pytest.mark.parametrize(
    ("queries", "keys", "key_width", "value_width"),
    [
        (1, 1, 16, 16),
        (1, 47, 32, 48),
        (2, 16, 64, 16),
        (2, 199, 32, 16),
        (1, 9, 5, 3),
        (17, 97, 7, 33),
        (130, 200, 32, 32),
    ],
)
def test_attention(load, queries, keys, key_width, value_width):
    program = load()
    q, k = random(2, 3, queries, key_width), random(2, 3, keys, key_width) + 0.1
    v = random(2, 3, keys, value_width).flip(0)
    check(program, "attend", q, k, v)
    check(program, "attend", q * 9, k, v)
    check(program, "causal", q, k, v)
    check(program, "grouped", torch.cat([q, q.flip(3)], 1), k, v)
    for entry, rows in (("masked", queries), ("padded", 1)):
        bias = random(2, 1, rows, keys)
        bias[bias > 0.5] = -torch.inf
        bias[1, :, 0] = -torch.inf
        bias[0, :, 16:32] = 0
        check(program, entry, q, k, v, bias)


def test_results_do_not_depend_on_the_thread_count(load):
    calls = {
        "matmul": (random(1, 200, 600), random(1, 600, 130)),
        "winograd": (random(2, 19, 30, 30),),
        "direct": (random(2, 3, 60, 60),),
        "causal": (random(2, 3, 150, 32),) * 3,
        "grouped": (random(2, 6, 1, 32), random(2, 3, 300, 32), random(2, 3, 300, 32)),
    }
    programs = [load(threads) for threads in (1, 2, 5)]
    for entry, inputs in calls.items():
        first, *others = (getattr(program, entry)(*inputs) for program in programs)
        torch.testing.assert_close(others, [first] * 2, rtol=0, atol=0, msg=entry)
