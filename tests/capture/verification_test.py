"""Verification fires on faults in the tracer, lists what it cannot check, and allows rounding."""

import json
import re

import pytest

from tests.capture import commands

ENTRY = ["forward(x: f32[T, 4])"]
DIMS = {"T": (1, 4096)}
HEADER = "import torch\nfrom torch import nn\nimport torch.nn.functional as F\n"

MODEL = (
    HEADER
    + """
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(4), nn.Linear(4, 4)
    def forward(self, x):
        y = self.mix(self.norm(x))
        y = F.gelu(y)  # gelu
        return y.flip(0) + y  # flip
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Block(), Block()
        self.register_buffer("total", torch.zeros(4))
    def forward(self, x):
        y = self.second(self.first(x).tanh())
        if len(y) > 300:
            y = y * 3  # branch
        h = y[0]
        for row in y:
            h = h * 0.9 + row  # loop
        self.total += h.detach()
        return h + self.total, (y > 0).sum(), y.sigmoid()  # results
    def scale(self, x):
        x.mul_(2)
def build():
    return Model().eval()
"""
)
PLANTING = """
import sys, dataclasses, torch
def module(name):
    return sys.modules["ingot_capture." + name]
def lower(name, change):
    table = module("lowering.registry").LOWERINGS
    entry = table["aten::" + name]
    changed = lambda *arguments: change(entry.lowering, *arguments)
    table["aten::" + name] = dataclasses.replace(entry, lowering=changed)
def after(owner, name, change):
    original = getattr(owner, name)
    def changed(*args, **kwargs):
        result = original(*args, **kwargs)
        change(result, *args)
        return result
    setattr(owner, name, changed)
def nodes(change):
    after(module("ir.builder").Builder, "emit_node", lambda node, *_: change(node))
def traces(change):
    after(module("search.trace")._Call, "finish", lambda _, call, *rest: change(call.trace))
"""
# Each has the fault, words of the message, and the module and the line's comment that it names.
FAULTS = {
    "a wrong formula": (
        "lower('gelu', lambda f, call, x, how: f(call, x, 'tanh'))",
        r"T = 1 differs from eager: result_\d differs",
        ("first", "gelu"),
    ),
    "a wrong order": (
        "lower('flip', lambda f, call, x, axes: x)",
        "T = 3 differs",
        ("first", "flip"),
    ),
    "a dropped bias that starts at zero": (
        "lower('layer_norm', lambda f, call, x, shape, w, b, *rest: f(call, x, shape, w, None, "
        "*rest))",
        "differs",
        ("first.norm", None),
    ),
    "a constant with too few digits": (
        "nodes(lambda n: n.text and n.text.startswith('0.8999') and setattr(n, 'text', '0.9001'))",
        "differs",
        ("the model's own code", "loop"),
    ),
    "a loop that is an iteration short": (
        "nodes(lambda n: n.op == 'loop' and setattr(n, 'sizes', (n.sizes[0] - 1,)))",
        "T = 1 differs",
        ("the model's own code", "loop"),
    ),
    "a guard that is off by one": (
        "after(module('output.graph_file'), '_function', lambda f, *_: setattr(f, 'ranges', "
        "[(a + (a > 1), b + (b < 4096)) for a, b in f.ranges]))",
        "T = 301 differs",
        ("the model's own code", "branch"),
    ),
    "a guessed branch": (
        "module('sizes.oracle').SizeOracle.decide = lambda self, c: "
        "bool(c.subs(dict.fromkeys(c.free_symbols, 999)))",
        "T = 1 differs",
        ("the model's own code", None),
    ),
    "lost state": (
        "traces(lambda t: t.final.update({s: t.leaves[s] for s in t.final}))",
        "the buffer total differs",
        ("the model's own code", None),
    ),
    "state taken for a weight": (
        "traces(lambda t: ([setattr(s, 'is_state', False) for s in t.final], t.final.clear()))",
        "result_0 differs.*It is call",
        ("the model's own code", None),
    ),
    "a lost write to an argument": (
        "traces(lambda t: t.written_inputs and (t.written_inputs.pop(), t.body.results.pop()))",
        "scale at T = 1 differs from eager: the argument x differs",
        ("the model's own code", None),
    ),
    "a wrong type": (
        "traces(lambda t: len(t.body.results) == 3 and t.body.results.__setitem__(1, "
        "t.body.results[0]))",
        r"result_1 is torch.float32\[4\], not torch.int64\[\]",
        ("the model's own code", None),
    ),
    "a wrong container": (
        "traces(lambda t: 'tuple' in (r := t.structure['result']) and "
        "r.update(list=r.pop('tuple')))",
        'the result has the form {"list"',
        ("the model's own code", None),
    ),
    "rounding to a narrower type": (
        "lower('sigmoid', lambda f, call, x: f(call, x).cast(torch.half).cast(torch.float32))",
        "result_2 differs",
        ("the model's own code", "results"),
    ),
    "a slice out of bounds": (
        "nodes(lambda n: n.op == 'slice' and n.sizes[2] == -1 and setattr(n, 'sizes', (0, "
        "n.sizes[1] + 1, -1)))",
        "the program fails .* but eager does not",
        None,
    ),
    "a wrong gradient": (
        "lower('tanh', lambda f, call, x: module('lowering.gradients').with_gradient(f(call, "
        "x), [x], lambda g: [g]))",
        "with gradients at T = 1 differs from eager: the gradient of",
        ("the model's own code", None),
    ),
}


def build_model(folder, prelude=""):
    entries = [*ENTRY, "scale(x: f32[T, 4])"]
    return commands.build_source(
        MODEL, entries, DIMS, folder, backward=["forward"], prelude=prelude
    )


def test_the_model_of_the_faults_is_right_without_them(tmp_path):
    built = build_model(tmp_path, PLANTING)
    assert built.log == "" and built.verdict["skipped"] == [] and built.verdict["calls"] > 20


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_fails_the_build(name, tmp_path):
    fault, words, place = FAULTS[name]
    with pytest.raises(commands.Refused) as raised:
        build_model(tmp_path, PLANTING + fault)
    message = str(raised.value)
    assert re.search(r"^ingot: model.py:\d+: .*\[mismatch\]$", message, re.MULTILINE), message
    assert re.search(words, message, re.DOTALL), message
    assert not (tmp_path / "verdict").exists()
    if place is not None:
        module, comment = place
        line = MODEL[: MODEL.index(f"# {comment}")].count("\n") + 1 if comment else ""
        assert f"The first difference is in {module}, at model.py:{line}" in message, message


def returning(expression):
    return HEADER + f"def build():\n    return {expression}\n"


def test_what_does_not_depend_on_a_draw_is_compared(tmp_path):
    source = returning("lambda x: (F.dropout(x), F.gelu(x))")
    prelude = PLANTING + FAULTS["a wrong formula"][0]
    with pytest.raises(commands.Refused, match="differs from eager: result_1 differs"):
        commands.build_source(source, ENTRY, DIMS, tmp_path, prelude=prelude)


def test_eager_runs_in_an_untouched_process(tmp_path):
    source = (
        HEADER
        + """
import builtins, json, sys
def forward(x):
    if type(x).__name__ == "Tensor" and "ingot_capture.tracer" not in sys.modules:
        modules = [name[14:] for name in sys.modules if name.startswith("ingot_capture.")]
        facts = [torch.jit._state._enabled.enabled, not torch.compiler.is_compiling()]
        facts += [not torch._C._len_torch_function_stack()]
        facts += [not torch._C._len_torch_dispatch_stack()]
        facts += [not hasattr(builtins, "__ingot__"), "__ingot__" not in forward.__code__.co_names]
        json.dump([facts, modules], open("facts", "w"))
    return x
def build():
    return forward
"""
    )
    commands.build_source(source, ENTRY, DIMS, tmp_path)
    facts, modules = json.loads((tmp_path / "facts").read_text())
    assert all(facts), facts
    tracing = ("lowering", "tracer", "control", "adapters", "search", "sizes.sympy_repairs")
    assert "verify.interpreter" in modules and not [m for m in modules if m.startswith(tracing)]


UNCHECKED = {
    "random": (returning("lambda x: x + torch.rand_like(x)"), {}, "forward: it draws random"),
    "random in LibTorch": (
        returning("lambda x: x + torch.randn(4, dtype=torch.cfloat).real"),
        {"fallback": True},
        "forward: it draws random numbers",
    ),
    "dropout": (
        returning("nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5))"),
        {"backward": ["forward"]},
        "forward with gradients: it draws random numbers",
    ),
    "no input": (
        returning("lambda x: x + torch.ones(4)[(x * 0).long() + 9]"),
        {},
        r"forward at T = 1 and \d+ other sizes: eager takes no generated input \(IndexError.* "
        "at model.py:5",
    ),
    "only NaN": (returning("lambda x: (-1 - x.abs()).log()"), {}, "eager gives only NaNs"),
    "too large": (
        returning(
            "lambda x: x * 2 if len(x) < 4000 else (x[:, None, None] * x[:, None] * x).sum((0, 1))"
        ),
        {},
        "forward at T = 4000.*: it is over the budget",
    ),
    "endless": (
        returning(
            "lambda x: torch.while_loop(lambda y: y.abs().sum() >= 0, lambda y: (-y,), (x,))"
        ),
        {},
        "a loop does not end",
    ),
}


@pytest.mark.parametrize("name", UNCHECKED)
def test_what_cannot_be_checked_is_listed_in_one_line(name, tmp_path):
    source, options, words = UNCHECKED[name]
    dims = {"T": (1, 1)} if name == "endless" else DIMS
    built = commands.build_source(source, ENTRY, dims, tmp_path, **options)
    assert re.search(words, "; ".join(built.verdict["skipped"])), built.verdict
    assert (
        built.log == f"ingot: not verified against eager: {'; '.join(built.verdict['skipped'])}\n"
    )
    if name in ("random", "no input", "only NaN", "endless"):
        assert built.verdict["calls"] == 0


RIGHT = {
    "ties": "lambda x: (x.relu().topk(3).indices, x.round().sort(0).indices, x.sign().argmax(1))",
    "near ties": "lambda x: (x[:, :1] * 3 + x * 1e-7).softmax(1).log().argmax(1)",
    "half ties": "(lambda m: lambda x: m(x.bfloat16()).topk(9))(nn.Sequential(nn.Linear(4, 99), "
    "nn.GELU(), nn.Linear(99, 999)).bfloat16())",
    "cancellation": "lambda x: ((x + 1000).var(1), (x - x.mean()).sum(), F.layer_norm(x + 100, "
    "[4]))",
    "chaos": "(lambda m: lambda x: m(x * 9)[0])((lambda m: (nn.init.normal_(m.weight_hh_l0), "
    "m)[1])(nn.RNN(4, 64)))",
    "probabilities": "lambda x: torch.distributions.Bernoulli(x).entropy()",
    "a fast path beside CUDA": "(lambda m: lambda x: m(x.cuda()[None], "
    "src_key_padding_mask=(torch.arange(len(x)) > 1)[None]))"
    "(nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), "
    "1).cuda().eval())",
}


@pytest.mark.parametrize("name", RIGHT)
def test_no_false_alarm(name, tmp_path):
    verdict = commands.build_source(
        returning(RIGHT[name]), ENTRY, {"T": (1, 300)}, tmp_path
    ).verdict
    assert verdict["calls"] >= 6 and not verdict["skipped"]


def test_gradients_that_cancel_to_nothing(tmp_path):
    layer = "nn.TransformerEncoderLayer(4, 2, 8, dropout=0, norm_first=True)"
    norm = "nn.Linear(4, 4), nn.Softmax(0)"
    source = returning(f"nn.Sequential({layer}, {norm})")
    verdict = commands.build_source(
        source, ENTRY, {"T": (1, 9)}, tmp_path, backward=["forward"]
    ).verdict
    assert verdict["calls"] >= 12 and not verdict["skipped"]


def test_a_full_cache_starts_the_calls_again(tmp_path):
    source = (
        HEADER
        + """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(7, 4))
        self.register_buffer("count", torch.tensor(0))
    def forward(self, x):
        self.rows.index_copy_(0, self.count + torch.arange(len(x)), x)
        self.count += len(x)
        return self.rows.sum(0)
def build():
    return Model()
"""
    )
    verdict = commands.build_source(source, ENTRY, {"T": (1, 7)}, tmp_path).verdict
    assert verdict["calls"] >= 8 and not verdict["skipped"]


@pytest.mark.parametrize("limit", [0, 200])
def test_code_that_computes_otherwise_while_compiling(limit, tmp_path):
    test = f"not torch.compiler.is_compiling() and x.abs().max() > {limit}"
    with pytest.raises(commands.Refused, match=r"model.py:5 needs a tensor's value unless"):
        commands.build_source(
            returning(f"lambda x: x / x.abs().max() if {test} else x"), ENTRY, DIMS, tmp_path
        )


def test_a_test_of_values_that_capture_skipped_is_listed(tmp_path):
    source = returning(
        "lambda x: -x if not torch.compiler.is_compiling() and x.max() > 1e30 else x"
    )
    (line,) = commands.build_source(source, ENTRY, DIMS, tmp_path).verdict["skipped"]
    assert line.startswith("model.py:5 tests a tensor's value unless is_compiling()")


def test_no_alarm_where_eagers_own_deviation_is_far_off(tmp_path):
    source = f"""{HEADER}
class build(nn.BatchNorm1d):
    def __init__(self):
        super().__init__(100)

    def forward(self, x):
        return x.std(), x.var(1), super().forward(x)
"""
    entry = "forward(x: f32[B, 100] in 1700000000..1700001000)"
    built = commands.build_source(source, [entry], {"B": (8, 16)}, tmp_path, backward=["forward"])
    assert built.verdict["calls"] > 0
    assert not built.verdict["skipped"]
