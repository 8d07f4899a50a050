"""`torch.compile(model, backend="ingot")`."""

import copy
import json
import operator
import os
import subprocess

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from ingot._dynamo_graphs import source_of
from tests.operators import runners

SOURCE = """from torch import nn
def build():
    return nn.Sequential(nn.Linear(5, 7), nn.Tanh())
"""


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    for name, value in runners.command_environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("INGOT_COMMAND", os.path.abspath(os.environ["INGOT"]))
    monkeypatch.setenv("INGOT_BUILD_CPU", runners.best_cpu())
    torch._dynamo.reset()
    options = {"cache": tmp_path / "kernels", "report": tmp_path / "report.json"}
    return lambda model, **more: torch.compile(model, backend="ingot", options=options, **more)


def test_it_trains_at_any_batch_size_with_one_build(compiled, tmp_path):
    torch.manual_seed(0)
    eager = nn.Sequential(nn.Linear(5, 7, bias=False), nn.BatchNorm1d(7), nn.Tanh())
    ours = copy.deepcopy(eager)
    models = compiled(ours, dynamic=True), eager
    optimizers = [torch.optim.SGD(model.parameters(), lr=0.1) for model in models]
    for rows in (4, 9, 30):
        x = torch.randn(rows, 5)
        for model, optimizer in zip(models, optimizers, strict=True):
            optimizer.zero_grad()
            (model(x) - 0.5).square().mean().backward()
            optimizer.step()
        assert_close(ours.state_dict(), eager.state_dict())
        assert (tmp_path / "report.json").exists() == (rows == 4)
        (tmp_path / "report.json").unlink(missing_ok=True)


def test_it_shares_kernels_with_a_build(compiled, tmp_path):
    (tmp_path / "model.py").write_text(SOURCE)
    command = [os.environ["INGOT_COMMAND"], "build", "--src=model.py", "--model=model:build"]
    command += ["--entry=forward(x: f32[3, 5])", "--backward=forward", "--cache=kernels"]
    subprocess.run([*command, "-o", "out"], cwd=tmp_path, check=True)
    model, x = nn.Sequential(nn.Linear(5, 7), nn.Tanh()), torch.randn(3, 5)
    with torch.no_grad():
        assert_close(compiled(model)(x), model(x))
    kernels = json.loads((tmp_path / "report.json").read_text())["kernels"]
    assert kernels["local_hits"] == kernels["total"] > 0


def test_a_known_graph_starts_no_python_and_a_changed_one_does(compiled, tmp_path):
    def hits(source):
        """Whether the program and the capture were hits. Only capture names the new folder."""
        torch._dynamo.reset()
        scope = {}
        exec(source, scope)
        x = torch.randn(3)
        assert_close(compiled(scope["f"])(x), scope["f"](x))
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["verified"]["calls"] > 0
        places = set(filter(None, report["provenance"]["places"]))
        assert places
        is_known = places <= seen
        seen.update(places)
        return report["program_hit"], is_known

    seen = set()
    assert hits("def f(x): return x * 2") == (False, False)
    assert hits("\n\ndef f(x): return x * 2") == (True, True)
    assert hits("def f(x): return x * 3") == (False, False)


def test_a_graph_that_calls_the_users_code_is_always_captured():
    def is_pytorch_alone(function):
        graph = torch.fx.Graph()
        graph.output(graph.call_function(function, (graph.placeholder("x"),)))
        return source_of(torch.fx.GraphModule({}, graph), 1, []).is_pytorch_alone

    torch.library.define("users::twice", "(Tensor x) -> Tensor")
    ours = [torch.sin, nn.functional.gelu, nn.functional.relu, torch.ops.aten.sin.default]
    assert all(map(is_pytorch_alone, [*ours, operator.neg]))
    users = [copy.copy, torch.ops.users.twice, torch.ops.users.twice.default]
    assert not any(map(is_pytorch_alone, users))


def test_outputs_share_memory_and_have_strides_as_in_eager(compiled):
    def function(x):
        y = x.t() * 2
        return x[1], y, y.t().view(-1)[2:], x.add_(1)

    found = []
    for run in (compiled(function), function):
        x = torch.arange(6.0).view(2, 3)
        row, y, tail, same = run(x)
        row.neg_()
        tail.zero_()
        found.append((x, y, y.stride(), same is x))
    assert_close(*found)


def test_a_refusal_names_the_users_line(compiled):
    def function(x):
        return torch.linalg.eigvalsh(x + 1)

    line = function.__code__.co_firstlineno + 1
    with pytest.raises(Exception, match=rf"backend_test.py:{line}: .*cannot be compiled"):
        compiled(function)(torch.eye(3))
