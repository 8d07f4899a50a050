"""Products of narrow weights on each kind of CPU, against eager with the program's weights."""

from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import ingot
from tests.quantization import building, models
from tests.quantization.building import FORMS, built, eager_with

# With the flags of /proc/cpuinfo that each needs.
CPUS = {
    "baseline": [],
    "avx2": ["avx2"],
    "avx2+avxvnni": ["avx_vnni"],
    "avx512": ["avx512vl"],
    "avx512+avx512vnni": ["avx512_vnni"],
}
ROWS = (1, 2, 3, 7, 8, 12, 13, 140)
FILTERS = [("filters", "int8"), ("filters", "int4"), ("filters_bf16", ""), ("filters_by_hand", "")]


@pytest.fixture(params=CPUS)
def cpu(request, monkeypatch):
    if not set(CPUS[request.param]) <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this CPU lacks {request.param}")
    monkeypatch.setenv("INGOT_CPU", request.param)


@pytest.mark.parametrize("form", FORMS)
def test_products(form, cpu):
    path = built("products", form, every_cpu=True)
    one, three = (ingot.load(path, threads=threads) for threads in (1, 3))
    model = eager_with(one, "products")
    for rows in ROWS:
        x = torch.randn(rows, 1101)
        results = one(x)
        building.assert_products(results, model, x, form)
        assert all(map(torch.equal, results, three(x)))


def test_weights_that_the_model_widens(cpu):
    program = ingot.load(built("by_hand", every_cpu=True))
    for rows in ROWS:
        inputs = building.inputs_by_hand(rows)
        building.assert_by_hand(program(*inputs), inputs)


@pytest.mark.parametrize("name", ["language_model_bf16", "language_model_f16"])
def test_halves(name, cpu):
    program, model = ingot.load(built(name, every_cpu=True)), getattr(models, name)()
    for count in (1, 5, 30):
        ids = torch.randint(100, (count,))
        expected = model(ids)
        step = torch.finfo(expected.dtype).eps * float(expected.abs().max())
        assert_close(program(ids), expected, rtol=0, atol=step)


@pytest.mark.parametrize(
    ("name", "form"),
    [("by_hand", ""), ("language_model_bf16", ""), *(("language_model", f) for f in FORMS)],
)
def test_nothing_keeps_a_wide_copy(name, form):
    described = building.inspected(built(name, form, every_cpu=not form))
    assert described["derived_bytes"] < 2000 < described["weight_bytes"] / 4


@pytest.mark.parametrize(("name", "form"), [("on_the_left", "int4"), ("on_the_left_f16", "")])
def test_weights_on_the_left(name, form):
    path = built(name, form)
    for count in (1, 4):
        building.assert_as_eager(ingot.load(path), name, torch.randn(count, 70, 9))
    described = building.inspected(path)
    assert described["derived_bytes"] < 2000
    assert described["weight_bytes"] < 4 * 50 * 70 * (1.5 if form else 3)


@pytest.mark.parametrize(("name", "form"), FILTERS)
def test_filters(name, form, cpu):
    path = built(name, form, every_cpu=True)
    one, three = (ingot.load(path, threads=threads) for threads in (1, 3))
    for images in (1, 7):
        x = torch.randn(images, 70, 7, 9)
        building.assert_as_eager(one, name, x)
        assert all(map(torch.equal, one(x), three(x)))
    assert building.inspected(path)["derived_bytes"] < 2000


@pytest.mark.parametrize("form", ["int8", "int4"])
def test_narrow_filters_keep_an_infinity(form):
    x = torch.randn(1, 70, 7, 9)
    x[0, 69, 3, 4] = torch.inf
    building.assert_as_eager(ingot.load(built("filters", form, every_cpu=True)), "filters", x)


@pytest.mark.parametrize("form", ["int8", "int4"])
def test_convolutions_recurrences_and_attention(form):
    program = ingot.load(built("layers", form))
    matrices = [each for each in program.describe()["weights"] if len(each["shape"]) > 1]
    assert {each["quantization"] for each in matrices} == {form}
    for rows in (1, 5, 20):
        x = torch.randn(rows, 6, 20)
        assert_close(program(x), eager_with(program, "layers")(x))


def test_dynamic_cells_multiply_bytes_and_keep_rows_apart():
    path = built("layers", "int8-dynamic")
    kernels = building.run_ingot("inspect", path).stdout
    assert "multiply_bytes" in kernels and "multiply_int8" not in kernels and "_loop" in kernels
    program, x = ingot.load(path), torch.randn(5, 6, 20)
    result, expected = program(x), eager_with(program, "layers")(x)
    assert 0 < (result - expected).norm() < 0.02 * expected.norm()
    x[1], x[2], x[3] = 1e6, torch.nan, 0
    others = program(x)
    assert torch.equal(others[::4], result[::4])
    assert others[2].isnan().all() and others[3].isfinite().all()
