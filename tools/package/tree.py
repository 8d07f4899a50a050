"""The files of a release: the checkout's but for tests, and the tools built from them."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

from tools.package.notices import notices

ROOT = Path(__file__).resolve().parents[2]
TOOLS = [
    "//cache:ingot_cache",
    "//runtime/libtorch:libingot_libtorch.so",
    "//runtime/python:libingot.so",
    "//tools/cli:ingot",
    "//tools/cli:ingot_compile",
]
# The rules and the wrappers use the programs here, if there is such a folder.
PREBUILT = "rules/prebuilt"
# Tests, and what runs or needs them.
LEFT_OUT = re.compile(
    r"(^|/)(tests|testdata)/|_test\.(cc|py)$|/test_\w+\.h$"
    r"|^\.(ci|github)/|^tools/(compare-commits|emulate-gpu)$"
)


def version(tree: Path) -> str:
    return str(re.findall(r'version = "(.*)"', (tree / "MODULE.bazel").read_text())[0])


def checkout_files() -> list[str]:
    """Those that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = set(os.fsdecode(subprocess.check_output(command, cwd=ROOT)).split("\0"))
    return sorted(name for name in names if name and os.path.lexists(ROOT / name))


def stage(tree: Path) -> Path:
    """Fills the new folder `tree`. TOOLS must have been built."""
    for name in itertools.filterfalse(LEFT_OUT.search, checkout_files()):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tree / name, follow_symlinks=False)
    (tree / "NOTICES").write_text(notices(), encoding="utf-8")
    (tree / PREBUILT).mkdir()
    for label in TOOLS:
        built = ROOT / "bazel-bin" / label.removeprefix("//").replace(":", "/")
        Path(shutil.copy(built, tree / PREBUILT)).chmod(0o755)
    return tree
