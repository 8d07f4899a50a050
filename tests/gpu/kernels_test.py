"""Every kind of CUDA kernel against eager PyTorch."""

import pytest
import torch

import ingot
from tests.operators.agreement import assert_agree
from tests.operators.runners import capture, capture_call

from . import bindings, cases, fake_tensors
from .building import build, build_cases, sources

EAGER = cases.kernels()


def loaded(captured, folder, *flags):
    return ingot.load(build(captured, folder, *flags), device="cuda")


def check(case, folder, *flags, suite="kernels", **options):
    path = build_cases(suite, [case.name], folder, *flags, **options)
    program = ingot.load(path, device="cuda")
    eager = EAGER if suite == "kernels" else cases.SUITES[suite].model()
    for sizes in case.sizes:
        inputs = case.inputs(sizes)
        try:
            assert_agree(getattr(program, case.name)(*inputs), getattr(eager, case.name), inputs)
        except Exception as error:
            error.add_note(f"at {sizes}")
            raise
    return sources(folder)


@pytest.mark.parametrize("name", cases.CASES)
def test_agrees_with_eager(name, tmp_path):
    case = cases.CASES[name]
    kernels = check(case, tmp_path)
    assert any((case.kernel or "") in kernel for kernel in kernels), list(kernels)
    if name in ("half_product", "bfloat_product", "convolution"):
        assert any("16, Format::k" in text.split("__global__")[1] for text in kernels.values())
    if name in ("short_rows", "norms"):
        assert len(kernels) == 1, list(kernels)


@pytest.mark.parametrize("name", cases.VALUE_CASES)
def test_values_decide_branches_and_sizes(name, tmp_path):
    check(cases.VALUE_CASES[name], tmp_path, suite="values")


@pytest.mark.parametrize("form", ["int8", "int4"])
def test_quantised_weights_agree_with_eager(form, tmp_path):
    kernels = check(cases.QUANTIZED_CASES["linear"], tmp_path, suite=form)
    rows = [text for kernel, text in kernels.items() if "matmul_row" in kernel]
    assert [f"product({form.title()}<" in text for text in rows] == [True, True]


@pytest.mark.parametrize("name", ["gated", "half_product", "bfloat_attention", "causal"])
def test_the_oldest_card_has_no_background_copies_and_tensor_cores_only_for_f16(name, tmp_path):
    check(cases.CASES[name], tmp_path, archs=["compute_75"])


def test_the_ptx_for_the_newest_cards_runs(tmp_path):
    # It comes from another LLVM, which puts a loop's blocks after the shuffle that follows it.
    check(cases.CASES["warp_rows"], tmp_path, archs=["compute_120"])


def test_tf32_rounds_the_operands_only_when_asked(tmp_path):
    torch.manual_seed(0)
    captured = capture(
        lambda a, b: a @ b, ["forward(a: f32[M, 40], b: f32[40, 1024])"], {"M": (2, 500)}
    )
    program = loaded(captured, tmp_path, "--cuda-tf32")
    rounded = cases.rounded_to_tf32
    for rows in (3, 100, 400):
        a, b = torch.randn(rows, 40), torch.randn(40, 1024)
        result = program(a, b)
        torch.testing.assert_close(result, (rounded(a).double() @ rounded(b).double()).float())
        assert (result - a @ b).abs().max() > 1e-3


def test_a_grid_of_more_than_65535_blocks(tmp_path):
    x = torch.randn(66_000, 2)
    program = loaded(capture_call(lambda x: x.argsort(1), x), tmp_path)
    assert torch.equal(program(x), x.argsort(1))


def test_reads_past_element_2_to_the_31(tmp_path, current):
    def ends(x, rows):
        return x[rows].sum(1), x[:, -1][-3:] + 1, x[-40:, :64].float() @ x[-64:, -8:].float()

    entry = "forward(x: u8[R, 1024], rows: i64[2])"
    program = loaded(capture(ends, [entry], {"R": (64, 2**22)}), tmp_path)
    stream = current.cuda_stream
    x = fake_tensors.FakeCudaTensor((2**21 + 50, 1024), torch.uint8)
    tail, rows = torch.randint(9, (64, 1024), dtype=torch.uint8), torch.tensor([63, 20])
    start = x.address + x.nbytes - tail.nbytes
    bindings.call("cuMemcpyHtoDAsync_v2", start, tail.data_ptr(), tail.nbytes, stream)
    results = [fake_tensors.to_host(y, stream) for y in program(x, rows + len(x) - 64)]
    torch.testing.assert_close(results, ends(tail, rows), rtol=0, atol=0)
