"""Writes an installed environment as a tar file that is the same for every user.

Usage: write_archive.py PREFIX OUTPUT

It works wherever it is unpacked: the programs that Ingot runs find their
libraries relative to themselves.
"""

import importlib.util
import io
import json
import os
import re
import sys
import tarfile
from pathlib import Path

MARKER = "ingot-lock-digest"
# Shorter than any environment's folder, so that it fits in that one's place.
NO_PREFIX = b"/nonexistent"
# In a .pyc file's header: use this without looking at the source, whose time is lost here.
UNCHECKED_BYTECODE = (1).to_bytes(4, "little") + bytes(8)


def is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def packaged_files(prefix: Path) -> list[str]:
    """Leaves out bytecode that is compiled on this machine, and scripts that name the prefix.

    How an installer writes a script's first line depends on the prefix's length.
    """
    names: set[str] = set()
    rewritten: set[str] = set()
    for path in prefix.glob("conda-meta/*.json"):
        package = json.loads(path.read_text())
        compiled_here = bool(package.get("noarch"))
        names.update(n for n in package["files"] if not (compiled_here and n.endswith(".pyc")))
        for file in package["paths_data"]["paths"]:
            changed = file.get("sha256") != file.get("sha256_in_prefix", file.get("sha256"))
            if file["path_type"].endswith("entry_point") or ("sha256" in file and changed):
                rewritten.add(file["_path"])
    for name in rewritten:
        if name.endswith(".py"):
            names.discard(importlib.util.cache_from_source(name))
        if (prefix / name).is_file() and is_script(prefix / name):
            names.discard(name)
    return sorted(name for name in names if os.path.lexists(prefix / name))


def without_prefix(data: bytes, prefix: bytes) -> bytes:
    if b"\0" not in data:
        return data.replace(prefix, NO_PREFIX)
    # In a binary, each C string keeps its place and is padded, as the installer did it.
    return re.sub(
        re.escape(prefix) + rb"[^\0]*",
        lambda string: string[0].replace(prefix, NO_PREFIX).ljust(len(string[0]), b"\0"),
        data,
    )


def add(archive: tarfile.TarFile, prefix: Path, name: str) -> None:
    path, member = prefix / name, tarfile.TarInfo(name)
    if path.is_symlink():
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
        archive.addfile(member)
        return
    data = path.read_bytes()
    if name.endswith(".pyc"):
        data = data[:4] + UNCHECKED_BYTECODE + data[16:]
    elif bytes(prefix) in data:
        data = without_prefix(data, bytes(prefix))
    member.mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))


def main() -> None:
    prefix, output = map(Path, sys.argv[1:])
    with tarfile.open(output, "w", format=tarfile.GNU_FORMAT) as archive:
        for name in [MARKER, *packaged_files(prefix)]:
            add(archive, prefix, name)


if __name__ == "__main__":
    main()
