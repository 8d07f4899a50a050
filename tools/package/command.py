"""The wheel's `ingot` command: tools/ingot, capturing with the Python that it is installed in."""

import os
import sys
from pathlib import Path


def main() -> None:
    wrapper = Path(__file__).parent / "_release/tools/ingot"
    os.environ.setdefault("INGOT_PYTHON", sys.executable)
    os.execv(wrapper, [str(wrapper), *sys.argv[1:]])
