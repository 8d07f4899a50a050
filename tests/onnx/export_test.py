"""Exported files against eager PyTorch."""

import os
import subprocess
from pathlib import Path

import pytest
import torch

from tests.benchmarks import workloads
from tests.capture.harness import load, made
from tests.operators import runners
from tests.operators.agreement import assert_agree

from .harness import Exported, OnnxError, export, pack

MODELS = Path(__file__).with_name("models.py")
DIMS = {"B": (1, 256), "T": (1, 512)}
LENGTHS = [{"steps": 1, "batch": 1}, {"steps": 7, "batch": 3}, {"steps": 120, "batch": 2}]
BATCHES = [{"batch": 1}, {"batch": 5}]
WORKLOADS = {
    "gated_rnn": ("x: f32[T, B, 140]", LENGTHS),
    "stacked_rnn": ("x: f32[B, T, 64]", LENGTHS),
    "inplace_rnn": ("x: f32[B, T, 2]", LENGTHS),
    "two_entry": ("x: f32[B, 64]", BATCHES),
    "neuron": ("x: f32[B, 5]", BATCHES),
    "mlp": ("input: f32[B, 256]", BATCHES),
    "encoder": ("ids: i64[B, T], mask: i64[B, T]", [{"length": 1}, {"batch": 2, "length": 19}]),
    "convnet": ("input: f32[B, 3, 64, 64]", [{"size": 64}, {"batch": 2, "size": 64}]),
}


def packed_workload(name, folder, *more_entries):
    model = load(Path(workloads.__file__)).WORKLOADS[name][0]()
    entries = [f"forward({WORKLOADS[name][0]})", *more_entries]
    return pack(runners.capture(model, entries, DIMS), folder)


def packed(name, folder, *entries, least=1, **options):
    entries = entries or ["forward(x: f32[T, 3])"]
    return pack(runners.capture(made(MODELS, name), entries, {"T": (least, 40)}, **options), folder)


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_match_eager(name, tmp_path):
    factory, inputs = workloads.WORKLOADS[name]
    program, eager = packed_workload(name, tmp_path), factory()
    for flags in ([], ["--flat"]):
        exported = export(program, *flags)
        assert not (flags and exported.functions)
        for sizes in WORKLOADS[name][1]:
            assert_agree(exported(*inputs(**sizes)), eager, inputs(**sizes))


def test_modules_become_functions(tmp_path):
    exported = export(packed_workload("stacked_rnn", tmp_path))
    assert exported.calls == [(f"layers.{i}", "RecurrentLayer") for i in range(4)]
    assert exported.functions.keys() == {"RecurrentLayer", "Linear"}
    assert exported.functions["Linear"] == ["Transpose", "MatMul", "Add"]
    layer = exported.functions["RecurrentLayer"]
    assert (layer.count("Loop"), layer.count("Linear"), layer.count("ScatterElements")) == (1, 3, 0)
    assert exported.inputs == {"x": ["B", "T", 64]}
    assert exported.outputs == {"output_0": ["B", "T", 64]}
    assert sorted(exported.initializers) == sorted(workloads.StackedRNN().state_dict())


def test_a_module_that_runs_once_is_a_function_too(tmp_path):
    exported = export(packed_workload("neuron", tmp_path))
    assert exported.calls == [("unit", "Unit")]
    assert exported.functions["Unit"] == ["Linear", "Sigmoid"]


def test_the_entry_can_be_chosen(tmp_path):
    program = packed_workload("two_entry", tmp_path, "score(x: f32[B, 64])")
    x = torch.rand(2, 64)
    eager = workloads.WORKLOADS["two_entry"][0]()
    assert_agree(export(program, "--entry", "score")(x), eager.score, [x])
    with pytest.raises(AssertionError, match="no entry 'rank' to export; it has forward, score"):
        export(program, "--entry", "rank")


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("Ramped", 0),
        ("backwards", 1),
        ("no_memory", 0),
        ("by_size", 0),
        ("by_value", 0),
        ("until_small", 0),
        ("passes_through", 0),
        ("attends", 1),
        ("convolves", 1),
    ],
)
def test_every_size_matches_eager(name, least, tmp_path):
    exported = export(packed(name, tmp_path, least=least))
    for length in range(least, 8):
        x = torch.rand(length, 3)
        with torch.compiler.set_stance("force_eager"):
            assert_agree(exported(x), made(MODELS, name, rewritten=False), [x])


def test_state_and_written_inputs_come_back(tmp_path):
    exported = export(packed("Total", tmp_path, "forward(weight: f32[T, 3])"))
    eager, state = made(MODELS, "Total", rewritten=False), {}
    for length in (2, 5, 1):
        x = torch.rand(length, 3)
        results = exported.named(weight=x, **state)
        with torch.no_grad():
            expected = {"output_0": eager(x), "new_weight": x, "new_total": eager.total}
        torch.testing.assert_close(results, expected)
        state = {"total": results["new_total"]}


def test_variants_with_other_arguments_are_chosen_by_number(tmp_path):
    entries = "forward(x: f32[3])", "forward(x: f32[3], y: f32[3])"
    program = packed("optional", tmp_path, *entries)
    assert [list(export(program, "--variant", i).inputs) for i in "01"] == [["x"], ["x", "y"]]
    with pytest.raises(AssertionError, match="no variant 2"):
        export(program, "--variant", "2")


def test_a_program_that_trains_exports_only_its_inference(tmp_path):
    eager, x = workloads.WORKLOADS["neuron"][0](), torch.rand(3, 5)
    program = pack(
        runners.capture(eager, ["forward(x: f32[B, 5])"], DIMS, backward=["forward"]), tmp_path
    )
    assert_agree(export(program)(x), eager, [x])
    for entry in ("forward.saving", "forward.backward"):
        with pytest.raises(AssertionError, match=f"no entry '{entry}' to export; it has forward"):
            export(program, "--entry", entry)


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    return packed("Tied", tmp_path_factory.mktemp("tied"), "forward(ids: i64[T])")


def test_a_tied_weight_is_stored_once(tied):
    exported = export(tied)
    assert exported.initializers == ["tokens.weight"]
    assert 40_000 < exported.path.stat().st_size < 45_000


def test_inputs_that_the_program_refuses_fail(tied):
    exported = export(tied)
    exported(torch.full([40], 499))
    with pytest.raises(OnnxError, match="outside the program's guards"):
        exported(torch.full([41], 499))
    with pytest.raises(OnnxError, match="index out of range"):
        exported(torch.tensor([500]))


def test_a_raise_in_a_branch_fails_only_where_it_is_reached(tmp_path):
    exported = export(packed("raises_after_a_loop", tmp_path))
    assert exported(torch.tensor([[-1.0] * 3, [2.0] * 3]))[0].tolist() == [2] * 3
    with pytest.raises(OnnxError, match="no row is positive"):
        exported(-torch.ones(2, 3))


def test_external_data(tied):
    exported, ids = export(tied, "--external-data", name="split.onnx"), torch.tensor([3, 499])
    assert exported.path.stat().st_size < 5000
    assert tied.with_name("split.onnx.data").stat().st_size == 40_000
    assert_agree(exported(ids), made(MODELS, "Tied", rewritten=False), [ids])


@pytest.mark.parametrize(("name", "operator"), [("gamma", "lgamma"), ("determinant", "linalg_det")])
def test_what_onnx_lacks_is_refused_at_its_line(name, operator, tmp_path):
    program = packed(name, tmp_path, "forward(x: f32[3, 3])", fallback=True)
    line = getattr(load(MODELS), name).__code__.co_firstlineno + 1
    (tmp_path / "x.onnx").write_text("earlier")
    with pytest.raises(AssertionError, match=f"models.py:{line}: ONNX cannot express .*{operator}"):
        export(program)
    assert (tmp_path / "x.onnx").read_text() == "earlier"


def test_the_command_and_the_rule_write_the_same_bytes(tmp_path):
    source = Path("tests/inspect/net.py").resolve()
    command = [os.path.abspath(os.environ["INGOT"]), "build", "--src", source]
    command += ["--model", "net:build", "--entry", "forward(x: f32[B, T, 64])"]
    command += ["--dim", "B=1..8", "--dim", "T=1..100", "--cpu-variant", "baseline"]
    command += ["--cache", "none"]
    command += ["--onnx", "x.onnx", "-o", "x.ingot"]
    subprocess.run(command, cwd=tmp_path, env=runners.command_environment(), check=True)
    assert Exported(tmp_path / "x.onnx").functions
    assert (tmp_path / "x.onnx").read_bytes() == Path("tests/inspect/net.onnx").read_bytes()
