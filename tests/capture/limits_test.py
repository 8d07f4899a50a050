"""The limits on a trace's operators and formulas, which are met without tracing them all."""

import pytest

from tests.capture import commands

# With these, capture fails as a bug if it makes too many nodes.
SMALL_LIMITS = """
import itertools
from ingot_capture.ir.builder import Builder
from ingot_capture.search import trace
from ingot_capture.tracer import tally
tally.MOST_OPERATORS, trace.FIRST_SKIM = {limit}, 50
def emit_node(*arguments, emit=Builder.emit_node, made=itertools.count(), **options):
    assert next(made) < 3000
    return emit(*arguments, **options)
Builder.emit_node = emit_node
"""


def build(body, folder, limit):
    source = (
        f"import torch\ndef build():\n    return f\ndef f(x):\n    y, seen = x[0], {{}}\n{body}"
    )
    prelude = SMALL_LIMITS.format(limit=limit)
    entries = ["forward(x: f32[30000, 2])"]
    return commands.build_source(f"{source}\n    return y", entries, {}, folder, prelude=prelude)


@pytest.mark.parametrize(
    "body",
    [
        "    for i in range(30000):\n        seen[i] = y = y * i + x[i]",
        "    for i in list(range(29000)):\n        y = torch.relu(x[i : i + 3].sum(0) + y)",
        "    while True:\n        y = y + 1",
        "    y = sum(iter([y * i for i in list(range(30000))]))",
    ],
)
def test_too_many_are_refused_after_few(body, tmp_path):
    with pytest.raises(commands.Refused, match=r"model.py:\d: the entry runs over 20000 operators"):
        build(body, tmp_path, 20000)


@pytest.mark.parametrize(
    "body",
    [
        "    for i in list(range(30000)):\n        y = y + i if i < 199 else y",
        "    for i in list(range(30000)):\n        y = y + 1\n        if i == 198: break",
        "    while len(x) > 29802:\n        x = x[1:]\n    y = y + x.shape[0]",
    ],
)
def test_the_limit_is_exact_where_later_iterations_do_less(body, tmp_path):
    assert build(body, tmp_path / "at", 200).verdict["calls"] > 0
    with pytest.raises(commands.Refused, match="over 199 operators"):
        build(body, tmp_path / "over", 199)


def test_a_loop_that_a_constant_tensor_ends_is_not_taken_for_endless(tmp_path):
    body = "    n = torch.zeros(())\n    while n < 40:\n        n, y = n + 1, y + 1"
    assert build(body, tmp_path, 20000).verdict["calls"] > 0


DOUBLING = """
import math
def build():
    return f
def f(x):
    k = len(x)
    for _ in list(range(100)):
        k += int(math.log(abs(k) + 1))
    return x * k
"""


def test_a_formula_that_doubles_in_each_step_is_computed_for_each_size_or_refused(tmp_path):
    entries = ["forward(x: f32[T])"]
    assert commands.build_source(DOUBLING, entries, {"T": (1, 3)}, tmp_path).verdict["calls"] >= 3
    with pytest.raises(commands.Refused, match=r"model.py:8: .* has over 2000 terms"):
        commands.build_source(DOUBLING, entries, {"T": (1, 500)}, tmp_path)
