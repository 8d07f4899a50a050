"""Verification reaches the sides of branches on values, and allows for rounding between them."""

import textwrap

import pytest

from tests.capture import commands

ENTRY = ["forward(x: f32[T, 4])"]
DIMS = {"T": (1, 9)}
# `sin` comes out a little wrong.
WRONG_SINE = """
import sys, dataclasses
table = sys.modules["ingot_capture.lowering.registry"].LOWERINGS
sine = table["aten::sin"]
wrong = lambda call, x: sine.lowering(call, x) * 1.01
table["aten::sin"] = dataclasses.replace(sine, lowering=wrong)
"""


def source_of(body, arguments="x"):
    """The body starts at line 4."""
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return f"import torch\nbuild = lambda: forward\ndef forward({arguments}):\n{lines}\n"


def verify_again(built, prelude):
    flags = [*built.flags, *built.file_flags, f"--out-verdict={built.folder / 'verdict'}"]
    return commands.run("verify", flags, built.folder, prelude=prelude)


def test_rare_sides_are_found(tmp_path):
    body = """
        y = x.nan_to_num(1, 2, 3)
        if (y > 0).all() and len(y) > 2:
            y = y.cos()
        if x.abs().max() < 0.01:
            y = y + 1
        if x.isinf().any():
            y = y + 2
        if k.max() > 50:
            y = y + 3
        if len(k.nonzero()) > 6:
            y = y + 4
        while y.sum() < -1000:
            y = y / 100
        return y
    """
    entries = ["forward(x: f32[T, 4], k: i64[T])"]
    built = commands.build_source(source_of(body, "x, k"), entries, DIMS, tmp_path)
    assert built.verdict["skipped"] == []


def test_a_wrong_side_fails_the_build(tmp_path):
    source = source_of("if x.min() < -500:\n    return x.sin()\nreturn x")
    with pytest.raises(commands.Refused, match="(?s)differs from eager.*model.py:5.*another side"):
        commands.build_source(source, ENTRY, DIMS, tmp_path, prelude=WRONG_SINE)


def test_a_side_that_never_ran_is_reported_once_for_its_line(tmp_path):
    body = """
        for scale in (2, 3):
            if x.sum() == 12345 * scale:
                x = x.sin()
        for row in x:
            if row[0] > 0:
                break
            x = x + 1
        while x[0, 0] == 54321:
            x = x + 1
        return x
    """
    assert commands.build_source(source_of(body), ENTRY, DIMS, tmp_path).verdict["skipped"] == [
        "model.py:5 branches on tensor values, and one side never ran in a compared call",
        "model.py:11 loops on tensor values, and its body never ran in a compared call",
    ]


def test_every_example_is_used(tmp_path):
    source = source_of("return x.sin() if x.sum() == 12345 * scale else x", "x, scale")
    source += "examples = lambda: [(torch.ones(2, 4), 1.0), (torch.full((1, 4), 12345.0), 4.0)]\n"
    (tmp_path / "model.py").write_text(source)
    flags = ["--src=model.py", "--import-root=.", "--model=model:build"]
    flags += ["--examples=model:examples", "--entry=forward(x: f32[T, 4], scale: float)"]
    with pytest.raises(commands.Refused, match="forward at T = 1 differs from eager"):
        commands.build([*flags, "--dim=T=1..9"], tmp_path, prelude=WRONG_SINE)


def test_a_branch_on_the_state_is_reached_by_calls_in_a_row(tmp_path):
    source = """
import torch
class build(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.tensor(0))
    def forward(self, x):
        self.calls += 1
        return x.sin() if self.calls > 30 else x
"""
    with pytest.raises(commands.Refused, match="(?s)differs from eager.*It is call 31"):
        commands.build_source(source, ENTRY, DIMS, tmp_path, prelude=WRONG_SINE)


ROUNDING = """
    total = x.log_softmax(1).exp().sum(1)
    y = x * 2 if total[0] >= 1 else x - 5
    steps, z = 0, x.abs() + 1
    while (z.log_softmax(1).exp().sum(1) != 1).any() and steps < 9:
        steps, z = steps + 1, z * 1.001
    return y, z, steps, x[total > 1]
"""


def test_rounding_may_change_a_side_a_count_or_a_size(tmp_path):
    built = commands.build_source(source_of(ROUNDING), ENTRY, DIMS, tmp_path)
    assert built.verdict["calls"] > 0
    # The test means something only if they do change.
    strict = 'import sys; sys.modules["ingot_capture.verify.judge"].NOISES = ()'
    assert verify_again(built, strict)[0] == 1


def test_a_fault_beside_a_branch_that_rounding_decides_fails_the_build(tmp_path):
    body = "y = x * 2 if x.log_softmax(1).exp().sum(1)[0] >= 1 else x - 5\nreturn x.sin(), y"
    with pytest.raises(commands.Refused, match="result_0 differs"):
        commands.build_source(source_of(body), ENTRY, DIMS, tmp_path, prelude=WRONG_SINE)


def test_values_cannot_make_a_call_too_long_or_too_large(tmp_path):
    body = """
        for _ in range(((x.abs().sum() + 1) * 1e10).long()):
            x = -x
        return x
    """
    verdict = commands.build_source(source_of(body), ENTRY, {"T": (1, 1)}, tmp_path).verdict
    assert verdict["calls"] == 0 and "within the budget" in verdict["skipped"][-1]


def test_eager_cannot_hang_the_build(tmp_path):
    source = source_of("while x.abs().sum() > 1:\n    x = x / 2\nreturn x")
    built = commands.build_source(source, ENTRY, DIMS, tmp_path, verify=False)
    endless = """
import sys, torch
sys.modules["ingot_capture.verify.limits"].EAGER_SECONDS = 0.1
torch.Tensor.__bool__ = lambda self: sys._getframe(1).f_code.co_name == "forward" or self.item() > 0
"""
    status, log = verify_again(built, endless)
    assert status == 0 and "eager does not end on a generated input" in log, log
