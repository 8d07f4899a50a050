"""The gradients of the models in `models/`, in f64, against the same files in plain Python."""

import re
from pathlib import Path

import pytest
import torch

from compiler.capture.capture import capture
from compiler.capture.cases import Case
from compiler.capture.checks.inputs import arguments_at
from compiler.capture.entries import parse_entry
from compiler.capture.errors import Refusal
from compiler.capture.training.functions import intercept_functions
from tests.capture.harness import load
from tests.training import harness

intercept_functions()


def models(refused):
    return [
        pytest.param(path, name, item.expected, id=name)
        for path in sorted((Path(__file__).parent / "models").glob("*.py"))
        for name, item in vars(load(path, rewritten=False)).items()
        if "expected" in getattr(item, "__dict__", ()) and bool(item.expected.refusal) == refused
    ]


def made(path, name, rewritten):
    torch.manual_seed(0)
    model = getattr(load(path, rewritten), name)
    return model().double() if isinstance(model, type) else model


def captured(path, name):
    model = made(path, name, rewritten=True)
    return capture(model, [model.expected.entry], model.expected.dims, backward=["forward"])


@pytest.mark.parametrize(("path", "name", "expected"), models(refused=True))
def test_refusal(path, name, expected):
    with pytest.raises(Refusal) as raised:
        captured(path, name)
    message, text = raised.value.message(""), path.read_text()
    assert expected.refusal in message
    start = text.index(f"class {name}(")
    body = text[start:].split("\n\n\n")[0]
    if "# here" in body:
        line = text.count("\n", 0, start + body.index("# here")) + 1
        assert message.startswith(f"ingot: {path.name}:{line}: "), message


@pytest.mark.parametrize(("path", "name", "expected"), models(refused=False))
def test_gradients(path, name, expected, tmp_path):
    eager = made(path, name, rewritten=False)
    graph = captured(path, name)
    if expected.loops is not None:
        halves = harness.differentiated(graph)
        backward = halves["entries"]["forward.backward"][0]["function"]
        text = halves["ir"].split("func")[1 + backward]
        assert expected.loops <= len(re.findall(r"\bloop<", text)) < 2 * expected.loops
    run = harness.runner(graph, tmp_path)
    (case,) = Case.whole(parse_entry(expected.entry, expected.dims), expected.dims)
    for size in expected.at:
        point = case.domain.nearest(dict.fromkeys(case.names, size))
        inputs = list(arguments_at(case, point, size).values())
        parameters = eager.named_parameters() if isinstance(eager, torch.nn.Module) else []
        outputs, gradients = harness.through_autograd(eager, parameters, inputs)
        assert gradients
        ours = run("forward", inputs)
        torch.testing.assert_close(ours[0], outputs)
        harness.assert_same_gradients(ours[1], gradients)
