"""Compiled Fourier transforms: each way in which a length is factored, and its accuracy."""

import pytest
import torch
from torch import fft, view_as_complex, view_as_real

import ingot
from compiler.capture.verify.interpreter import CheckFailed
from tests.operators import runners
from tests.operators.agreement import tensors_in


def one_way(x):
    return (view_as_real(fft.rfft(x)),)


def there_and_back(x):
    spectrum = fft.rfft(x)
    return view_as_real(spectrum), fft.irfft(spectrum * (1 + 2j), x.shape[-1])


def planes(x):
    return (view_as_real(fft.ifft2(view_as_complex(x))),)


def every_kind(x):
    return *there_and_back(x), view_as_real(fft.fft(x * (1 + 2j)))


# A CPU's kernel chooses by the length. Without one, a range always means a convolution.
ON_CPU = runners.DEVICE == "cpu"
LENGTHS = [*range(1, 300), 2048, 3721, 4998, 4999] if ON_CPU else [1, 171, 2731]
# Each entry's function, its declared type, and the shapes that it is called with.
CASES = {
    "direct": (there_and_back, "f32[B, 15]", (3, 15)),
    "stages": (there_and_back, "f32[B, 400]", (3, 400)),
    "odd": (one_way, "f32[1, 15015]", (1, 15015)),
    "prime": (there_and_back, "f32[B, 1009]", (2, 1009)),
    "planes": (planes, "f32[B, 96, 10, 2]", (2, 96, 10, 2)),
    "ranged": (every_kind if ON_CPU else one_way, "f32[B, N]", *((2, n) for n in LENGTHS)),
}
if ON_CPU:
    CASES["double"] = (every_kind, "f64[B, N]", *((2, n) for n in LENGTHS))


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """For one CPU variant, as all have the same vectors here."""
    functions = {name: case[0] for name, case in CASES.items()}
    entries = [f"{name}(x: {case[1]})" for name, case in CASES.items()]
    captured = runners.capture(functions, entries, {"B": (1, 400), "N": (1, 4999)})
    path = runners.build(captured, tmp_path_factory.mktemp("program"), runners.best_cpu())
    return lambda threads=2: ingot.load(path, runners.DEVICE, threads)


def call(program, name, x):
    return [y.cpu() for y in tensors_in(getattr(program, name)(x))]


@pytest.mark.parametrize("name", CASES)
def test_errors_are_a_few_units_of_rounding(load, name):
    program, (function, declared, *shapes) = load(), CASES[name]
    # In f64, eager's own error counts too.
    dtype, units = (torch.float64, 6) if declared.startswith("f64") else (torch.float32, 3)
    for x in (torch.randn(shape, dtype=dtype) for shape in shapes):
        for ours, exact in zip(call(program, name, x), function(x.double()), strict=True):
            assert ours.shape == exact.shape and ours.dtype == dtype
            assert (ours - exact).norm() <= units * torch.finfo(dtype).eps * exact.norm(), x.shape


@pytest.mark.parametrize("name", ["stages", "ranged"])
def test_real_frequencies_have_eagers_angles(load, name):
    x = torch.randn(3, 400) + torch.tensor([-1.0, 1.0]).repeat(200) - 1
    ends = view_as_complex(call(load(), name, x)[0])[:, [0, -1]]
    assert torch.equal(ends.angle(), fft.rfft(x)[:, [0, -1]].angle())


@pytest.mark.skipif(not ON_CPU, reason="only a CPU has the kernel")
@pytest.mark.parametrize("shape", [(40, 1024), (40, 1009), (3, 4999)])
def test_a_row_depends_on_no_other_row_or_thread(load, shape):
    x = torch.randn(shape)
    alone = call(load(1), "ranged", x[1:])
    x[0] = torch.nan
    for ours, expected in zip(call(load(4), "ranged", x), alone, strict=True):
        assert torch.equal(ours[1:], expected)


def test_windows_that_leave_a_gap_fail_the_call():
    def inverse(x, window):
        return torch.istft(view_as_complex(x), 8, 8, window=window)

    x = torch.randn(5, 3, 2)
    run = runners.interpreted(runners.capture_call(inverse, x, torch.ones(8)))
    with pytest.raises(RuntimeError, match="window overlap add min"):
        inverse(x, torch.hann_window(8))
    with pytest.raises(CheckFailed, match="window overlap add min"):
        run("forward", [x, torch.hann_window(8)])
