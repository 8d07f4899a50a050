"""Prints, as JSON, what identifies this Python and which folders hold its packages.

The identity names no path, so two users who installed the same packages share action keys.
"""

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import sys

_LEAST_PYTHON = (3, 12)

# An installer writes these, with its own name or with absolute paths.
_UNSTABLE = (".pyc", "/INSTALLER", "/REQUESTED", "/RECORD", "/direct_url.json", ".pth")


def describe(package: importlib.metadata.Distribution) -> str:
    """The digest tells apart builds of one version, such as PyTorch's for CPU and for CUDA."""
    records = sorted(
        line
        for line in (package.read_text("RECORD") or "").splitlines()
        if not line.startswith(("../", "/")) and not line.split(",")[0].endswith(_UNSTABLE)
    )
    digest = hashlib.sha256("\n".join(records).encode()).hexdigest()
    return f"{package.metadata['Name']} {package.version} {digest[:16]}"


def main() -> None:
    if sys.version_info < _LEAST_PYTHON:
        raise SystemExit("capture needs Python 3.12 or later")
    if importlib.util.find_spec("torch") is None:
        raise SystemExit("it has no PyTorch; install torch there")
    lines = [f"python {'.'.join(map(str, sys.version_info[:3]))}"]
    lines += sorted({describe(package) for package in importlib.metadata.distributions()})
    folders = [folder for folder in sys.path if folder.endswith("-packages")]
    identity = "".join(line + "\n" for line in lines)
    json.dump({"identity": identity, "folders": list(filter(os.path.isdir, folders))}, sys.stdout)


if __name__ == "__main__":
    main()
