"""Compiled views of bytes as floats, on the patterns where arithmetic could lose a bit."""

import math

import pytest
import torch

import ingot
from tests.operators import runners

FLOATS = {"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def through(dtype):
        return lambda x: (x.view(dtype), x.view(dtype).clone().view(torch.uint8))

    functions = {name: through(dtype) for name, dtype in FLOATS.items()}
    entries = [f"{name}(x: u8[N, 8])" for name in FLOATS]
    captured = runners.capture(functions, entries, {"N": (1, 4096)})
    return runners.compiled(captured, tmp_path_factory.mktemp("bytes"))


def bytes_of(numbers, dtype):
    return (
        torch.tensor(numbers, dtype=dtype)[:, None].repeat(1, 8 // dtype.itemsize).view(torch.uint8)
    )


@pytest.mark.parametrize(("name", "dtype"), FLOATS.items())
def test_every_bit_is_kept(run, name, dtype):
    info = torch.finfo(dtype)
    ends = [0.0, 1, math.inf, info.max, info.tiny, info.tiny * info.eps, info.tiny * (1 - info.eps)]
    x = torch.randint(256, (4000, 8), dtype=torch.uint8)
    x = torch.cat([x[~x.view(dtype).isnan().any(1)], bytes_of(ends + [-n for n in ends], dtype)])
    floats, back = run(name, [x])
    assert floats.dtype == dtype and torch.equal(floats.view(torch.uint8), x)
    assert torch.equal(back, x)


def test_the_bits_of_a_nan_fail_the_call(run):
    with pytest.raises(ingot.CheckError, match="the bits of a NaN"):
        run("f32", [bytes_of([1, math.nan], torch.float32)])
