"""Runs clang-tidy on many files at a time.

Most of a file's time goes to parsing the standard library, so files are included
into batches that do so once. A batch can only acquit: a file that it complains
of, perhaps just for a private name that another file has too, is judged alone.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.linters.programs import ROOT, complaints, environment

BATCH_FILES = 16
# Files that include a header which only a manual target generates. CI builds those too.
MANUAL_HEADERS = {
    "tests/benchmarks/relink/relink.cc": ["tests/benchmarks/relink/encoder.h"],
}


def compiler_flags() -> list[str]:
    clang, libs = environment("clang"), environment("libs")
    return [
        "-std=c++20",
        "--target=x86_64-conda-linux-gnu",
        f"--sysroot={clang}/x86_64-conda-linux-gnu/sysroot",
        f"--gcc-toolchain={clang}",
        f"-resource-dir={next(clang.glob('lib/clang/*'))}",
        "-ferror-limit=0",
        "-DXXH_INLINE_ALL",
        "-iquote.",
        "-iquotebazel-bin",  # Generated headers, once they have been built.
        # Those of the examples whose models are downloads, from their shrunken ones.
        *(f"-iquote{path}" for path in ROOT.glob("bazel-bin/tests/generation/_virtual_includes/*")),
        f"-isystem{environment('xxhash')}/include",
        f"-isystem{environment('oniguruma')}/include",
        f"-isystem{libs}/include",
        f"-isystem{libs}/include/torch/csrc/api/include",
        f"-isystem{environment('cuda')}/targets/x86_64-linux/include",
    ]


def tidy(file: str, flags: list[str]) -> str:
    return complaints("clang-tidy", "--quiet", "--config-file=.clang-tidy", file, "--", *flags)


def tidy_together(files: list[str], flags: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        batch = Path(folder, "batch.cc")
        batch.write_text(
            "".join(
                f'#define main main_{number}\n#include "{file}"\n#undef main\n'
                for number, file in enumerate(files)
            )
        )
        return tidy(str(batch), flags)


def check_batch(files: list[str], flags: list[str]) -> str:
    suspects: list[str] = []
    while len(files) > 1:
        output = tidy_together(files, flags)
        if not output:
            return "".join(tidy(file, flags) for file in suspects)
        errors = [line.split(":")[0] for line in output.splitlines() if ": error: " in line]
        places = {(ROOT / place).resolve() for place in errors}
        # With errors only in headers, any file may be the cause.
        named = [file for file in files if ROOT / file in places] or files
        suspects += named
        files = [file for file in files if file not in named]
    return "".join(tidy(file, flags) for file in suspects + files)


def clang_tidy(files: list[str], _fix: bool) -> str:
    for file, headers in MANUAL_HEADERS.items():
        missing = [header for header in headers if not (ROOT / "bazel-bin" / header).exists()]
        if file in files and missing:
            print(f"SKIPPED clang-tidy of {file}, as {missing[0]} has not been built")
            files = [other for other in files if other != file]
    flags, cores = compiler_flags(), os.process_cpu_count() or 1
    count = max(cores, -(-len(files) // BATCH_FILES))
    # Neighbours share a namespace, so they go to different batches.
    batches = [files[first::count] for first in range(count)]
    with ThreadPoolExecutor(cores) as pool:
        return "".join(pool.map(lambda batch: check_batch(batch, flags), batches))
