"""CUDA kernels read the same narrow weights. They run in the emulator."""

import pytest
import torch

import ingot
from tests.quantization import building
from tests.quantization.building import FORMS, built, eager_with


def on_cuda(name, form=""):
    return ingot.load(built(name, form, device="cuda"), device="cuda")


@pytest.mark.parametrize("form", FORMS)
def test_products(form):
    program, x = on_cuda("products", form), torch.randn(3, 1101)
    building.assert_products(program(x), eager_with(program, "products"), x, form)


def test_weights_that_the_model_widens():
    inputs = building.inputs_by_hand(3)
    building.assert_by_hand(on_cuda("by_hand")(*inputs), inputs)


@pytest.mark.parametrize("form", ["", "int4"])
def test_halves_and_a_tied_table(form):
    program, ids = on_cuda("language_model_bf16", form), torch.randint(100, (5,))
    expected = eager_with(program, "language_model_bf16")(ids)
    step = torch.finfo(expected.dtype).eps * float(expected.abs().max())
    torch.testing.assert_close(program(ids).cpu(), expected, rtol=0, atol=step)
    path = built("language_model_bf16", form, device="cuda")
    passes = building.run_ingot("inspect", path, "--device=cuda", "--after=derive_constants").stdout
    derived = [line for line in passes.splitlines() if line.startswith("derived")]
    assert "weight" in passes and not any("48, " in x or ", 48" in x for x in derived), derived


@pytest.mark.parametrize(("name", "form"), [("filters", "int4"), ("filters_bf16", "")])
def test_filters(name, form):
    building.assert_as_eager(on_cuda(name, form), name, torch.randn(1, 70, 7, 9))
    path = built(name, form, device="cuda")
    passes = building.run_ingot("inspect", path, "--device=cuda", "--after=derive_constants").stdout
    wide = [line for line in passes.splitlines() if line.startswith("derived") and "f32" in line]
    assert "weight" in passes and not any(", 16]" in line for line in wide), wide
