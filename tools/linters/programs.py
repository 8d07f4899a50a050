"""Runs the programs of the pinned environments."""

import functools
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def environment(name: str) -> Path:
    return Path(subprocess.check_output([ROOT / "tools/setup/install", name], text=True).strip())


def complaints(program: str, *arguments: str, inside: str = "lint") -> str:
    """Returns the program's output if it fails, and otherwise nothing."""
    result = subprocess.run(
        [environment(inside) / "bin" / program, *arguments],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode == 0:
        return ""
    return result.stdout or f"{program} exited with {result.returncode}\n"
