"""A graph depends on what its entry needs, and not on what else failed on the way."""

import json

import pytest

from tests.capture import commands
from tests.capture.harness import check_verdict, count_of

DIMS = {"T": (1, 99)}
LIBRARY = """
def total(x):
    h = x[0]
    for i in range(12):
        h = h * 0.5 + x[0]
    return h
def name(x):
    return x + (type(x.shape[0]) is int)
"""


def source_map(built):
    return json.loads((built.folder / "source-map").read_text())


def function(body, imports=""):
    return f"import torch\n{imports}\ndef build():\n    return f\ndef f(x):\n{body}"


def test_remedies_that_did_not_help_leave_no_mark(tmp_path):
    body = """
    h = x[0]
    for i in range(20):
        h = h * 0.5 + i
    return h + x.new_ones(int(torch.tensor(x.shape).prod()), 1)
"""
    built = commands.build_source(function(body), ["forward(x: f32[T, 3])"], DIMS, tmp_path)
    check_verdict(built)
    assert count_of(built, "loop") == 1
    assert not source_map(built)["says_compiling"]


@pytest.mark.parametrize("order", [("asks", "sums"), ("sums", "asks")])
def test_one_entry_s_need_of_hooks_does_not_change_another(tmp_path, order):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/library.py").write_text(LIBRARY)
    source = """
import library, torch
class Model(torch.nn.Module):
    def asks(self, x):
        return library.name(x)
    def sums(self, x):
        return library.total(x)
def build():
    return Model().eval()
"""
    entries = [f"{name}(x: f32[T, 3])" for name in order]
    built = commands.build_source(source, entries, DIMS, tmp_path, packages=[tmp_path / "site"])
    check_verdict(built)
    assert count_of(built, "loop") == 0


def test_only_the_first_variant_is_traced_again_for_a_library_s_hooks(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/library.py").write_text(LIBRARY)
    body = """
    if len(x) > 9:
        print("long")
        return library.name(x.sin())
    print("short")
    return library.name(x[0]) + library.name(x)
"""
    source, site = function(body, "import library"), [tmp_path / "site"]
    built = commands.build_source(source, ["forward(x: f32[T, 3])"], DIMS, tmp_path, packages=site)
    check_verdict(built)
    assert built.log.split() == ["long", "long", "short"]


@pytest.mark.parametrize(
    "call",
    ["decimal.Decimal(len(x))", "datetime.timedelta(len(x))", "decimal.Decimal((0, (1,), len(x)))"],
)
def test_a_handler_cannot_hide_what_only_a_symbolic_size_raises(tmp_path, call):
    imports = "import datetime, decimal"
    body = f"    try:\n        {call}\n    except Exception:\n        return -x\n    return x\n"
    with pytest.raises(commands.Refused, match=r"model.py:\d+: this handler catches an error"):
        commands.build_source(
            function(body, imports), ["forward(x: f32[T])"], DIMS, tmp_path, verify=False
        )


@pytest.mark.parametrize("call", ["iter(len(x))", "int('SymInt')", "x.view(1, 1, 0)"])
def test_a_handler_may_catch_what_eager_raises_too(tmp_path, call):
    body = f"    try:\n        {call}\n    except Exception:\n        return -x\n    return x\n"
    check_verdict(commands.build_source(function(body), ["forward(x: f32[T])"], DIMS, tmp_path))


def test_code_that_takes_only_plain_bools_splits_the_sizes(tmp_path):
    body = "    return x.sum(0, keepdim=len(x) > 3).flatten()\n"
    built = commands.build_source(function(body), ["forward(x: f32[T, 3])"], DIMS, tmp_path)
    check_verdict(built)


@pytest.mark.parametrize("backward", [[], ["forward"]])
def test_a_train_method_that_merges_weights_leaves_them_as_they_were(tmp_path, backward):
    source = """
import torch
class Adapted(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(3))
    def train(self, mode=True):
        self.weight.data += 0.5 * (self.training - mode)
        return super().train(mode)
    def forward(self, x):
        return x * (self.weight + 0.5 * self.training)
def build():
    return Adapted()
"""
    built = commands.build_source(source, ["forward(x: f32[3])"], {}, tmp_path, backward=backward)
    assert built.tensors["weight.0"].tolist() == [1.0] * 3
    assert built.graph["entries"][0]["variants"][0]["structure"]["mode"] == "train"
