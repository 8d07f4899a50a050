"""Checks files with the pinned formatters and linters. tools/lint runs this."""

import argparse
import functools
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def environment(name: str) -> Path:
    return Path(subprocess.check_output([ROOT / "tools/setup/install", name], text=True).strip())


def is_cpp(path: Path) -> bool:
    return path.suffix in (".cc", ".h")


def is_translation_unit(path: Path) -> bool:
    # The consumer workspace's generated headers are not in this one's bazel-bin.
    return path.suffix == ".cc" and not path.is_relative_to("tests/consumer")


def is_starlark(path: Path) -> bool:
    return path.suffix in (".bzl", ".bazel", ".BUILD") or path.name == "WORKSPACE"


def is_python(path: Path) -> bool:
    return path.suffix == ".py"


def is_python_source(path: Path) -> bool:
    in_tests = not {"tests", "testdata", "testing"}.isdisjoint(path.parts)
    is_test = path.stem.endswith("_test") or path.stem.startswith(("test_", "conftest"))
    return is_python(path) and not in_tests and not is_test


def is_shell(path: Path) -> bool:
    if path.suffix:
        return path.suffix == ".sh"
    return (ROOT / path).read_bytes().startswith((b"#!/bin/sh", b"#!/usr/bin/env bash"))


def clang_format(files: list[str], fix: bool) -> list[list[str]]:
    return [["clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"]), *files]]


def clang_tidy(files: list[str], _fix: bool) -> list[list[str]]:
    clang, libs = environment("clang"), environment("libs")
    flags = [
        "-std=c++20",
        "--target=x86_64-conda-linux-gnu",
        f"--sysroot={clang}/x86_64-conda-linux-gnu/sysroot",
        f"--gcc-toolchain={clang}",
        f"-resource-dir={next(clang.glob('lib/clang/*'))}",
        "-DXXH_INLINE_ALL",
        "-iquote.",
        "-iquotebazel-bin",  # Generated headers, once they have been built.
        f"-isystem{libs}/include",
        f"-isystem{libs}/include/torch/csrc/api/include",
        f"-isystem{environment('cuda')}/targets/x86_64-linux/include",
    ]
    return [["clang-tidy", "--quiet", file, "--", *flags] for file in files]


def buildifier(files: list[str], fix: bool) -> list[list[str]]:
    mode = ["--mode=fix", "--lint=fix"] if fix else ["--mode=check", "--lint=warn"]
    return [["buildifier", *mode, *files]]


def ruff(files: list[str], fix: bool) -> list[list[str]]:
    return [["ruff", "check", "--quiet", "--no-cache", *(["--fix"] if fix else []), *files]]


def ruff_format(files: list[str], fix: bool) -> list[list[str]]:
    return [["ruff", "format", "--no-cache", *([] if fix else ["--check"]), *files]]


def mypy(files: list[str], _fix: bool) -> list[list[str]]:
    return [["mypy", f"--python-executable={environment('libs')}/bin/python", *files]]


def shellcheck(files: list[str], _fix: bool) -> list[list[str]]:
    return [["shellcheck", "--external-sources", *files]]


@dataclass(frozen=True)
class Linter:
    accepts: Callable[[Path], bool]
    commands: Callable[[list[str], bool], list[list[str]]]


# In the order in which fixes are applied.
LINTERS = {
    "clang-format": Linter(is_cpp, clang_format),
    "buildifier": Linter(is_starlark, buildifier),
    "ruff-format": Linter(is_python, ruff_format),
    "ruff": Linter(is_python, ruff),
    "shellcheck": Linter(is_shell, shellcheck),
    "mypy": Linter(is_python_source, mypy),
    "clang-tidy": Linter(is_translation_unit, clang_tidy),
}


def list_files(paths: list[Path]) -> list[Path]:
    """Returns the files under `paths` that git does not ignore, relative to the root."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    listing = subprocess.check_output([*command, *(path.resolve() for path in paths)], cwd=ROOT)
    names = sorted(set(os.fsdecode(listing).split("\0")))
    return [Path(name) for name in names if (ROOT / name).is_file()]


def run_command(command: list[str]) -> bool:
    """Runs one linter process and shows its output only if it fails."""
    result = subprocess.run(
        [environment("lint") / "bin" / command[0], *command[1:]],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def run_linter(name: str, files: list[Path], fix: bool = False) -> bool:
    """Returns whether the linter is content with those of `files` that it reads."""
    linter = LINTERS[name]
    accepted = [str(file) for file in files if linter.accepts(file)]
    if not accepted:
        return True
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        outcomes = list(pool.map(run_command, linter.commands(accepted, fix)))
    print(f"{name}: {'ok' if all(outcomes) else 'FAILED'} ({len(accepted)} files)", flush=True)
    return all(outcomes)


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
    outcomes = [run_linter(name, files, arguments.fix) for name in names]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
