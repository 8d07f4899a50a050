"""Builds a case as a user would, and compares it with eager at several sizes."""

import re
from pathlib import Path

import torch

from compiler.capture.model.entries import dimension, parse_entry
from tests.capture import commands
from tests.operators.agreement import assert_agree

from .case import CASES

HERE = Path(__file__).parent
_SOURCES = ("architectures", "case", "idioms", "published", "timm_library")
IMPORTED = ("transformers.modeling_utils", "transformers.generation.utils")


def _points(case):
    """The least sizes, and two odd ones. All dimensions differ from one another."""
    return [
        {name: min(low + (i + 1) * step, high) for i, (name, (low, high)) in ranges}
        for step in (0, 2, 9)
        for ranges in [enumerate(case.dims.items())]
    ]


def _inputs(entry, sizes):
    symbols = {dimension(name): size for name, size in sizes.items()}
    inputs = []
    for spec in entry.arguments.values():
        shape = [n if isinstance(n, int) else int(n.subs(symbols)) for n in spec.shape]
        low, high = spec.values or (0, 1)
        if spec.dtype.is_floating_point:
            inputs.append(torch.randn(shape, dtype=spec.dtype))
        else:
            inputs.append(torch.randint(int(low), int(high) + 1, shape).to(spec.dtype))
    return inputs


def build(name, folder, *arguments, may_pass_budget=False):
    case = CASES[name]
    sources = [HERE / f"{file}.py" for file in _SOURCES]
    sources.sort(key=lambda path: not case.build.__module__.endswith(path.stem))
    expression = f"module.case.__globals__['CASES']['{name}'].model(*{arguments})"
    built = commands.build_expression(
        expression, sources, case.entries, case.dims, folder, modules=IMPORTED
    )
    skipped = built.verdict["skipped"]
    if case.unreached:
        assert re.match(rf"\S*{case.unreached}:\d+ branches .* never ran", skipped.pop(0))
    if may_pass_budget:
        skipped = [line for line in skipped if not line.endswith("it is over the budget")]
    assert built.verdict["calls"] >= 2 and not skipped, built.verdict
    return built


def check(name, folder, make_runner, *arguments, **options):
    """The arguments are those of the case's function."""
    # This downloads what it needs, as a build cannot.
    model = CASES[name].model(*arguments)
    compare(name, model, make_runner(build(name, folder, *arguments, **options)))


def compare(name, model, run, judge=assert_agree):
    case = CASES[name]
    for text in case.entries:
        entry = parse_entry(text, case.dims)
        eager = model if entry.name == "forward" else getattr(model, entry.name)
        for sizes in _points(case):
            inputs = _inputs(entry, sizes)
            try:
                judge(run(entry.name, inputs), eager, inputs, list(entry.arguments))
            except AssertionError as error:
                error.add_note(f"in {entry.name} at {sizes}")
                raise
