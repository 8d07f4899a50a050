"""Writes a folder that checks and times Ingot on a machine with a GPU and PyTorch."""

import argparse
import gzip
import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from tests.benchmarks import workloads
from tests.gpu import cases
from tests.gpu.building import flag_for_tiles, traceable
from tests.operators import runners

from .catalog import BLAS, Catalog, Program
from .tasks import Manifest, Task, add_filters, chosen

ARCHS = ["sm_80", "sm_90", "sm_100", "sm_120"]
MOST_BYTES = 50_000_000
# Paths are from the runfiles, which are the working folder.
COPIED = [
    *(f"benchmarks/{name}.py" for name in ("cases", "pretrained", "workloads")),
    *(f"gpu/folder/{name}.py" for name in ("catalog", "models", "results", "supervisor")),
    *(f"gpu/folder/{name}.py" for name in ("tasks", "tiles", "timing", "worker")),
    "gpu/cases.py",
    "operators/agreement.py",
]


def copy_code(folder: Path) -> None:
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree("runtime/python/ingot", folder / "ingot", ignore=caches)
    shutil.copyfile("runtime/python/libingot.so", folder / "libingot.so")
    shutil.copyfile("tests/gpu/folder/check.py", folder / "check.py")
    for name in COPIED:
        (folder / "tests" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path("tests", name), folder / "tests" / name)
    # Or an installed package of that name would come first.
    (folder / "tests/__init__.py").touch()


def capture_program(program: Program) -> Any:
    backward = [entry.partition("(")[0] for entry in program.entries] if program.trains else []
    words = re.findall(r"\w+", " ".join(program.entries))
    dims = {name: ends for name, ends in program.dims.items() if name in words}
    model = program.model(traceable(program.source))
    return runners.capture(model, program.entries, dims, backward=backward)


def build(program: Program, archs: list[str], path: Path) -> None:
    """With weights of zero, which compress to nothing; the worker loads the real ones."""
    captured = capture_program(program)
    for key in captured.tensors.keys() - captured.beyond_files().keys():
        captured.tensors[key] = torch.zeros_like(captured.tensors[key])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        graph, weights = runners.write_capture(captured, scratch)
        code, packed = scratch / "code", scratch / "program.ingot"
        flags = [*program.flags, "--cpu-variant=baseline", *(f"--cuda-arch={a}" for a in archs)]
        if program.tiles:
            flags.append(flag_for_tiles(program.tiles, scratch))
        runners.run_tool("INGOT_COMPILE", "--graph", graph, "--out-code", code, *flags)
        inputs = ["--code", code, "--graph", graph, "--captured-weights", weights]
        runners.run_tool("INGOT", "pack", *inputs, "--out", packed)
        path.write_bytes(gzip.compress(packed.read_bytes(), compresslevel=4, mtime=0))


def programs_for(tasks: list[Task], catalog: Catalog, uses_blas: bool) -> dict[str, Program]:
    programs = {}
    for task in tasks:
        program = catalog.programs[task.program]
        if suite := cases.SUITES.get(task.suite):
            names = [t.part for t in tasks if (t.stage, t.suite) == ("correctness", task.suite)]
            if not names:
                raise SystemExit(f"{task.name} needs a task of correctness/{task.suite}")
            program = replace(program, entries=[suite.cases[name].entry for name in names])
        elif uses_blas and program.source is workloads:
            program = replace(program, flags=(*program.flags, BLAS))
        programs[task.program] = program
    return programs


def main() -> None:
    parser = argparse.ArgumentParser(prog="//tests/gpu:folder", description=__doc__)
    parser.add_argument("folder", type=Path, help="must not exist yet")
    parser.add_argument("--cuda-arch", action="append", help=f"repeats; default: {' '.join(ARCHS)}")
    parser.add_argument("--cuda-blas", action="store_true", help="time the models with cuBLASLt")
    parser.add_argument("--small", action="store_true", help="tiny sizes, for the emulator")
    add_filters(parser)
    options = parser.parse_args()
    folder = Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."), options.folder).resolve()
    if folder.exists():
        parser.error(f"{folder} exists; name a new folder")
    catalog = Catalog(options.small)
    tasks = chosen(catalog.tasks(), parser, options)
    programs = programs_for(tasks, catalog, options.cuda_blas)

    copy_code(folder)
    for number, (name, program) in enumerate(programs.items(), start=1):
        print(f"Building {name} ({number} of {len(programs)})", flush=True)
        build(program, options.cuda_arch or ARCHS, folder / f"{name}.ingot.gz")
    Manifest(options.small, tasks).write(folder)

    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        raise SystemExit(f"{folder} has {size} bytes, which is over {MOST_BYTES}")
    print(f"Wrote {size / 1e6:.1f} MB. On a machine with a GPU, run: python {folder.name}/check.py")


if __name__ == "__main__":
    main()
