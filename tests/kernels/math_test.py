"""The vectorised f32 functions, against float64 over all magnitudes."""

import pytest
import torch

from tests.operators.runners import capture

FUNCTIONS = ["exp", "expm1", "log", "log1p", "tanh", "erf", "sigmoid"]
UNITS_IN_LAST_PLACE = 3


def every_function(x):
    return [getattr(torch, name)(x) for name in FUNCTIONS]


def captured():
    return capture(every_function, ["forward(x: f32[N])"], {"N": (1, 1 << 22)})


def inputs():
    patterns = torch.arange(-(2**31), 2**31, 4099).int().view(torch.float32)
    special = torch.tensor([0.0, -0.0, 1, -1, torch.inf, -torch.inf, torch.nan])
    return torch.cat([special, patterns, torch.linspace(-5, 5, 200_001)])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_within_the_stated_bound(load, name):
    x = inputs()
    actual, exact = load().forward(x)[FUNCTIONS.index(name)], getattr(torch, name)(x.double())
    rounded = exact.float()
    special = ~rounded.isfinite() | (exact == 0)
    torch.testing.assert_close(actual[special], rounded[special], rtol=0, atol=0, equal_nan=True)
    assert torch.equal(actual[exact == 0].signbit(), rounded[exact == 0].signbit())
    # As in eager, a sigmoid below the normal numbers may be 0.
    usual = ~special & ((x > -87) | (name != "sigmoid"))
    magnitude = rounded[usual].abs()
    unit = torch.nextafter(magnitude, torch.tensor(torch.inf)) - magnitude
    assert ((actual[usual] - exact[usual]).abs() / unit).max() <= UNITS_IN_LAST_PLACE
