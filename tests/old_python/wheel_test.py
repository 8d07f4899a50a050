"""One wheel, installed by pip in the oldest and the newest Python that it is for."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from examples.decoder import decoder

ROOT = Path(__file__).resolve().parents[2]
BUILD = ["build", "--src=model.py", "--model=model:build", "--entry=forward(x: f32[T, 4])"]
BUILD += ["--dim=T=1..50", "--cpu-variant=baseline", "--cache=none", "-o", "model.ingot"]
# The loop and the branch make capture set the variables of a running function.
MODEL = """
import torch

def forward(x):
    h = torch.zeros(4)
    for row in x:
        h = torch.tanh(h.flip(0) + row)
        if h.sum() > 0:
            h = h / 2
    return h

def build():
    return forward
"""


@dataclass
class Environment:
    """A virtual environment that has the wheel, and a folder far from the checkout."""

    bin: Path
    folder: Path

    def attempt(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [self.bin / program, *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def run(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        done = self.attempt(program, *arguments)
        assert done.returncode == 0, done.stderr
        return done

    def arrays(self, script: str) -> list[torch.Tensor]:
        """What the script puts in `results`."""
        imports = "import ingot, numpy as np"
        self.run("python", "-c", f"{imports}\n{script}\nnp.savez('results', *results)")
        with np.load(self.folder / "results.npz") as results:
            return [torch.from_numpy(array) for array in results.values()]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "tools/release", "wheel", "--output", folder], check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def programs() -> Path:
    targets = ["//examples/hello:classifier.ingot", "//examples/decoder:decoder.ingot"]
    targets += ["//tests/runtime:calls.ingot"]
    subprocess.run([ROOT / "tools/bazel", "build", *targets], check=True, cwd=ROOT)
    return (ROOT / "bazel-bin").resolve()


def install(wheel: Path, python: Path, folder: Path, only: str = "") -> Environment:
    """The new environment has that Python's packages, or those that match `only`."""
    venv, flags = folder / "env", [] if only else ["--system-site-packages"]
    subprocess.run([python, "-m", "venv", "--without-pip", *flags, venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    for package in (python.parents[1] / site.relative_to(venv)).iterdir():
        if re.fullmatch(only, package.name):
            (site / package.name).symlink_to(package)
    # With no index, pip fails if the wheel asks for any other package.
    pip = [python, "-m", "pip", "--quiet", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--no-index", "--no-compile", wheel], check=True)
    (folder / "model.py").write_text(MODEL)
    return Environment(venv / "bin", folder)


@pytest.fixture(scope="module")
def oldest(wheel, python310, tmp_path_factory) -> Environment:
    return install(wheel, python310, tmp_path_factory.mktemp("oldest"), "numpy.*")


@pytest.fixture(scope="module")
def newest(wheel, python314, tmp_path_factory) -> Environment:
    return install(wheel, python314, tmp_path_factory.mktemp("newest"), "(numpy|ml_dtypes).*")


@pytest.fixture(scope="module", params=["oldest", "newest"])
def without_pytorch(request, programs) -> Environment:
    environment = request.getfixturevalue(request.param)
    assert "No module named 'torch'" in environment.attempt("python", "-c", "import torch").stderr
    (environment.folder / "examples").symlink_to(programs / "examples")
    return environment


def test_the_manual_runs_without_pytorch(without_pytorch):
    page = (ROOT / "docs/python-api.md").read_text()
    blocks = [b for b in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "torch" not in b]
    assert len(blocks) > 4
    without_pytorch.run("python", "-c", "".join(blocks))


def test_a_decoder_gives_eagers_scores_without_pytorch(without_pytorch):
    eager = decoder.build().requires_grad_(False)
    np.savez(without_pytorch.folder / "weights", **eager.state_dict())
    found = without_pytorch.arrays(
        "program = ingot.load('examples/decoder/decoder.ingot')\n"
        "assert isinstance(program, ingot.Program)\n"
        "program.load_state_dict(np.load('weights.npz'))\n"
        "results = program.prefill(np.arange(9)[::-2]), program.decode(np.array([7]))"
    )
    prompt = torch.tensor([8, 6, 4, 2, 0])
    assert_close(found, [eager.prefill(prompt), eager.decode(torch.tensor([7]))])


def test_asking_for_a_module_says_what_is_missing(without_pytorch):
    script = "import ingot; ingot.load('examples/hello/classifier.ingot', framework='torch')"
    error = without_pytorch.attempt("python", "-c", script).stderr
    assert "ingot.Error: a torch.nn.Module needs PyTorch" in error


def test_bfloat16_of_ml_dtypes_and_no_other_of_its_types(newest, programs):
    load = f"program = ingot.load({os.fspath(programs / 'tests/runtime/calls.ingot')!r})\n"
    (found,) = newest.arrays(
        f"{load}import ml_dtypes\n"
        "y = program.twice((np.arange(9) / 8).astype(ml_dtypes.bfloat16)[::-1])\n"
        "assert y.dtype == ml_dtypes.bfloat16\n"
        "results = [y.astype('f4')]"
    )
    assert_close(found, torch.arange(9).flip(0) / 4)
    script = f"import ingot, ml_dtypes, numpy\n{load}"
    script += "program.twice(numpy.ones(3, ml_dtypes.float8_e5m2))"
    assert "x has type float8_e5m2, which no" in newest.attempt("python", "-c", script).stderr


@pytest.mark.parametrize("is_named", [False, True])
def test_an_older_python_says_that_it_cannot_capture(oldest, is_named, monkeypatch):
    if is_named:
        monkeypatch.setenv("INGOT_PYTHON", str(oldest.bin / "python"))
    done = oldest.attempt("ingot", *BUILD)
    assert done.returncode == 1
    # A new machine first installs the compiler, and says so.
    assert done.stderr.splitlines()[-1].startswith("ingot: capture needs Python 3.12 or later")
    assert done.stderr.count("capture needs Python") == 1


def assert_runs_as_eager(built: Environment, running: Environment) -> None:
    scope, x = {}, torch.arange(120.0).cos().view(30, 4)
    exec(MODEL, scope)
    program = os.fspath(built.folder / "model.ingot")
    found = running.arrays(f"results = [ingot.load({program!r})(np.array({x.tolist()}, 'f4'))]")
    assert_close(found, [scope["forward"](x)])


def test_python_312_captures_what_310_runs(wheel, python312, oldest, tmp_path):
    builder = install(wheel, python312, tmp_path)
    (tmp_path / "model.py").write_text(f"{MODEL}import sys\nassert sys.version[:4] == '3.12'\n")
    builder.run("ingot", *BUILD)
    assert_runs_as_eager(builder, oldest)


def test_without_pytorch_the_pinned_python_captures(newest):
    assert "has no PyTorch, so Ingot's pinned Python" in newest.run("ingot", *BUILD).stderr
    assert_runs_as_eager(newest, newest)
