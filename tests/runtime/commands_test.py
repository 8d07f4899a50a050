"""`ingot run` and `ingot inspect`."""

import os
import subprocess
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

CALLS = "tests/runtime/calls.ingot"


def ingot(*arguments):
    libs = Path(os.environ["INGOT_LIBS_ENV"]).resolve().parent
    env = {**os.environ, "LD_LIBRARY_PATH": str(libs / "lib")}
    return subprocess.run(["tools/cli/ingot", *arguments], env=env, capture_output=True, text=True)


@pytest.fixture
def run(tmp_path):
    def run_entry(entry, program=CALLS, **inputs):
        save_file(inputs, tmp_path / "in")
        output = tmp_path / "out"
        output.unlink(missing_ok=True)
        result = ingot(
            "run", program, "--entry", entry, "--inputs", tmp_path / "in", "--outputs", output
        )
        assert output.exists() == (result.returncode == 0)
        return load_file(output) if output.exists() else result.stderr

    return run_entry


def test_run_reads_by_name_and_numbers_the_outputs(run, eager_calls):
    a, b, x = torch.randn(3), torch.randn(3), torch.randn(6)
    assert_close(run("subtract", b=b, a=a), {"output_0": a - b})
    assert_close(run("top", x=x), {"output_0": x.topk(2)[0], "output_1": x.topk(2)[1]})
    assert_close(run("flagged", a=a, b=b, negate=torch.tensor(True)), {"output_0": b - a})
    assert_close(run("keyed", inputs_a=a, inputs_b=b), {"output_0": a + b, "output_1": a - b})
    assert_close(run("accumulate", total=a, x=b), {"output_0": 2 * (a + b), "total": a + b})
    assert_close(run("optional", x=a), {"output_0": -a})
    assert_close(run("optional", x=a, bias=b), {"output_0": a * b})
    empty = torch.ones(0, 2, 6, 6)
    assert_close(run("images", x=empty), {"output_0": eager_calls.images(empty)})


def test_run_explains_mistakes_and_writes_nothing(run, tmp_path):
    x = torch.ones(5000, 5)
    assert "forward: x.shape[0] = 5000 is outside 1..4096" in run("forward", x=x)
    assert "the input 'x' (f32[B, 5]) is missing" in run("forward", y=x)
    assert "no entry 'forwards'; it has forward, " in run("forwards", x=x)
    assert "out of range" in run("look_up", ids=torch.tensor([10]))
    assert "not an Ingot program" in run("forward", tmp_path / "in", x=x)


def test_run_speaks_of_inputs_when_it_cannot_read_them(tmp_path):
    torch.save(torch.ones(2, 5), tmp_path / "in")
    message = ingot("run", CALLS, "--inputs", tmp_path / "in", "--outputs", tmp_path / "out").stderr
    assert "cannot read the inputs in" in message
    assert "weights" not in message and "state_dict" not in message


def test_inspect_shows_entries_guards_and_weights(stateful, tmp_path):
    text = ingot("inspect", "tests/runtime/stateful.ingot").stdout
    for words in [
        stateful.describe()["graph_hash"],
        "add(x: f32[4])",
        "N in 1..32",
        "head.weight = embedding.weight: f32[18, 20]",
        "total: f32[4]",
    ]:
        assert words in text
    (tmp_path / "cut").write_bytes(Path(CALLS).read_bytes()[:500])
    result = ingot("inspect", tmp_path / "cut")
    assert result.returncode != 0
    assert "it is truncated" in result.stderr
