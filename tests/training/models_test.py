"""The gradients of the models in `models/`, in f64, against the same files in plain Python."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest
import torch

from compiler.capture.model.cases import Case
from compiler.capture.model.entries import parse_entry
from compiler.capture.model.inputs import arguments_at
from tests.capture import commands
from tests.capture.harness import check_verdict, load
from tests.operators import runners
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
    # A build verifies no graph whose gradients it refuses.
    options = {"backward": ["forward"], "verify": not expected.refusal}
    graph = commands.build_expression(
        expression, sources, [expected.entry], expected.dims, folder, **options
    )
    harness.check_gradients(graph)
    return graph


@pytest.mark.parametrize(("path", "name", "expected"), models(refused=True))
def test_refusal(path, name, expected, tmp_path):
    with pytest.raises(commands.Refused) as raised:
        built(path, name, expected, tmp_path)
    message, text = str(raised.value), path.read_text()
    assert expected.refusal in message
    assert re.search(r"; .+ \[unsupported]$", message, re.MULTILINE), message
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


def test_ingot_build_refuses_a_gradient_at_the_entry_if_no_line_makes_it(tmp_path):
    (tmp_path / "model.py").write_text(
        "import torch\n"
        "class Model(torch.nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.register_buffer('last', torch.ones(3))\n"
        "    def forward(self, x):\n"
        "        y, self.last = x * self.last, x\n"
        "        return y\n"
    )
    command = [os.path.abspath(os.environ["INGOT"]), "build", "--src=model.py", "-o", "program"]
    command += ["--model=model:Model", "--entry=forward(x: f32[3])", "--backward=forward"]
    environment = runners.command_environment()
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert done.stderr == (
        "ingot: model.py:6: last would carry a gradient from one call to the next; "
        "store a detach() of the value, or pass it as an argument [unsupported]\n"
    )
    assert done.returncode == 1 and not (tmp_path / "program").exists()
