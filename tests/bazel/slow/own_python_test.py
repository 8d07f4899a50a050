"""Other Pythons and PyTorch releases than the pinned ones, and the wheel.

They come from pip, so PyTorch is the CUDA build: about 3 GB to download for each.
"""

import json
import shutil
import subprocess
import sys
import venv
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from release import Release
from workspace import QUICK_JIT, ROOT, Invocation, Workspace, users_environment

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


def model_for(python: Path) -> str:
    """It fails with any other PyTorch than that one's."""
    version = torch_version(python)
    return f"{MODEL}assert torch.__version__.startswith({version!r}) and torch.version.cuda\n"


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
    parity_test(workspace, "interpreter", model_for(python))


def place(file: Path, copy: Path) -> None:
    """Not a symbolic link, through which PyTorch could find its libraries in their old places."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        copy.hardlink_to(file)
    except OSError:
        shutil.copy(file, copy)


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
                place(packages / file, folder / "site-packages" / file)
        (folder / "BUILD.bazel").write_text(
            'load("@rules_python//python:defs.bzl", "py_library")\n'
            f'py_library(name = "{wheel}", data = glob(["site-packages/**"]),\n'
            '    imports = ["site-packages"], visibility = ["//visibility:public"])\n'
        )
        deps.append(f"//{name}/{wheel}")
    parity_test(workspace, f"{name}_user", model_for(python), deps=deps)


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


@pytest.fixture(scope="module")
def installed(wheel: Path, python: Path) -> Iterator[Path]:
    """The `bin` folder of an environment that has PyTorch, NumPy and the wheel."""
    pip(python, "install", "--no-deps", "--force-reinstall", wheel)
    yield python.parent
    pip(python, "uninstall", "--yes", "ingot")


@pytest.fixture
def run(installed: Path, tmp_path: Path) -> Callable[..., str]:
    """Runs a program of that environment beside model.py, far from the checkout."""
    (tmp_path / "model.py").write_text(MODEL)
    variables = users_environment() | {"INGOT_CACHE_DIR": str(tmp_path / "kernels")}
    return lambda program, *arguments: subprocess.check_output(
        [installed / program, *arguments], cwd=tmp_path, env=variables, text=True
    )


def test_the_wheel_builds_and_loads(run: Callable[..., str]) -> None:
    run("python", "-m", "pip", "check")
    model = ["--src", "model.py", "--model", "model:build", "--entry", ENTRY]
    run("ingot", "build", *model, "--dim", "B=1..4", "--dim", "T=1..50", "-o", "model.ingot")
    assert "forward" in run("ingot", "inspect", "model.ingot")
    assert json.loads(run("ingot", "cache", "stats", "--json"))["entries"] > 0
    script = (
        "import ingot, model, torch\n"
        "program, eager, x = ingot.load('model.ingot'), model.build(), torch.randn(2, 3, 9)\n"
        "eager.load_state_dict(program.state_dict())\n"
        "torch.testing.assert_close(program.forward(x), eager(x))\n"
    )
    run("python", "-c", script)


# It never imports ingot: the wheel's entry point must find the back end.
TRAINS_WITH_TORCH_COMPILE = """
import torch

net = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.GELU(), torch.nn.Linear(8, 2))
compiled = torch.compile(net, backend="ingot", dynamic=True, fullgraph=True)
for batch in (4, 7):
    x = torch.randn(batch, 3)
    ours, eager = compiled(x), net(x)
    torch.testing.assert_close(ours, eager)
    gradients = [torch.autograd.grad(y.square().sum(), net.parameters()) for y in (ours, eager)]
    torch.testing.assert_close(*gradients)

inverse = torch.compile(
    lambda x: torch.linalg.inv(x) + 1, backend="ingot", options={"fallback": "libtorch"}
)
torch.testing.assert_close(inverse(2 * torch.eye(2)), torch.eye(2) / 2 + 1)
"""


def test_the_wheel_gives_torch_compile_a_back_end(run: Callable[..., str]) -> None:
    run("python", "-c", TRAINS_WITH_TORCH_COMPILE)
    assert json.loads(run("ingot", "cache", "stats", "--json"))["compiled"] > 0
