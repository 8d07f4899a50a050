"""`ingot build --quantize`, `ingot compare` and the parity test."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import ingot
from tests.capture import commands
from tests.operators import runners
from tests.quantization import building, models
from tests.quantization.building import FORMS, built, run_ingot

IDS = torch.arange(0, 100, 9)


def build(folder, *flags):
    target = [f"--cpu-variant={runners.best_cpu()}", f"--cache={runners.kernel_cache()}"]
    model = building.flags_for("language_model")
    return run_ingot("build", *model, *target, "--no-verify", "-o", folder / "program", *flags)


def test_a_build_shows_what_it_quantized_and_what_that_costs(tmp_path):
    model = models.language_model()
    with torch.no_grad():
        model.tokens.weight.copy_(torch.randint(-7, 8, (100, 48)) / 4)
    state = {name: x.clone() for name, x in model.state_dict().items()}
    save_file(state, tmp_path / "weights")
    save_file({"ids": IDS}, tmp_path / "inputs")
    files = [f"--{name}={tmp_path / name}" for name in ("weights", "report")]
    done = build(tmp_path, "--quantize=int4", *files, f"--compare={tmp_path / 'inputs'}")
    assert done.returncode == 0, done.stderr
    expected = model(IDS).detach()
    error = (ingot.load(tmp_path / "program")(IDS) - expected).norm() / expected.norm()
    assert f"output_0: error {100 * error:.3g}%" in done.stdout
    worst = re.findall(r"(\S+)%  (\S+)", done.stdout)
    # The table needed no rounding.
    assert len(worst) == 3 and worst[-1][1] == "tokens.weight"
    assert float(worst[-1][0]) == 0 < float(worst[1][0]) <= float(worst[0][0])
    report = json.loads((tmp_path / "report").read_text())["quantize"]
    assert report["form"] == "int4" and "head.weight" in report["weights"]
    assert "quantized to int4" in run_ingot("inspect", tmp_path / "program").stdout


def test_compare_sets_the_rounding_of_activations_apart(tmp_path):
    save_file({"ids": IDS}, tmp_path / "inputs")
    program, inputs = built("language_model", "int8-dynamic"), f"--inputs={tmp_path / 'inputs'}"
    done = run_ingot("compare", program, "--reference", built("language_model"), inputs)
    assert 0 < float(re.search(r"activations alone: (\S+)%", done.stdout)[1]) < 2
    done = run_ingot("compare", program, "--reference", program, inputs)
    assert done.returncode == 1 and "built without quantize" in done.stderr


def test_a_report_that_cannot_be_written_is_an_error(tmp_path):
    save_file({"ids": IDS}, tmp_path / "inputs")
    command = [os.environ["INGOT"], "compare", built("language_model", "int8-dynamic")]
    command += ["--reference", built("language_model"), f"--inputs={tmp_path / 'inputs'}"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "cannot write to standard output" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--quantize=int3"], "use int8, int4 or int8-dynamic"),
        (["--quantize-except=up"], "needs quantize"),
        (["--quantize=int8", "--quantize-except=upp"], "`upp`, which names no weight"),
        (["--quantize=int8", "--quantize-except=*"], "no weight to quantize"),
        (["--quantize=int8-dynamic", "--backward=forward"], "no backward pass"),
    ],
)
def test_refusals(flags, words, tmp_path):
    done = build(tmp_path, *flags)
    assert done.returncode == 1 and words in done.stderr, done.stderr
    assert not (tmp_path / "program").exists()


def parity(program, folder, old="", new="", name="language_model"):
    source = Path("tests/quantization/models.py")
    (folder / source).parent.mkdir(parents=True)
    (folder / source).write_text(source.read_text().replace(old, new))
    tools = {"compiler": "INGOT_COMPILE", "command": "INGOT"}
    arguments = [f"--{flag}={Path(os.environ[name]).absolute()}" for flag, name in tools.items()]
    captured = building.captured(name)
    arguments += [*captured.flags, *captured.file_flags, f"--program={program}"]
    return commands.run("parity", arguments, folder)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("", "", "forward: agrees at T = 200"),
        ("manual_seed(0)", "manual_seed(1)", "is further from eager's than"),
        ("functional.gelu", "functional.relu", "differs from eager"),
    ],
)
def test_parity(form, old, new, words, tmp_path):
    status, log = parity(built("language_model", form), tmp_path, old, new)
    assert status == bool(old) and words in log, log


def test_parity_allows_for_rounding_what_follows_a_weight(tmp_path):
    status, log = parity(built("on_the_left", "int8-dynamic"), tmp_path, name="on_the_left")
    assert status == 0 and "forward: agrees" in log, log
