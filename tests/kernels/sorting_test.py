"""`topk` and `argsort` give the stable order, in which NaN is largest and zeros are equal."""

import math

import pytest
import torch

from tests.operators import runners


def ordered(x, wide, whole, like):
    k = like.shape[0]
    tops = x.topk(k), wide.topk(k, largest=False), whole.topk(k, 0)
    return *(top.indices for top in tops), x.argsort(dim=1, stable=True)


def captured():
    entry = "forward(x: f32[2, N], wide: f64[2, N], whole: i64[N, 2], like: f32[K])"
    return runners.capture(ordered, [entry], {"N": (1, 5000), "K": (0, 5000)})


def lines(kind, count):
    """The wide ones have neighbours that differ only in their last bits."""
    nudges = torch.randint(4, (2, count))
    if kind == "special":
        special = torch.tensor([0.0, -0.0, 1, -1, math.inf, -math.inf, math.nan, -math.nan])
        x = special[torch.randint(len(special), (2, count))]
        whole = torch.tensor([-(2**63), -1, 0, 2**63 - 4])[torch.randint(4, (2, count))] + nudges
    else:
        ramp = torch.arange(count) / 64
        x = torch.randn(2, count) * 30 if kind == "distinct" else torch.stack([ramp, -ramp])
        whole = x.long()
    return x, x.double() * (1 + nudges.double() * 2**-52), whole.T.contiguous()


@pytest.mark.parametrize("kind", ["distinct", "sorted", "special"])
def test_the_first_of_the_stable_order(load, kind):
    program = load()
    sizes = [(1, 1), (8, 0), (8, 2), (8, 8), (64, 4), (65, 4), (200, 50), (200, 200), (1100, 3)]
    for count, k in [*sizes, (300, 299), (5000 if runners.DEVICE == "cpu" else 1100, 100)]:
        x, wide, whole = lines(kind, count)
        expected = [
            x.argsort(dim=1, descending=True, stable=True)[:, :k],
            wide.argsort(dim=1, stable=True)[:, :k],
            whole.argsort(dim=0, descending=True, stable=True)[:k],
            x.argsort(dim=1, stable=True),
        ]
        actual = program.forward(x, wide, whole, torch.empty(k))
        torch.testing.assert_close(actual, expected, msg=f"{k} of {count}: {{}}".format)
