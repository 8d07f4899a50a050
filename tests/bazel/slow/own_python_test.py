"""Other Pythons and PyTorch releases than the pinned ones, and the wheel.

They come from pip, so PyTorch is the CUDA build: about 3 GB to download for each.
"""

import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from release import Release
from workspace import QUICK_JIT, ROOT, Invocation, Workspace

OLDEST_TORCH, NEWEST_TORCH = "2.13.0", "2.16.0"

MODEL = """
import torch

class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Conv1d(3, 8, 3, padding=1)
        self.attend = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.step = torch.nn.Linear(8, 8)

    def forward(self, x):
        x = self.attend(self.embed(x).transpose(1, 2))
        state = torch.zeros(x.shape[0], 8)
        for t in range(x.shape[1]):
            state = torch.tanh(self.step(state) + x[:, t])
        return state

def build():
    torch.manual_seed(0)
    return Recurrent().eval()
"""
ENTRY = "forward(x: f32[B, 3, T])"


def pip(python: Path, *arguments: str | Path) -> None:
    subprocess.run([python, "-I", "-m", "pip", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module", params=[OLDEST_TORCH, NEWEST_TORCH])
def python(request: pytest.FixtureRequest) -> Path:
    """A virtual environment with PyTorch alone, kept beside the pinned ones for the next run."""
    folder = Path(sys.prefix).with_name(f"pip-torch-{request.param}")
    if not folder.exists():
        venv.create(folder, with_pip=True, symlinks=True)
    pip(folder / "bin/python", "install", "numpy", f"torch=={request.param}")
    return folder / "bin/python"


def torch_version(python: Path) -> str:
    return python.parents[1].name.removeprefix("pip-torch-")


@pytest.fixture(scope="module")
def workspace(new_workspace, release: Release) -> Workspace:
    workspace = new_workspace("own_python")
    workspace.depend("MODULE.bazel", release.archive_override())
    workspace.startup.remove(QUICK_JIT)  # Hashing PyTorch needs the optimising one.
    workspace.module = (workspace.folder / "MODULE.bazel").read_text()
    workspace.caching = workspace.caching[:1]  # Only cached actions have keys in the log.
    return workspace


def choose(workspace: Workspace, **tag: str) -> None:
    extension = 'ingot = use_extension("@rules_ingot//rules:extensions.bzl", "environments")\n'
    arguments = ", ".join(f"{name} = {value!r}" for name, value in tag.items())
    choice = f"{extension}ingot.python({arguments})\n" if tag else ""
    workspace.write("MODULE.bazel", workspace.module + choice)


def parity_test(workspace: Workspace, package: str, source: str, **attributes) -> Invocation:
    workspace.declare(
        package, source, entries=[ENTRY], dims={"B": "1..4", "T": "1..50"}, **attributes
    )
    with (workspace.folder / package / "BUILD.bazel").open("a") as build:
        build.write('load("@rules_ingot//rules:defs.bzl", "torch_parity_test")\n')
        build.write('torch_parity_test(name = "test", export = ":model")\n')
    return workspace.bazel("test", f"//{package}:test")


def test_an_interpreter_of_the_users(workspace: Workspace, python: Path) -> None:
    choose(workspace, interpreter=str(python))
    check = f"assert torch.__version__.startswith({torch_version(python)!r}) and torch.version.cuda"
    parity_test(workspace, "interpreter", MODEL + check)


def test_pytorch_from_deps_with_a_folder_for_each_wheel(workspace: Workspace, python: Path) -> None:
    """As rules_python lays them out."""
    choose(workspace)
    (packages,) = python.parents[1].glob("lib/*/site-packages")
    name, deps = "wheels_" + torch_version(python).replace(".", "_"), []
    for record in packages.glob("*.dist-info/RECORD"):
        wheel = record.parent.name.split("-")[0]
        folder = workspace.folder / name / wheel
        for file in (line.split(",")[0] for line in record.read_text().splitlines()):
            if not file.startswith("..") and " " not in file and (packages / file).is_file():
                (folder / "site-packages" / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / "site-packages" / file).symlink_to(packages / file)
        (folder / "BUILD.bazel").write_text(
            'load("@rules_python//python:defs.bzl", "py_library")\n'
            f'py_library(name = "{wheel}", data = glob(["site-packages/**"]),\n'
            '    imports = ["site-packages"], visibility = ["//visibility:public"])\n'
        )
        deps.append(f"//{name}/{wheel}")
    check = f"assert torch.__version__.startswith({torch_version(python)!r}) and torch.version.cuda"
    parity_test(workspace, f"{name}_user", MODEL + check, deps=deps)


def write_package(folder: Path, version: str) -> Path:
    """A wheel whose one module says its version."""
    path, metadata = folder / f"extra-{version}-py3-none-any.whl", f"extra-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("extra.py", f"VERSION = {version}\n")
        wheel.writestr(
            f"{metadata}/METADATA", f"Metadata-Version: 2.1\nName: extra\nVersion: {version}\n"
        )
        wheel.writestr(f"{metadata}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{metadata}/RECORD", "")
    return path


USES_EXTRA = "import extra\ndef build():\n    return lambda x: x + extra.VERSION\n"


def capture_key(workspace: Workspace) -> str | None:
    """None if Bazel saw no reason to capture again."""
    actions = workspace.bazel("build", "//extra:model.h").actions
    return next((action.key for action in actions if action.mnemonic == "IngotCapture"), None)


def test_packages_added_to_the_pinned_python(workspace: Workspace, tmp_path: Path) -> None:
    choose(workspace)
    workspace.declare("extra", USES_EXTRA)
    assert "extra" in "".join(workspace.attempt("build", "//extra:model.h").messages())

    choose(workspace, requirements="//extra:requirements.txt")
    keys = []
    for version in ("1", "2"):
        workspace.write("extra/requirements.txt", f"{write_package(tmp_path, version)}\n")
        keys.append(capture_key(workspace))
    assert all(keys) and keys[0] != keys[1]


def test_the_key_follows_the_packages_and_not_their_folder(workspace: Workspace) -> None:
    def install(name: str, version: str) -> str | None:
        folder = workspace.scratch / name  # A sandbox would not see it in /tmp.
        if not folder.exists():
            venv.create(folder, system_site_packages=True, symlinks=True)
        pip(folder / "bin/python", "install", write_package(workspace.scratch, version))
        choose(workspace, interpreter=str(folder / "bin/python"))
        return capture_key(workspace)

    workspace.declare("extra", USES_EXTRA)
    first = install("ours", "3")
    assert first
    assert install("theirs", "3") in (None, first)
    assert install("theirs", "4") not in (None, first)


@pytest.mark.parametrize("mistake", ["no Python interpreter", "has no PyTorch"])
def test_a_wrong_interpreter(workspace: Workspace, tmp_path: Path, mistake: str) -> None:
    if mistake == "has no PyTorch":
        venv.create(tmp_path, symlinks=True)
    choose(workspace, interpreter=str(tmp_path / "bin/python"))
    assert mistake in workspace.attempt("build", "//scorer:scorer.h").stderr


@pytest.fixture(scope="module")
def wheel(request: pytest.FixtureRequest, scratch: Path) -> Path:
    if built := request.config.getoption("--wheel"):
        return Path(built).absolute()
    subprocess.run([ROOT / "tools/release", "wheel", "--output", scratch], check=True)
    return next(scratch.glob("*.whl"))


def test_the_wheel(wheel: Path, python: Path, tmp_path: Path) -> None:
    def run(*command: str | Path) -> str:
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("INGOT_L", "PYTHON"))}
        clean["INGOT_CACHE_DIR"] = str(tmp_path / "kernels")
        return subprocess.check_output(command, cwd=tmp_path, env=clean, text=True)

    (tmp_path / "model.py").write_text(MODEL)
    ingot = python.with_name("ingot")
    pip(python, "install", "--no-deps", "--force-reinstall", wheel)
    try:
        pip(python, "check")
        model = ["--src", "model.py", "--model", "model:build", "--entry", ENTRY]
        run(ingot, "build", *model, "--dim", "B=1..4", "--dim", "T=1..50", "-o", "model.ingot")
        assert "forward" in run(ingot, "inspect", "model.ingot")
        assert '"entries": 0' not in run(ingot, "cache", "stats", "--json")
        script = (
            "import ingot, model, torch\n"
            "program, eager, x = ingot.load('model.ingot'), model.build(), torch.randn(2, 3, 9)\n"
            "eager.load_state_dict(program.state_dict())\n"
            "torch.testing.assert_close(program.forward(x), eager(x))\n"
        )
        run(python, "-c", script)
    finally:
        pip(python, "uninstall", "--yes", "ingot")
