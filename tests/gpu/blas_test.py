"""Large products in cuBLASLt, for which the emulator stands in."""

import json
import os
import subprocess

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

import ingot
from tests.operators.agreement import assert_agree
from tests.operators.runners import capture_call

from . import cases
from .building import build, build_cases, sources
from .fake_tensors import to_gpu, to_host

EAGER = cases.large_products()
LINEAR = cases.BLAS_CASES["linear"]
INPUTS = LINEAR.inputs(LINEAR.sizes[-1])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return build_cases("cublas", cases.BLAS_CASES, tmp_path_factory.mktemp("blas"))


@pytest.fixture(scope="module")
def program(path):
    return ingot.load(path, device="cuda")


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """Operands, and their product's program for some flags."""
    torch.manual_seed(0)
    operands = torch.randn(512, 512), torch.randn(512, 512)
    captured = capture_call(lambda a, b: a @ b, *operands)
    return operands, lambda *flags: build(captured, tmp_path_factory.mktemp("product"), *flags)


@pytest.mark.parametrize(
    ("name", "products"),
    [("linear", [0, 1, 1]), ("views", [5]), ("stacks", [3]), ("halves", [2]), ("steps", [2])],
)
def test_agrees_with_eager(program, calls_of, name, products):
    case = cases.BLAS_CASES[name]
    for sizes, count in zip(case.sizes, products, strict=True):
        inputs = case.inputs(sizes)
        result, calls = calls_of(lambda inputs=inputs: getattr(program, name)(*inputs))
        assert_agree(result, getattr(EAGER, name), inputs)
        assert calls["cublasLtMatmul"] == count, sizes


def test_a_linear_layer_copies_no_weight_and_bench_times_its_product(path):
    flags = ["--entry=linear", "--device=cuda", "--dim=B=1", "--dim=L=382", "--seconds=0", "--json"]
    profile = json.loads(subprocess.check_output([os.environ["INGOT"], "bench", path, *flags]))
    names = [kernel["name"] for kernel in profile["kernels"]]
    assert len(names) == 2 and "cublaslt" in names, names


def test_the_same_program_runs_on_the_cpu(path):
    assert_agree(ingot.load(path).linear(*INPUTS), EAGER.linear, INPUTS)


def test_a_steady_call_neither_allocates_nor_waits(program, current, calls_of):
    stream = current.cuda_stream
    on_gpu = [to_gpu(x, stream) for x in INPUTS]
    for _ in range(2):
        program.linear(*on_gpu)
    result, calls = calls_of(lambda: program.linear(*on_gpu))
    assert not [name for name in calls if "cublas" in name or "Synchronize" in name]
    assert calls["cuMemAlloc"] == 1  # The result, from the stand-in for PyTorch's allocator.
    assert_agree(to_host(result, stream), EAGER.linear, INPUTS)


def test_a_product_and_the_launches_around_it_replay_as_one_graph(tmp_path, calls_of):
    def chain(x):
        for _ in range(3):
            x = (x - x.mean(0)).cumsum(0).tanh()
        return x

    def model(x, a, b):
        return chain((a * chain(x)[0, 0] @ b)[:4, :4])

    torch.manual_seed(0)
    a, b = torch.randn(2048, 64) / 8, torch.randn(64, 1024)
    captured = capture_call(model, torch.zeros(4, 4), a, b)
    program = ingot.load(build(captured, tmp_path, "--cuda-blas"), device="cuda")
    for _ in range(3):
        x = torch.randn(4, 4)
        result, calls = calls_of(lambda x=x: program(x, a, b))
        assert_agree(result, model, [x, a, b])
    assert (calls["cuGraphLaunch"], calls["cublasLtMatmul"], calls["cuLaunchKernel"]) == (1, 0, 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_library_adds_the_bias_and_rounds(dtype, tmp_path, current, monkeypatch):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(512, 512).to(dtype), torch.randn(512, 512).to(dtype)
    path = build(capture_call(layer, x), tmp_path, "--cuda-blas")
    assert not sources(tmp_path)
    program, stream = ingot.load(path, device="cuda"), current.cuda_stream
    # Plain, in a graph, with new addresses, and in a new graph as the update fails.
    for step in range(4):
        if step == 3:
            monkeypatch.setenv("INGOT_EMULATOR_REFUSE", "cuGraphExecChildGraphNodeSetParams")
        assert_agree(to_host(program(to_gpu(x + step, stream)), stream), layer, [x + step])


def test_tf32_needs_its_own_flag(product):
    (a, b), built = product
    for flags, operand in [((), lambda x: x), (["--cuda-tf32"], cases.rounded_to_tf32)]:
        result = ingot.load(built("--cuda-blas", *flags), device="cuda")(a, b)
        torch.testing.assert_close(result, (operand(a).double() @ operand(b).double()).float())


def test_convolutions_and_small_products_keep_their_kernels(tmp_path):
    class Model(torch.nn.Linear):
        def forward(self, image, filters, a):
            return F.conv2d(image, filters), super().forward(a), a[:63] @ a.repeat(1, 9)

    inputs = torch.zeros(1, 64, 64, 64), torch.zeros(64, 64, 3, 3), torch.zeros(511, 511)
    captured = capture_call(Model(511, 511), *inputs)
    plain = build(captured, tmp_path).read_bytes()
    assert build(captured, tmp_path, "--cuda-blas").read_bytes() == plain


@pytest.mark.parametrize(
    "call",
    [
        "Create",
        "MatmulDescInit",
        "MatmulDescSetAttribute",
        "MatrixLayoutInit",
        "MatrixLayoutSetAttribute",
        "MatmulPreferenceInit",
        "MatmulPreferenceSetAttribute",
        "MatmulAlgoGetHeuristic",
        "Matmul",
    ],
)
def test_any_failed_call_is_reported_and_nothing_leaks(program, calls_of, monkeypatch, call):
    stacks = cases.BLAS_CASES["stacks"]

    def fail():
        with pytest.raises(ingot.Error, match="cuBLASLt failed .*CUBLAS_STATUS_EXECUTION_FAILED"):
            program.new_instance().stacks(*stacks.inputs(stacks.sizes[0]))

    monkeypatch.setenv("INGOT_EMULATOR_REFUSE", f"cublasLt{call}")
    _, calls = calls_of(fail)
    assert calls["cublasLtCreate"] == calls["cublasLtDestroy"]
    assert calls["cuMemAlloc"] == calls["cuMemFree"]


def test_a_product_with_no_algorithm_names_the_remedy(program, monkeypatch):
    instance = program.new_instance()
    with monkeypatch.context() as patch, pytest.raises(ingot.Error) as failure:
        patch.setenv("INGOT_EMULATOR_ALGORITHMS", "0")
        instance.linear(*INPUTS)
    failure.match(r"\[399, 1000\] by \[1000, 352\]: CUBLAS_STATUS_NOT_SUPPORTED; build without")
    assert_agree(instance.linear(*INPUTS), EAGER.linear, INPUTS)


def test_only_a_program_that_needs_the_library_loads_it(product, tmp_path):
    (a, b), built = product
    save_file({"x0": a[:1], "x1": b}, tmp_path / "misfit")
    save_file({"x0": a, "x1": b}, tmp_path / "in")
    with_blas, missing = built("--cuda-blas"), str(tmp_path / "missing.so")

    def errors(path, inputs, device="cuda", **variables):
        files = ["--inputs", tmp_path / inputs, "--outputs", tmp_path / "out"]
        command = [os.environ["INGOT"], "run", path, "--device", device, *files]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert (done.returncode == 0) == (not done.stderr)
        return done.stderr

    assert "there is no cuBLASLt library" in errors(with_blas, "in", INGOT_CUBLASLT=missing)
    assert "lacks cublasLtCreate" in errors(with_blas, "in", INGOT_CUBLASLT="libm.so.6")
    assert not errors(with_blas, "in", "cpu", INGOT_CUBLASLT=missing)
    # Guards come after loading, and spare the emulator a large product.
    assert "must be 512" in errors(built(), "misfit", INGOT_CUBLASLT=missing)
    emulator = os.path.abspath(os.environ["LD_LIBRARY_PATH"])
    (tmp_path / "libcublasLt.so.13").symlink_to(f"{emulator}/libcuda.so.1")
    assert not errors(with_blas, "in", INGOT_CUBLASLT="", LD_LIBRARY_PATH=f"{tmp_path}:{emulator}")
