"""The wheel: the `ingot` package, with as much of a release inside it as tools/ingot needs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tools.package.tree import PREBUILT, version

# That of the pinned clang's sysroot.
PLATFORM = "manylinux_2_28_x86_64"
PARTS = [
    "compiler/capture",
    f"{PREBUILT}/ingot",
    f"{PREBUILT}/ingot_cache",
    "third_party/locks/clang.lock",
    "third_party/locks/cuda.lock",
    "third_party/locks/graphviz.lock",
    "tools/ingot",
    "tools/setup/built.sh",
    "tools/setup/environments.sh",
    "tools/setup/install",
]
CACHE_LIBRARIES = ["libcurl", "libgrpc", "openssl", "rocksdb", "zstd"]


def with_dependencies(packages: list[str]) -> set[str]:
    """Follows the records of the pinned environment, in which this runs."""
    records = [json.loads(path.read_text()) for path in Path(sys.prefix).glob("conda-meta/*.json")]
    depends = {record["name"]: record["depends"] for record in records}
    found, waiting = set(), list(packages)
    while waiting:
        name = waiting.pop()
        if name in depends and name not in found:
            found.add(name)
            waiting += [specification.split()[0] for specification in depends[name]]
    return found


def cache_lock(lock: str) -> str:
    """The wheel's user has a Python, so only the kernel cache's libraries are left."""
    wanted = with_dependencies(CACHE_LIBRARIES)
    lines = lock.splitlines(keepends=True)
    return "".join(line for line in lines if line[0] == "#" or line.split()[2] in wanted)


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, ignore=shutil.ignore_patterns("*_test.py", "BUILD*"))
    else:
        shutil.copy(source, destination)


def lay_out(tree: Path, project: Path) -> None:
    package = project / "ingot"
    copy(tree / "runtime/python/ingot", package)
    copy(tree / "tools/package/command.py", package / "_command.py")
    copy(tree / PREBUILT / "libingot.so", package / "libingot.so")
    for part in PARTS:
        copy(tree / part, package / "_release" / part)
    lock = "third_party/locks/libs.lock"
    # command.py installs the whole of it only for a user who has no PyTorch.
    copy(tree / lock, package / "_release/third_party/locks/capture.lock")
    (package / "_release" / lock).write_text(cache_lock((tree / lock).read_text()))
    for name in ("LICENSE", "NOTICES", "README.md"):
        copy(tree / name, project / name)
    copy(tree / "tools/package/wheel.toml", project / "pyproject.toml")
    (project / "VERSION").write_text(version(tree))


def write_wheel(tree: Path, folder: Path) -> Path:
    project = folder / "project"
    lay_out(tree, project)
    pip = [sys.executable, "-I", "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-index"]
    pip += ["--no-build-isolation", f"--config-settings=--build-option=--plat-name={PLATFORM}"]
    subprocess.run([*pip, "--wheel-dir", folder, project], check=True)
    return next(folder.glob("*.whl"))
