"""Operators that run in LibTorch, between compiled kernels."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import ingot
from compiler.capture.base.errors import Refusal
from tests.capture import commands
from tests.capture.harness import load
from tests.operators import runners
from tests.operators.agreement import assert_agree, tensors_in

SOURCE = Path(__file__).with_name("models.py")
DIMS = {"B": (1, 64)}


def load_models():
    scope = vars(load(SOURCE, rewritten=False))
    is_model = lambda item: inspect.isfunction(item) and item.__globals__ is scope  # noqa: E731
    return {name: item for name, item in scope.items() if is_model(item)}


MODELS = load_models()


def inputs():
    """Larger after smaller, and with masks that choose none, one and all."""
    torch.manual_seed(0)
    one = torch.zeros(2, 6)
    one[1, 0] = 2
    random = [(torch.randn(rows, 6) * 2).round() for rows in (1, 5, 40, 3)]
    return [*random, torch.zeros(4, 6), one, torch.full((3, 6), 2.0)]


def captured_with_fallback(functions):
    return runners.capture(
        functions, [f"{name}(x: f32[B, 6])" for name in functions], DIMS, fallback=True
    )


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder, entries = tmp_path_factory.mktemp("program"), [f"{n}(x: f32[B, 6])" for n in MODELS]
    expression = f"{{name: getattr(module, name) for name in {list(MODELS)}}}"
    built = commands.build_expression(expression, [SOURCE], entries, DIMS, folder, fallback=True)
    return runners.build(built, folder / "compiled", runners.best_cpu())


@pytest.mark.parametrize("name", MODELS)
def test_from_python(program, name):
    entry = getattr(ingot.load(program), name)
    for x in inputs():
        assert_agree(entry(x), MODELS[name], [x])


def test_on_arrays_pytorch_is_imported_for_it_or_named_as_missing(program):
    def run(prelude):
        script = f"import sys, ingot, numpy; {prelude}\n"
        script += f"program = ingot.load({str(program)!r}, framework='numpy')\n"
        script += "print([y.tolist() for y in program.spectrum(numpy.eye(6, dtype='f4'))])"
        return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    results = [torch.tensor(y) for y in json.loads(run("").stdout)]
    assert_agree(results, MODELS["spectrum"], [torch.eye(6)])
    assert "needs PyTorch, which does not import" in run("sys.modules['torch'] = None").stderr


def run_command(program, name, x, folder):
    save_file({"x": x}, folder / "in")
    files = "--inputs", folder / "in", "--outputs", folder / "out"
    runners.run_tool("INGOT", "run", program, "--entry", name, *files)
    outputs = load_file(folder / "out")
    return [outputs[f"output_{i}"] for i in range(len(outputs))]


@pytest.mark.parametrize("name", ["unique", "rows_by_mask", "spectrum", "size_as_argument"])
def test_from_the_command(program, name, tmp_path):
    x = inputs()[1]
    assert_agree(run_command(program, name, x, tmp_path), MODELS[name], [x])


def test_the_command_names_a_missing_operator(program, tmp_path):
    with pytest.raises(AssertionError, match="fallback_test::scaled: LibTorch has no such"):
        run_command(program, "custom_without_description", inputs()[0], tmp_path)


def test_an_operators_error_leaves_the_program_usable(tmp_path):
    captured = captured_with_fallback({"forward": lambda x: torch.linalg.cholesky(x.T @ x)})
    program = runners.load(captured, tmp_path)
    with pytest.raises(ingot.CheckError, match="not positive-definite"):
        program(torch.zeros(6, 6))
    torch.testing.assert_close(program(torch.eye(6) * 2), torch.eye(6) * 2)


def test_a_size_that_operators_assume_is_checked(tmp_path):
    captured = captured_with_fallback({"forward": lambda x: x[x > 0] + x[x < 0]})
    program = runners.load(captured, tmp_path)
    assert program(torch.tensor([[3.0, 4, -1, -2, 0, 0]])).tolist() == [2, 2]
    with pytest.raises(ingot.CheckError, match="add needs .* depends on tensor values"):
        program(torch.tensor([[3.0, 4, 5, -1, -2, 0]]))


def test_a_value_as_a_size(tmp_path):
    def forward(x):
        count = (x > 0).sum()
        return x.flatten()[:count], torch.arange(count + 1)

    program = runners.load(captured_with_fallback({"forward": forward}), tmp_path)
    for x in inputs():
        assert_agree(program(x), forward, [x])


def test_a_value_that_must_be_a_dimension_is_checked(tmp_path):
    entries = {"forward": lambda x: x[:, 0] + torch.arange(x.max().long())}
    program = runners.load(runners.capture(entries, ["forward(x: f32[B, 6])"], DIMS), tmp_path)
    assert program(torch.full((3, 6), 3.0)).tolist() == [3, 4, 5]
    with pytest.raises(ingot.CheckError, match="value is used as a size, and must be B"):
        program(torch.full((3, 6), 2.0))


def test_random_numbers_from_libtorch_are_eagers(tmp_path):
    def noisy(x):
        noise = torch.randn(x.shape, dtype=torch.cfloat)
        return x + noise.real, noise.imag

    program, x = runners.load(captured_with_fallback({"noisy": noisy}), tmp_path), inputs()[1]
    torch.manual_seed(1)
    ours = program.noisy(x)
    torch.manual_seed(1)
    torch.testing.assert_close(tensors_in(ours), list(noisy(x)))


@pytest.mark.parametrize("name", MODELS)
def test_each_is_refused_without_the_fallback(name, tmp_path):
    entries = ["forward(x: f32[B, 6])"]
    with pytest.raises(commands.Refused, match=r"^ingot: \S*models.py:.*add --fallback libtorch"):
        commands.build_expression(f"module.{name}", [SOURCE], entries, DIMS, tmp_path)


MANY = """\
import torch
def model(x):
    y = torch.linalg.det(x) + torch.special.airy_ai(x)
    z = torch.special.bessel_j0(y)
    return torch.special.bessel_j1(z), torch.linalg.det(y)
def build():
    return model
"""


def test_one_failure_lists_them_all_and_so_does_the_report(tmp_path):
    (tmp_path / "many.py").write_text(MANY)
    command = [os.path.abspath(os.environ["INGOT"]), "build", "--src", "many.py"]
    command += ["--model", "many:build", "--entry", "forward(x: f32[3, 3])", "-o", "many.ingot"]
    command += ["--cache", "none", "--cpu-variant", "baseline", "--report", "report.json"]
    options = {"cwd": tmp_path, "env": runners.command_environment(), "text": True}
    refused = subprocess.run(command, capture_output=True, **options)
    assert refused.returncode == 1
    headline, *lines = refused.stderr.splitlines()
    assert "4 operators cannot be compiled; add --fallback libtorch" in headline
    assert [line.split(": ")[:2] for line in lines] == [
        ["  aten.linalg_det", "many.py:3, many.py:5"],
        ["  aten.special_airy_ai", "many.py:3"],
        ["  aten.special_bessel_j0", "many.py:4"],
        ["  aten.special_bessel_j1", "many.py:5"],
    ]
    subprocess.run([*command, "--fallback", "libtorch"], check=True, **options)
    names = json.loads((tmp_path / "report.json").read_text())["fallback_ops"]
    special = [f"aten::special_{name}" for name in ("airy_ai", "bessel_j0", "bessel_j1")]
    assert names == ["aten::_linalg_det", *special]


def test_under_bazel_the_remedy_is_the_attribute():
    with pytest.raises(Refusal) as raised:
        runners.capture(torch.special.airy_ai, ["forward(x: f32[B, 6])"], DIMS)
    message = raised.value.message("//a:b")
    assert message.startswith("//a:b: ") and 'add `fallback = "libtorch"`' in message
