"""The operators that export spells out, on the values where such formulas go wrong."""

import math

import pytest
import torch

from tests.operators.agreement import assert_agree
from tests.operators.runners import capture, capture_call, interpreted

from .harness import export, pack

FLOATS = [0, -0.0, 1, -1, 0.5, -2.5, 1e-9, -1e-3, 17, -90, 1e30, math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, -3, 7, -7, 31, 63, 100]

OF_FLOATS = {
    "expm1": lambda x, y: (x.expm1(), (x * 1e-9).expm1() * 1e9),
    "log1p": lambda x, y: (x.log1p(), (x * 1e-9).log1p() * 1e9),
    "rounding": lambda x, y: (x.trunc(), x.round(), x != y),
    "activations": lambda x, y: (x.erf(), x.erfc(), x.relu(), x.tanh(), x.sigmoid(), x.exp()),
    "pairs": lambda x, y: (x.atan2(y), x.copysign(y), x.maximum(y), x.minimum(y), x.fmod(y)),
    "extremes": lambda x, y: (x.amax(0), x.amin(1), x.argmax(0), x.argmin(1), x.amax()),
    "moments": lambda x, y: [torch.var_mean(z.nan_to_num().clamp(-9, 9), 0) for z in (x, y)],
    "scans": lambda x, y: (x.cumsum(0), y.cumprod(1), x.cummax(0).values),
    "sorting": lambda x, y: [x.argsort(dim=0, descending=d, stable=True) for d in (False, True)],
    "topk": lambda x, y: (x.topk(5, 0).values, y.topk(2, largest=False).values),
}
OF_INTEGERS = {
    "division": lambda x, y: (x // (y | 1), x % (y | 1), x.fmod(y | 1), x // 3),
    "bits": lambda x, y: (x << y, x >> y, ~x & y, x ^ y, -x * y, torch.where(x < y, x, y)),
    "power": lambda x, y: (x**y, x**5),
    "bools": lambda x, y: ((x < y).all(0), (x < y).any(1), torch.where(x < y, x > 1, y > 1)),
    "scatter": lambda x, y: [f(x, 0, y.long() % 10, y) for f in (torch.scatter, torch.scatter_add)],
    "gather": lambda x, y: (x.gather(0, y.long() % 10), x @ y, x.sum(0), x.amax(1)),
}
TRIGONOMETRIC = ["cos", "tan", "atan", "asin", "acos", "sinh", "cosh", "asinh", "acosh", "atanh"]
SPECIAL = ["erf", "erfc", "erfinv", "digamma"]


def check(function, values, folder):
    inputs = [x.contiguous() for x in torch.meshgrid(values, values, indexing="ij")]
    assert_agree(export(pack(capture_call(function, *inputs), folder))(*inputs), function, inputs)


@pytest.mark.parametrize("name", OF_FLOATS)
def test_floats(name, tmp_path):
    check(OF_FLOATS[name], torch.tensor(FLOATS), tmp_path)


def test_fourier_transforms(tmp_path):
    def transforms(x, y):
        spectra = [torch.fft.rfft(x * y + y, length, norm="ortho") for length in (9, 96, 67)]
        return [*map(torch.view_as_real, spectra), torch.fft.irfft(spectra[1], 95)]

    check(transforms, torch.linspace(-1, 1, 9), tmp_path)


def test_random_numbers_are_the_programs_if_the_seed_is_fed_back(tmp_path):
    def draws(x):
        whole = torch.randint(-5, 1000, (4,)), torch.randperm(6), torch.multinomial(x, 2)
        return torch.rand(4), torch.randn(4), torch._standard_gamma(x), *whole

    x, state = torch.arange(1.0, 7), {}
    captured = capture_call(draws, x)
    exported, run = export(pack(captured, tmp_path)), interpreted(captured)
    for _ in range(2):
        outputs = exported.named(x0=x, **state)
        state = {"ingot.seed": outputs.pop("new_ingot.seed")}
        torch.testing.assert_close(list(outputs.values()), run("forward", [x]))


@pytest.mark.parametrize("dtype", [torch.int64, torch.int8])
@pytest.mark.parametrize("name", OF_INTEGERS)
def test_integers(name, dtype, tmp_path):
    ends = [torch.iinfo(dtype).min + 1, torch.iinfo(dtype).max]
    check(OF_INTEGERS[name], torch.tensor(INTEGERS + ends, dtype=dtype), tmp_path)


@pytest.mark.parametrize("name", TRIGONOMETRIC + SPECIAL)
def test_doubles_keep_their_digits(name, tmp_path):
    values = [*FLOATS, 0.999, 1.001, 0.03, 3.3, 6.2, 6.4, 25, 700, 1e200]
    x = torch.tensor(values, dtype=torch.float64)
    function = getattr(torch, name)
    (actual,) = export(pack(capture_call(function, x), tmp_path))(x)
    torch.testing.assert_close(actual, function(x), rtol=1e-12, atol=0, equal_nan=True)


def test_the_tail_of_erfc_keeps_its_digits(tmp_path):
    x = torch.linspace(-3, 9, 49)
    (actual,) = export(pack(capture_call(torch.erfc, x), tmp_path))(x)
    torch.testing.assert_close(actual, x.erfc(), rtol=1.3e-6, atol=0)


def test_scans_over_an_axis_that_may_be_empty(tmp_path):
    def scans(x):
        return x.cumprod(1), x.cumsum(1)

    exported = export(pack(capture(scans, ["forward(x: f32[2, T])"], {"T": (0, 9)}), tmp_path))
    for x in (torch.rand(2, length) for length in (0, 1, 4)):
        assert_agree(exported(x), scans, [x])
