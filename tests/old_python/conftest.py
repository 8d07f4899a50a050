"""Other Pythons than the pinned one, for which the same libingot.so must serve."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# As in the pinned Python. PyTorch 2.16 lacks TorchScript, which some test models are written in.
PINNED_TORCH = "2.14.1"


def pytest_addoption(parser):
    parser.addoption("--pip-torch", help="Python 3.12 takes this version of PyTorch from pip")


@pytest.fixture(scope="session", autouse=True)
def without_the_pinned_python():
    """What tools/python sets would lend the checkout's package to a folder that lacks it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("INGOT_LIBRARY", "INGOT_NO_BUILD", "INGOT_PYTHON", "PYTHONPATH"):
            patch.delenv(name, raising=False)
        # As in tools/run_pytest.sh.tpl: eager's rounding sets tolerances.
        patch.setenv("ATEN_CPU_CAPABILITY", "avx2")
        patch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
        patch.setenv("MKL_CBWR", "COMPATIBLE")
        yield


def installed(name):
    prefix = subprocess.check_output([ROOT / "tools/setup/install", name])
    return Path(os.fsdecode(prefix).strip(), "bin/python")


@pytest.fixture(scope="session")
def python310():
    return installed("python310")


def with_pip_torch(pinned, name, version):
    # Kept beside the pinned ones for the next run.
    python = pinned.parents[2] / f"pip-torch-{name}/bin/python"
    if not python.exists():
        subprocess.run([pinned, "-m", "venv", python.parents[1]], check=True)
    packages = ["numpy", "pytest", "safetensors", f"torch=={version}", "tqdm"]
    subprocess.run([python, "-I", "-m", "pip", "--quiet", "install", *packages], check=True)
    return python


@pytest.fixture(scope="session")
def python312(request):
    pinned = installed("python312")
    version = request.config.getoption("--pip-torch")
    return with_pip_torch(pinned, version, version) if version else pinned


@pytest.fixture(scope="session")
def python314():
    return installed("python314")


@pytest.fixture(scope="session")
def python314_with_pytorch(python314):
    return with_pip_torch(python314, f"{PINNED_TORCH}-python314", PINNED_TORCH)
