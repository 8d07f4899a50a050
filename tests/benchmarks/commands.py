"""The checkout's `ingot` command, which the benchmarks run as a user would."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INGOT = str(ROOT / "tools/ingot")


def build_ingot() -> None:
    """Builds the command now and never again, so that no time includes that."""
    subprocess.run([INGOT, "--help"], check=True, stdout=subprocess.DEVNULL)
    os.environ["INGOT_NO_BUILD"] = "1"


def manage_cache(action: str, cache: Path) -> None:
    command = [INGOT, "cache", action, f"--cache={cache}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
