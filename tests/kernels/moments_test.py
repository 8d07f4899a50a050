"""Sums, variances and norms, on data whose mean dwarfs its spread."""

import pytest
import torch
import torch.nn.functional as F

from tests.operators import runners
from tests.operators.agreement import ERROR_RATIO, assert_agree


class Moments(torch.nn.Module):
    def spreads(self, x):
        return [*torch.std_mean(x, 1), x.var(0), x.std()]

    def sums(self, x):
        return [x.mean(0), x.sum(1)]

    def layer(self, x):
        return F.layer_norm(x, x.shape[1:])

    def group(self, x):
        return F.group_norm(x.view(4, 6, -1), 2)

    def batch(self, x):
        return F.batch_norm(x, None, None, training=True)

    def trained(self, x):
        return [x.std(1), self.layer(x)]


def captured():
    entries = [f"{name}(x: f32[N, 768])" for name in ("layer", "batch", "sums", "trained")]
    entries += ["spreads(x: f32[N, M])", "sums(x: f32[5, M])", "group(x: f32[4, 768])"]
    entries += ["spreads(x: f64[8, 768])", "layer(x: f64[8, 768])"]
    dims = {"N": (6, 2048), "M": (2, 2048)}
    return runners.capture(Moments(), entries, dims, backward=["trained"])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return runners.load(captured(), tmp_path_factory.mktemp("program"))


def timestamps(*shape):
    return (1.7e9 + 300 * torch.randn(shape, dtype=torch.float64)).float()


def check(program, entry, x):
    assert_agree(getattr(program, entry)(x), getattr(Moments(), entry), [x])


@pytest.mark.parametrize("shape", [(6, 2), (7, 1000), (2000, 9)])
def test_deviations(program, shape):
    check(program, "spreads", timestamps(*shape))


def test_a_deviation_whose_square_overflows(program):
    check(program, "spreads", torch.randn(6, 50) * 1e25)


@pytest.mark.parametrize("shape", [(2000, 768), (5, 2047)])
def test_sums_of_terms_that_all_round_one_way(program, shape):
    check(program, "sums", torch.full(shape, 1.7e9))


@pytest.mark.parametrize(("entry", "rows"), [("layer", 16), ("group", 4), ("batch", 60)])
def test_norms(program, entry, rows):
    check(program, entry, timestamps(rows, 768))


def test_a_constant_row_is_normalised_to_zeros(program):
    check(program, "layer", torch.linspace(1e3, 1.7e9, 16)[:, None].expand(16, 768).contiguous())


@pytest.mark.parametrize("entry", ["spreads", "layer"])
def test_nanoseconds_in_f64(program, entry):
    small = 256 * torch.randint(-4, 5, (8, 768)).double()
    x, function = 1.7e18 + small, getattr(Moments(), entry)
    ours = getattr(program, entry)(x)
    # Both entries' first results ignore a shift, which gives the exact answer.
    ours, eager, exact = (y[0] for y in (ours, function(x), function(small)))
    assert (ours - exact).abs().max() <= (eager - exact).abs().max()


@pytest.mark.parametrize("result", [0, 1])
def test_gradients(program, result):
    def gradient(function, x):
        y = function(x.requires_grad_())[result]
        seed = torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
        return torch.autograd.grad(y, x, seed.to(y))[0]

    x = timestamps(16, 768)
    ours = gradient(program.trained, x.clone())
    eager, exact = (gradient(Moments().trained, y) for y in (x.clone(), x.double()))
    assert (ours - exact).abs().max() <= ERROR_RATIO * (eager - exact).abs().max()
