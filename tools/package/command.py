"""The wheel's `ingot` command: tools/ingot, capturing with the Python that it is installed in."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

_TOOLS = Path(__file__).parent / "_release/tools"


def _capturing_python() -> str:
    if sys.version_info < (3, 12):
        sys.exit(
            f"ingot: capture needs Python 3.12 or later, but {sys.executable} is older; "
            "name one that has PyTorch in INGOT_PYTHON"
        )
    # A mere folder that is named torch has no origin.
    if (torch := importlib.util.find_spec("torch")) and torch.origin:
        return sys.executable
    print(
        f"ingot: {sys.executable} has no PyTorch, so Ingot's pinned Python captures the model; "
        "to use your own packages, install torch there",
        file=sys.stderr,
    )
    install = subprocess.run([_TOOLS / "setup/install", "capture"], stdout=subprocess.PIPE)
    if install.returncode:
        sys.exit(install.returncode)
    return os.fsdecode(install.stdout).strip() + "/bin/python"


def main() -> None:
    arguments = sys.argv[1:]
    captures = arguments[:1] == ["build"] and {"-h", "--help"}.isdisjoint(arguments)
    if not os.environ.get("INGOT_PYTHON"):
        os.environ["INGOT_PYTHON"] = _capturing_python() if captures else sys.executable
    os.execv(_TOOLS / "ingot", [str(_TOOLS / "ingot"), *arguments])
