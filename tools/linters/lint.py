"""Checks files with the pinned formatters and linters. tools/lint runs this."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tools.linters.clang_tidy import clang_tidy
from tools.linters.programs import ROOT, complaints, environment


def is_cpp(path: Path) -> bool:
    return path.suffix in (".cc", ".h")


def is_translation_unit(path: Path) -> bool:
    # The consumer workspace's generated headers are not in this one's bazel-bin.
    return path.suffix == ".cc" and not path.is_relative_to("tests/consumer")


def is_starlark(path: Path) -> bool:
    return path.suffix in (".bzl", ".bazel", ".BUILD") or path.name == "WORKSPACE"


def is_python(path: Path) -> bool:
    return path.suffix in (".py", ".pyi")


def is_python_source(path: Path) -> bool:
    in_tests = not {"tests", "testdata", "testing"}.isdisjoint(path.parts)
    is_test = path.stem.endswith("_test") or path.stem.startswith(("test_", "conftest"))
    return path.suffix == ".py" and not in_tests and not is_test


def is_capture(path: Path) -> bool:
    return is_python(path) and path.is_relative_to("compiler/capture")


def is_shell(path: Path) -> bool:
    if path.suffix or (ROOT / path).is_symlink():
        return path.suffix == ".sh"
    return (ROOT / path).read_bytes().startswith((b"#!/bin/sh", b"#!/usr/bin/env bash"))


def clang_format(files: list[str], fix: bool) -> str:
    return complaints("clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"]), *files)


def buildifier(files: list[str], fix: bool) -> str:
    mode = ["--mode=fix", "--lint=fix"] if fix else ["--mode=check", "--lint=warn"]
    return complaints("buildifier", *mode, *files)


def ruff(files: list[str], fix: bool) -> str:
    return complaints("ruff", "check", "--quiet", "--no-cache", *(["--fix"] if fix else []), *files)


def ruff_format(files: list[str], fix: bool) -> str:
    return complaints("ruff", "format", "--no-cache", *([] if fix else ["--check"]), *files)


def mypy(files: list[str], _fix: bool) -> str:
    return complaints("mypy", f"--python-executable={environment('libs')}/bin/python", *files)


def layers(_files: list[str], _fix: bool) -> str:
    return complaints("python", "-B", "-s", "-m", "tools.linters.layers", inside="grimp")


def shellcheck(files: list[str], _fix: bool) -> str:
    return complaints("shellcheck", "--external-sources", *files)


@dataclass(frozen=True)
class Linter:
    accepts: Callable[[Path], bool]
    complaints: Callable[[list[str], bool], str]


# In the order in which fixes are applied.
LINTERS = {
    "clang-format": Linter(is_cpp, clang_format),
    "buildifier": Linter(is_starlark, buildifier),
    "ruff-format": Linter(is_python, ruff_format),
    "ruff": Linter(is_python, ruff),
    "shellcheck": Linter(is_shell, shellcheck),
    "layers": Linter(is_capture, layers),
    "mypy": Linter(is_python_source, mypy),
    "clang-tidy": Linter(is_translation_unit, clang_tidy),
}


def list_files(paths: list[Path]) -> list[Path]:
    """Returns the files under `paths` that git does not ignore, relative to the root."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    listing = subprocess.check_output([*command, *(path.resolve() for path in paths)], cwd=ROOT)
    names = sorted(set(os.fsdecode(listing).split("\0")))
    return [Path(name) for name in names if (ROOT / name).is_file()]


def run_linter(name: str, files: list[Path], fix: bool = False) -> str:
    """Prints and returns the linter's complaints about those of `files` that it reads."""
    linter = LINTERS[name]
    accepted = [str(file) for file in files if linter.accepts(file)]
    if not accepted:
        return ""
    output = linter.complaints(accepted, fix)
    print(f"{output}{name}: {'FAILED' if output else 'ok'} ({len(accepted)} files)", flush=True)
    return output


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", description="Runs CI's linters.")
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    parser.add_argument("--fix", action="store_true", help="rewrite what can be fixed")
    parser.add_argument("--only", help=f"comma-separated, from: {', '.join(LINTERS)}")
    arguments = parser.parse_args()
    names = arguments.only.split(",") if arguments.only else list(LINTERS)
    for name in names:
        if name not in LINTERS:
            parser.error(f"there is no linter named '{name}'")
    for path in arguments.paths:
        if not path.exists() or not path.resolve().is_relative_to(ROOT):
            parser.error(f"{path} is not in this repository")
    files = list_files(arguments.paths)
    outputs = [run_linter(name, files, arguments.fix) for name in names]
    return 1 if any(outputs) else 0


if __name__ == "__main__":
    sys.exit(main())
