"""Solves an environment's specs and rewrites its lock.

Usage: tools/python tools/setup/relock.py NAME...

Needs micromamba on PATH. The specs are in third_party/locks/specs.toml.
"""

import argparse
import json
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any

LOCKS = Path(__file__).resolve().parents[2] / "third_party" / "locks"
CHANNEL = "conda-forge"
HEADER = (
    "# Written by tools/setup/relock.py from specs.toml, in installation order.\n"
    "# channel subdir name version build format sha256\n"
)


def solve(specs: list[str]) -> list[dict[str, Any]]:
    """Returns the package records that satisfy `specs`."""
    with tempfile.TemporaryDirectory() as scratch:
        command = ["micromamba", "create", "--dry-run", "--json", "--yes", "--override-channels"]
        command += ["--channel", CHANNEL, "--prefix", f"{scratch}/env", *specs]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"These specs do not resolve: {' '.join(specs)}\n{result.stdout}")
    records: list[dict[str, Any]] = json.loads(result.stdout)["actions"]["LINK"]
    return records


def format_lock(records: list[dict[str, Any]]) -> str:
    """Leaves URLs out, so that each user's own mirror settings apply."""
    lines = [HEADER]
    for record in records:
        archive_format = "conda" if record["fn"].endswith(".conda") else "tar.bz2"
        fields = [record[key] for key in ("subdir", "name", "version", "build")]
        lines.append(" ".join([CHANNEL, *fields, archive_format, record["sha256"]]) + "\n")
    return "".join(lines)


def main() -> None:
    specs = tomllib.loads((LOCKS / "specs.toml").read_text())
    parser = argparse.ArgumentParser(description="Rewrites the locks of the named environments.")
    parser.add_argument("names", nargs="+", choices=sorted(specs))
    for name in parser.parse_args().names:
        (LOCKS / f"{name}.lock").write_text(format_lock(solve(specs[name])))


if __name__ == "__main__":
    main()
