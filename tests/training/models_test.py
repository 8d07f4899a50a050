"""The gradients of the models in `models/`, in f64, against the same files in plain Python."""

import functools
import re
from pathlib import Path

import pytest
import torch

from compiler.capture.model.cases import Case
from compiler.capture.model.entries import parse_entry
from compiler.capture.model.inputs import arguments_at
from tests.capture import commands
from tests.capture.harness import check_verdict, load
from tests.training import cases, harness


def models(refused):
    return [
        pytest.param(path, name, item.expected, id=name)
        for path in sorted((Path(__file__).parent / "models").glob("*.py"))
        for name, item in vars(load(path, rewritten=False)).items()
        if "expected" in getattr(item, "__dict__", ()) and bool(item.expected.refusal) == refused
    ]


def built(path, name, expected, folder):
    expression = f"__import__('tests.training.cases').training.cases.instance(module.{name})"
    sources = [path, cases.__file__]
    return commands.build_expression(
        expression, sources, [expected.entry], expected.dims, folder, backward=["forward"]
    )


@pytest.mark.parametrize(("path", "name", "expected"), models(refused=True))
def test_refusal(path, name, expected, tmp_path):
    with pytest.raises(commands.Refused) as raised:
        built(path, name, expected, tmp_path)
    message, text = str(raised.value), path.read_text()
    assert expected.refusal in message
    start = text.index(f"class {name}(")
    body = text[start:].split("\n\n\n")[0]
    if "# here" in body:
        line = text.count("\n", 0, start + body.index("# here")) + 1
        assert re.match(rf"ingot: \S*{path.name}:{line}: ", message), message


@pytest.mark.parametrize(("path", "name", "expected"), models(refused=False))
def test_gradients(path, name, expected, tmp_path):
    eager = cases.instance(getattr(load(path, rewritten=False), name))
    graph = built(path, name, expected, tmp_path)
    check_verdict(graph)
    if expected.loops is not None:
        halves = harness.differentiated(graph)
        backward = halves["entries"]["forward.backward"][0]["function"]
        text = halves["ir"].split("func")[1 + backward]
        assert expected.loops <= len(re.findall(r"\bloop<", text)) < 2 * expected.loops
    run = harness.runner(graph, tmp_path)
    (case,) = Case.whole(parse_entry(expected.entry, expected.dims), expected.dims)
    for size in expected.at:
        point = case.domain.nearest(dict.fromkeys(case.names, size))
        inputs = list(
            arguments_at(case.arguments, functools.partial(case.at, point=point), size).values()
        )
        parameters = eager.named_parameters() if isinstance(eager, torch.nn.Module) else []
        outputs, gradients = harness.through_autograd(eager, parameters, inputs)
        assert gradients
        ours = run("forward", inputs)
        torch.testing.assert_close(ours[0], outputs)
        harness.assert_same_gradients(ours[1], gradients)
