"""Compiled Fourier transforms: each way in which a length is factored, and its accuracy."""

import pytest
import torch
from torch import fft, view_as_complex, view_as_real

from compiler.capture.verify.interpreter import CheckFailed
from tests.operators import runners


def one_way(x):
    return (view_as_real(fft.rfft(x)),)


def there_and_back(x):
    spectrum = fft.rfft(x)
    return view_as_real(spectrum), fft.irfft(spectrum * (1 + 2j), x.shape[-1])


def planes(x):
    return (view_as_real(fft.ifft2(view_as_complex(x))),)


# Each entry's function, its declared shape, and the shapes that it is called with.
CASES = {
    "stages": (there_and_back, "B, 400", (3, 400)),
    "runs": (one_way, "1, 15015", (1, 15015)),
    "prime": (there_and_back, "B, 1009", (2, 1009)),
    "planes": (planes, "B, 96, 10, 2", (2, 96, 10, 2)),
    "ranged": (one_way, "B, N", (2, 1), (3, 171), (1, 2731), (1, 4999)),
}
DIMS = {"B": (1, 3), "N": (1, 4999)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    functions = {name: case[0] for name, case in CASES.items()}
    entries = [f"{name}(x: f32[{case[1]}])" for name, case in CASES.items()]
    return runners.compiled(runners.capture(functions, entries, DIMS), tmp_path_factory.mktemp("f"))


@pytest.mark.parametrize("name", CASES)
def test_errors_are_a_few_units_of_rounding(run, name):
    function, _, *shapes = CASES[name]
    for x in map(torch.randn, shapes):
        for ours, exact in zip(run(name, [x]), function(x.double()), strict=True):
            assert ours.shape == exact.shape and ours.dtype == x.dtype
            assert (ours - exact).norm() <= 3 * torch.finfo(x.dtype).eps * exact.norm()


@pytest.mark.parametrize("name", ["stages", "ranged"])
def test_real_frequencies_have_eagers_angles(run, name):
    x = torch.randn(3, 400) + torch.tensor([-1.0, 1.0]).repeat(200) - 1
    ends = view_as_complex(run(name, [x])[0])[:, [0, -1]]
    assert torch.equal(ends.angle(), fft.rfft(x)[:, [0, -1]].angle())


def test_windows_that_leave_a_gap_fail_the_call():
    def inverse(x, window):
        return torch.istft(view_as_complex(x), 8, 8, window=window)

    x = torch.randn(5, 3, 2)
    run = runners.interpreted(runners.capture_call(inverse, x, torch.ones(8)))
    with pytest.raises(RuntimeError, match="window overlap add min"):
        inverse(x, torch.hann_window(8))
    with pytest.raises(CheckFailed, match="window overlap add min"):
        run("forward", [x, torch.hann_window(8)])
