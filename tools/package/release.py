"""Builds what users install. tools/release runs this."""

import argparse
import base64
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tools.package.archive import write_archive
from tools.package.tree import ROOT, TOOLS, stage
from tools.package.wheel import write_wheel

WRITERS = {"archive": write_archive, "wheel": write_wheel}


def build_tools() -> None:
    command = [str(ROOT / "tools/bazel"), "build", "--show_result=0", *TOOLS]
    if subprocess.call(command, cwd=ROOT) != 0:
        raise SystemExit("The tools did not build; the cause is above.")


def integrity(path: Path) -> str:
    """The checksum as archive_override and http_archive take it."""
    return "sha256-" + base64.b64encode(hashlib.sha256(path.read_bytes()).digest()).decode()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tools/release",
        description="Packs this checkout, as it stands, with Ingot's tools already built.",
    )
    parser.add_argument("kinds", nargs="*", choices=list(WRITERS), help="default: both")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="default: dist/")
    arguments = parser.parse_args()
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make {arguments.output}: {error.strerror}")
    build_tools()
    with tempfile.TemporaryDirectory() as scratch:
        tree = stage(Path(scratch, "tree"))
        for kind in arguments.kinds or WRITERS:
            made = WRITERS[kind](tree, Path(scratch))
            partial = shutil.move(made, arguments.output / f"{made.name}.partial")
            final = (arguments.output / made.name).absolute()
            os.replace(partial, final)
            print(final, integrity(final))


if __name__ == "__main__":
    main()
