"""What the graph file holds, and what it leaves out."""

import json
import os
import tempfile
from pathlib import Path

import pytest
import torch
from torch import nn

from compiler.capture.base.errors import Refusal
from compiler.capture.verify.graph import GuardFailed
from compiler.capture.verify.interpreter import CheckFailed
from tests.capture import commands
from tests.capture.harness import count_of, load, runner
from tests.operators.runners import capture, interpreted

WORKLOADS = Path(__file__).parents[1] / "benchmarks" / "workloads.py"
RNNS = {"gated_rnn": "T, B, 140", "stacked_rnn": "B, T, 64", "inplace_rnn": "B, T, 2"}

SOURCE = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 3)
        self.table = torch.tensor([1.0, 2.0, 3.0])
    def forward(self, x):
        state, total = x[0], x[1]
        assert (x < 100).all()
        for row in x:
            state = torch.tanh(self.linear(state) + row * 0.5) * self.table
            total = total + state
        return total
"""


def graph_of(source, path="model.py", entry="forward(x: f32[T, 3])", dims=None, seed=0):
    folder = Path(tempfile.mkdtemp(dir=os.environ["TEST_TMPDIR"]))
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / path).write_text(
        f"{source}def build():\n    torch.manual_seed({seed})\n    return Model()\n"
    )
    flags = [f"--src={path}", "--import-root=.", f"--model={path}:build"]
    return commands.build(flags + commands.declaration([entry], dims or {"T": (2, 64)}), folder)


def hashed(captured):
    return captured.graph["ir"], [weight.get("digest") for weight in captured.graph["weights"]]


def workload(name, longest=4096, **sizes):
    model = load(WORKLOADS).WORKLOADS[name][0](**sizes)
    return capture(model, [f"forward(x: f32[{RNNS[name]}])"], {"T": (1, longest), "B": (1, 256)})


def test_comments_paths_variables_and_weights_leave_no_trace():
    renamed = "# A comment.\n\n" + SOURCE.replace("state", "z").replace("total", "a")
    assert graph_of(renamed, "other/where.py", seed=1).graph_text() == graph_of(SOURCE).graph_text()


def test_names_of_dimensions_and_weights_stay_out_of_the_ir():
    renamed = SOURCE.replace("self.linear", "self.affine")
    other = graph_of(renamed, entry="forward(x: f32[Length, 3])", dims={"Length": (2, 64)})
    assert hashed(other) == hashed(graph_of(SOURCE))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tanh", "sin"),
        ("0.5", "0.25"),
        ("2.0", "2.5"),
        ("x[1]", "x[0]"),
        ("100", "99"),
        ("n total", "n total.double()"),
    ],
)
def test_any_change_of_meaning_shows(old, new):
    assert hashed(graph_of(SOURCE.replace(old, new))) != hashed(graph_of(SOURCE))


def test_autocast_and_the_default_type_show():
    def halves(dtype):
        return torch.autocast("cpu", dtype)(lambda x: x @ x)

    texts = [
        capture(halves(t), ["forward(x: f32[2, 2])"]).graph["ir"]
        for t in (torch.half, torch.bfloat16)
    ]
    assert " f16[2, 2]" in texts[0] and "bf16[2, 2]" in texts[1]
    torch.set_default_dtype(torch.float64)
    try:
        assert "f64[2]" in capture(lambda x: x / 2, ["forward(x: i64[2])"]).graph["ir"]
    finally:
        torch.set_default_dtype(torch.float32)


def test_an_assertion_on_values_is_checked_in_every_call():
    captured = graph_of(SOURCE)
    with pytest.raises(CheckFailed):
        interpreted(captured)("forward", [torch.full((2, 3), 100.0)])


@pytest.mark.parametrize(
    "test",
    [
        "if (x > 99).any(): raise ValueError('large')",
        "if len(x) and not x.max() < 99: print('no'); raise ValueError('large')",
        "if x.min() < -99 or x.max().item() > 99: raise ValueError('large')",
        "if (x > 99).any().item() or not torch.equal(x, x): raise ValueError('large')",
        "assert torch.allclose(x, x.clamp(max=99)), 'large'",
        "n = x.max().item(); assert -99 < n < 99, 'large'",
        "assert (x > -99).all() and not x.long().max().item() == 100, 'large'",
    ],
)
def test_a_test_that_only_raises_is_checked_in_every_call(test):
    printing = "\n        if x.sum() > 0: print(f'sum {x.sum()}')"
    captured = graph_of(SOURCE.replace("assert (x < 100).all()", test + printing))
    run = interpreted(captured)
    run("forward", [torch.ones(2, 3)])
    with pytest.raises(CheckFailed, match="large"):
        run("forward", [torch.full((2, 3), 100.0)])


@pytest.mark.parametrize("name", RNNS)
def test_benchmark_rnns_are_one_loop_for_every_length(name, tmp_path):
    captured = workload(name)
    assert count_of(captured, "loop") == 1
    assert captured.graph["ir"].replace("4096", "128") == workload(name, 128).graph["ir"]
    make, inputs = load(WORKLOADS, rewritten=False).WORKLOADS[name]
    run = runner(captured, tmp_path)
    for steps in (1, 2, 31):
        (x,), model = inputs(steps, 3), make()
        with torch.no_grad():
            expected = model(x)
        torch.testing.assert_close(
            run("forward", {"x": x})[0], expected[0] if name == "gated_rnn" else expected
        )


def test_layers_that_are_alike_are_one_function():
    captured = workload("stacked_rnn", layers=12)
    assert count_of(captured, "matmul") == 1
    names = [module["name"] for module in captured.source_map["modules"]]
    assert {"layers.0.keep", "layers.11"} <= set(names)
    source = WORKLOADS.read_text().splitlines()
    places = filter(None, captured.source_map["places"])
    assert any("torch.tanh" in source[int(p.removeprefix("workloads.py:")) - 1] for p in places)


def test_layers_that_only_look_alike_stay_distinct(tmp_path):
    class Layer(nn.Linear):
        def __init__(self, gain):
            super().__init__(3, 3)
            self.gain = gain

        def forward(self, x):
            return super().forward(x) * self.gain

    model, x = nn.Sequential(*map(Layer, (2, 3, 2, 2))), torch.randn(5, 3)
    captured = capture(model, ["forward(x: f32[5, 3])"])
    assert (count_of(captured, "matmul"), count_of(captured, "call")) == (2, 3)
    torch.testing.assert_close(runner(captured, tmp_path)("forward", {"x": x})[0], model(x))


def test_entries_share_weights_and_functions():
    model = load(WORKLOADS).TwoEntry()
    captured = capture(model, ["forward(x: f32[B, 64])", "score(x: f32[B, 64])"], {"B": (1, 9)})
    assert (len(captured.graph["weights"]), count_of(captured, "matmul")) == (4, 1)


def test_tied_weights_and_views_are_stored_once():
    model = load(Path(__file__).parent / "models" / "state.py").TiedWeights()
    weights = capture(model, ["forward(x: f32[2, 3])"]).graph["weights"]
    names = [["encode.weight", "decode.weight"], ["encode.bias"], ["decode.bias"]]
    assert [weight["names"] for weight in weights] == names


def test_the_most_specific_overload_comes_first():
    entries = [
        "forward(x: f32[T])",
        "forward(x: f64[T])",
        "forward(x: f32[8])",
        "forward(x: f32[T])",
    ]
    variants = capture(torch.sin, entries, {"T": (1, 64)}).graph["entries"][0]["variants"]
    assert [variant["signature"] for variant in variants] == [entries[2], *entries[:2]]


def test_divisibility_becomes_a_guard():
    captured = capture(lambda x: x.view(-1, 4), ["forward(x: f32[T])"], {"T": (4, 64)})
    (variant,) = captured.graph["entries"][0]["variants"]
    assert [guard["text"] for guard in variant["guards"]] == ["T % 4 == 0"]
    with pytest.raises(GuardFailed):
        interpreted(captured)("forward", [torch.zeros(6)])


@pytest.mark.parametrize(
    "entry",
    [
        " forward ( x : float32 [ T,3 ] ) ",
        "forward(self, x: torch.float32[T, 3],)",
        "forward(x:F32[T,\n1+2])",
    ],
)
def test_entries_as_people_type_them(entry):
    assert graph_of(SOURCE, entry=entry).graph_text() == graph_of(SOURCE).graph_text()


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("forward(x: f33[1])", "f33 is no element type"),
        ("forward(x: f32[N])", "N has no range"),
        ("forward(x: f32[1]", "expected ',' or ')' at the end"),
        ("forward(x: f32[1], x: f32[1])", "x appears twice"),
        ("forward(x: f32[T*T])", "no argument of forward gives the size T"),
        ("forward(x: f32[1], y: f32[1])", "has no parameter y"),
        ("forward()", "needs the argument input"),
        ("forward(x)", "gives no type for x"),
        ("froward(x: f32[1])", "no method froward (did you mean forward?)"),
        (f"forward(x: f32[{'1,' * 17}])", "more than 16 axes"),
        (f"forward(x: {'(' * 5000})", "nest more than 32 deep"),
    ],
)
def test_bad_entries(entry, words):
    with pytest.raises(Refusal) as raised:
        capture(nn.ReLU(), [entry], {"T": (1, 2)})
    assert words in raised.value.message("")


def test_examples_give_what_a_signature_cannot():
    module = load(Path(__file__).parent / "models" / "sizes.py")
    pair = module.Pair("f32[T]", torch.zeros(2, dtype=torch.int32))
    examples = {"forward": [((module.Result(pair),), {"gain": gain}) for gain in (2, 3)]}
    captured = capture(
        lambda item, gain: item.pair.low * gain, ["forward"], {"T": (1, 9)}, examples
    )
    variants = captured.graph["entries"][0]["variants"]
    assert [v["signature"] for v in variants] == [
        f"forward(item: {{pair: {{low: f32[T], high: i32[2]}}, extra: None}}, gain: {gain})"
        for gain in (2, 3)
    ]
    assert '"kind": "dataclass"' in json.dumps(variants[0]["structure"])


def test_one_tensor_as_two_examples_is_two_inputs():
    x = torch.ones(2)
    captured = capture(lambda a, b: a - b, ["forward"], examples=(x, x))
    assert interpreted(captured)("forward", [x * 3, x])[0].tolist() == [
        2,
        2,
    ]


def test_a_library_is_rewritten_when_it_needs_to_be(tmp_path):
    path = tmp_path / "library.py"
    path.write_text(
        "def total(x):\n    h = x[0] / float(len(x))\n"
        "    for row in x:\n        h = h + row\n    return h\n"
    )
    library = {}
    exec(compile(path.read_text(), str(path), "exec"), library)
    captured = capture(library["total"], ["forward(x: f32[T])"], {"T": (1, 99)})
    assert interpreted(captured)("forward", [torch.ones(4)])[0] == 4.25


@pytest.mark.parametrize(
    ("model", "mode"),
    [
        ("nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.0)).eval()", None),
        ("nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.1)).eval()", "eval"),
        ("Halves().eval()", "eval"),
        ("torch.jit.script(Halves().eval())", "eval"),
        ("Halves()", "train"),
        ("Halves(1.0)", None),
    ],
)
def test_an_entry_notes_a_mode_that_matters(tmp_path, model, mode):
    source = f"""
import torch
from torch import nn
class Halves(nn.Module):
    def __init__(self, factor=0.5):
        super().__init__()
        self.factor = factor
    def forward(self, x):
        return x * (self.factor if self.training else 1.0)
def build():
    return {model}
"""
    built = commands.build_source(source, ["forward(x: f32[2, 3])"], {}, tmp_path)
    assert built.graph["entries"][0]["variants"][0]["structure"].get("mode") == mode


def test_a_module_that_contains_itself_is_refused_by_name(tmp_path):
    source = """
import torch
def build():
    model = torch.nn.Sequential(torch.nn.Linear(3, 3))
    model[0].parent = model
    return model
"""
    with pytest.raises(commands.Refused, match=r"submodule 0.parent is a module that contains it"):
        commands.build_source(source, ["forward(input: f32[2, 3])"], {}, tmp_path)
