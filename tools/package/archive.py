"""The archive that a Bazel workspace depends on. The same files give the same bytes."""

import gzip
import tarfile
from pathlib import Path

from tools.package.tree import version


def normalize(member: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o755 if member.mode & 0o100 else 0o644
    return member.replace(mode=mode, mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def write_archive(tree: Path, folder: Path) -> Path:
    name = f"rules_ingot-{version(tree)}"
    path = folder / f"{name}.tar.gz"
    with (
        gzip.GzipFile(path, "wb", compresslevel=6, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        archive.add(tree, name, filter=normalize)
    return path
