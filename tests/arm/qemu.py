"""Starts Arm binaries through tools/emulate-arm."""

import os
import subprocess
from pathlib import Path

PLAIN, WITH_DOT_PRODUCTS, WITH_EVERYTHING = "cortex-a57", "neoverse-n1", "max"
EMULATE = Path("tools/emulate-arm").absolute()
BINARIES = Path("tests/arm/arm").absolute()


def environment(cpu: str, **more: str) -> dict[str, str]:
    # The processor alone chooses the code, and Bazel's --test_filter is not for GoogleTest.
    dropped = ("INGOT_CPU", "TESTBRIDGE_TEST_ONLY")
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {"QEMU_CPU": cpu} | more


def run(cpu: str, *command: str | Path, **more: str) -> str:
    """Returns what the command printed. `more` are environment variables."""
    done = subprocess.run(
        [EMULATE, *command], env=environment(cpu, **more), capture_output=True, text=True
    )
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout
