"""Attention that a model spells as products and a softmax."""

import pytest
import torch
from torch import nn

from tests.operators.runners import capture


class Spelled(nn.Module):
    def biased(self, q, k, v, bias):
        scores = (q @ k.mT / 4).unflatten(1, (3, 1)) + bias[:, None] + bias[:1, None].flip(4)
        return scores.flatten(1, 2).softmax(-1) @ v

    def filled(self, q, k, v, bias):
        return (0.25 * (q @ k.mT)).masked_fill(bias < 0, -torch.inf).softmax(-1) @ v

    def padded(self, q, k, v, bias):
        scores = torch.where(bias[:, 0, :1] > 0, torch.bmm(q[:, 0], k[:, 0].mT), -3.0)
        return torch.bmm(scores.softmax(2), v[:, 0])

    def not_attention(self, q, k, v, bias):
        scores = q @ k.mT / 4
        return scores.softmax(2) @ v, ((k.flip(2) @ q.mT).mT + bias).mul(0.5).softmax(3) @ v


MODEL = Spelled()
ENTRIES = ["biased", "filled", "padded", "not_attention"]


def captured():
    inputs = "q: f32[2, 3, L, 16], k: f32[2, 3, S, 16], v: f32[2, 3, S, 32], bias: f32[2, 1, L, S]"
    return capture(MODEL, [f"{name}({inputs})" for name in ENTRIES], dict.fromkeys("LS", (1, 200)))


def random(queries, keys):
    generator = torch.Generator().manual_seed(0)
    shapes = (3, queries, 16), (3, keys, 16), (3, keys, 32), (1, queries, keys)
    return [torch.randn(2, *shape, generator=generator) for shape in shapes]


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (2, 150), (49, 49), (70, 101)])
def test_against_eager(load, entry, queries, keys):
    inputs = random(queries, keys)
    # A row with no key at all, and a key that is NaN where it is hidden.
    inputs[3][0, 0, 0] = -torch.inf
    inputs[3][1, 0, :, -1] = -1
    inputs[1][1, :, -1] = torch.nan
    actual, expected = getattr(load(), entry)(*inputs), getattr(MODEL, entry)(*inputs)
    torch.testing.assert_close(actual, expected, equal_nan=True)
