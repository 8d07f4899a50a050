"""Products of f64 and of integers, at sizes on both sides of every tile and block."""

import pytest
import torch

from tests.operators.runners import capture

TYPES = {"f64": torch.float64, "i64": torch.int64, "i32": torch.int32}


def products(self, a, b, c):
    return a @ b + 1, (a @ c.mT).clamp(min=0), a @ b[0], (a @ b).float()


def captured():
    model = type("Products", (torch.nn.Module,), {f"of_{name}": products for name in TYPES})
    entries = [f"of_{t}(a: {t}[2, M, K], b: {t}[2, K, N], c: {t}[2, N, K])" for t in TYPES]
    return capture(model(), entries, {"M": (2, 200), "K": (2, 300), "N": (2, 200)})


@pytest.mark.parametrize("name", TYPES)
def test_results_are_exact(load, name):
    program = load()
    # Whole numbers add up exactly in any order, and large integers wrap round.
    most = 2**20 if name == "f64" else torch.iinfo(TYPES[name]).max
    for m, k, n in [(2, 3, 2), (8, 2, 8), (7, 40, 70), (13, 128, 64), (101, 261, 83)]:
        shapes = (2, m, k), (2, k, n), (2, n, k)
        inputs = [torch.randint(-most, most, shape).to(TYPES[name]) for shape in shapes]
        actual = getattr(program, f"of_{name}")(*inputs)
        torch.testing.assert_close(actual, products(None, *inputs), rtol=0, atol=0)
