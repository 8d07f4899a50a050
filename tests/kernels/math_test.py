"""The vectorised functions, against float64 over all magnitudes."""

import math

import torch

from tests.operators.runners import capture

UNARY = ["exp", "expm1", "log", "log1p", "tanh", "erf", "sigmoid"]
UNARY += ["sin", "cos", "tan", "asin", "acos", "atan"]
BINARY = ["pow", "atan2"]
WIDE = ["exp", "log"]
UNITS_IN_LAST_PLACE = 3
SPECIAL = [0.0, -0.0, 1, -1, math.inf, -math.inf, math.nan]


class Functions(torch.nn.Module):
    def unary(self, x):
        return [getattr(torch, name)(x) for name in UNARY]

    def binary(self, x, y):
        return [getattr(torch, name)(x, y) for name in BINARY]

    def wide(self, x):
        return [getattr(torch, name)(x) for name in WIDE]

    def gelu(self, x):
        return torch.nn.functional.gelu(x)

    def halve(self, x):
        return x.half()


def captured():
    entries = ["unary(x: f32[N])", "binary(x: f32[N], y: f32[N])", "wide(x: f64[N])"]
    return capture(
        Functions(), [*entries, "gelu(x: f32[N])", "halve(x: f32[N])"], {"N": (1, 1 << 22)}
    )


def floats(step):
    patterns = torch.arange(-(2**31), 2**31, step).int().view(torch.float32)
    # The first is the f32 nearest to a multiple of pi / 2.
    turns = [16367173 * 2.0**72, 16367173 * 2.0**73, *(n * math.pi / 2 for n in range(1, 999))]
    return torch.cat([torch.tensor(SPECIAL + turns), patterns, torch.linspace(-5, 5, 50_001)])


def assert_within_bound(actual, exact):
    rounded = exact.to(actual.dtype)
    special = ~rounded.isfinite() | (exact == 0)
    torch.testing.assert_close(actual[special], rounded[special], rtol=0, atol=0, equal_nan=True)
    assert torch.equal(actual[exact == 0].signbit(), rounded[exact == 0].signbit())
    magnitude = rounded[~special].abs()
    unit = magnitude.nextafter(torch.full_like(magnitude, math.inf)) - magnitude
    assert ((actual - exact)[~special].abs() / unit).max() <= UNITS_IN_LAST_PLACE


def test_functions_of_one_number(load, subtests):
    x = floats(4099)
    for name, actual in zip(UNARY, load().unary(x), strict=True):
        with subtests.test(name):
            # As in eager, a sigmoid below the normal numbers may be 0.
            usual = ~((x <= -87) & x.isfinite()) | (name != "sigmoid")
            assert_within_bound(actual[usual], getattr(torch, name)(x.double())[usual])


def test_functions_of_two_numbers(load, subtests):
    edges = [0.5, 2, 3, 1 + 2**-23, 1 - 2**-24, 2**23 + 1, 2**24 + 2, 1e9, 3e38, 1e-45]
    edges = torch.tensor(SPECIAL + edges + [-edge for edge in edges])
    x = floats(40_009)
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(len(x), generator=generator)
    others = [x[torch.randperm(len(x), generator=generator)], noise, (noise * 9).round()]
    pairs = [torch.cartesian_prod(edges, edges).T, *(torch.stack([x, y]) for y in others)]
    x, y = torch.cat(pairs, 1)
    for name, actual in zip(BINARY, load().binary(x, y), strict=True):
        with subtests.test(name):
            assert_within_bound(actual, getattr(torch, name)(x.double(), y.double()))


def test_functions_of_f64(load, subtests):
    patterns = (torch.arange(100_000) * 0x61C8864680B583EB).view(torch.float64)
    ranges = [torch.linspace(*ends, 50_001, dtype=torch.float64) for ends in [(-750, 712), (0, 2)]]
    x = torch.cat([torch.tensor([*SPECIAL, 5e-324], dtype=torch.float64), patterns, *ranges])
    for name, actual in zip(WIDE, load().wide(x), strict=True):
        with subtests.test(name):
            assert_within_bound(actual, getattr(torch, name)(x))


def test_gelu_is_within_the_bound_in_units_of_its_input(load):
    x = floats(4099)
    x = x[x.isfinite() & (x.abs() > 1e-30)]
    error = (load().gelu(x) - torch.nn.functional.gelu(x.double())).abs()
    assert (error / (x.double().abs() * 2**-24)).max() <= UNITS_IN_LAST_PLACE
    assert not load().gelu(x[x < -6]).any()


def test_f16_is_rounded_as_in_eager(load):
    x = floats(4096 * 3)  # Half of these are ties.
    torch.testing.assert_close(load().halve(x), x.half(), rtol=0, atol=0, equal_nan=True)
