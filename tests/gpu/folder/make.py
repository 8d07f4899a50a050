"""Writes a folder that checks and times Ingot on a machine with a GPU and PyTorch."""

import argparse
import gzip
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from tests.benchmarks.cases import WORKLOAD_CASES
from tests.gpu import cases

ROOT = Path(__file__).resolve().parents[3]
ARCHS = ["sm_80", "sm_90", "sm_100", "sm_120"]
MOST_BYTES = 50_000_000
CACHES = shutil.ignore_patterns("__pycache__")
COPIED = [
    "gpu/folder/check.py",
    "gpu/cases.py",
    "benchmarks/workloads.py",
    "operators/agreement.py",
]


def build(model: nn.Module, arguments: list[str], path: Path) -> None:
    """With weights of zero, which compress to nothing; check.py loads the real ones."""
    with tempfile.TemporaryDirectory() as scratch:
        weights, program = Path(scratch, "zeros.safetensors"), Path(scratch, "program.ingot")
        save_file({name: torch.zeros_like(x) for name, x in model.state_dict().items()}, weights)
        command = [str(ROOT / "tools/ingot"), "build", *arguments, "--cpu-variant=baseline"]
        subprocess.run(
            [*command, f"--weights={weights}", f"--output={program}"], check=True, cwd=ROOT
        )
        path.write_bytes(gzip.compress(program.read_bytes(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="must not exist yet")
    parser.add_argument("--cuda-arch", action="append", help=f"repeats; default: {' '.join(ARCHS)}")
    parser.add_argument("--cuda-blas", action="store_true", help="time the models with cuBLASLt")
    options = parser.parse_args()
    folder = Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."), options.folder).resolve()
    if folder.exists():
        parser.error(f"{folder} exists; name a new folder")
    archs = [f"--cuda-arch={arch}" for arch in options.cuda_arch or ARCHS]

    shutil.copytree(ROOT / "runtime/python/ingot", folder / "ingot", ignore=CACHES)
    shutil.copy(os.environ["INGOT_LIBRARY"], folder / "libingot.so")
    for path in COPIED:
        shutil.copy(ROOT / "tests" / path, folder)
    for title, suite in cases.SUITES.items():
        arguments = ["--src=tests/gpu/cases.py", f"--model=tests.gpu.cases:{suite.model.__name__}"]
        arguments += [f"--entry={case.entry}" for case in suite.cases.values()]
        arguments += [f"--backward={name}" for name in suite.cases if suite.trains]
        used = {dim for case in suite.cases.values() for dim in case.sizes[0]}
        arguments += ["--dim={}={}..{}".format(dim, *cases.DIMS[dim]) for dim in sorted(used)]
        build(suite.model(), [*arguments, *suite.flags, *archs], folder / f"{title}.ingot.gz")
    for name, case in WORKLOAD_CASES.items():
        arguments = [
            f"--src=tests/benchmarks/{file}.py" for file in ("cases", "pretrained", "workloads")
        ]
        arguments += [f"--model=tests.benchmarks.cases:{name}", f"--entry={case.entry}", *archs]
        arguments += [f"--dim={dim}" for dim in case.dims]
        arguments += ["--cuda-blas"] if options.cuda_blas else []
        build(case.model(), arguments, folder / f"{name}.ingot.gz")

    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        raise SystemExit(f"{folder} has {size} bytes, which is over {MOST_BYTES}")
    print(f"Wrote {size / 1e6:.1f} MB. On a machine with a GPU, run: python {folder.name}/check.py")


if __name__ == "__main__":
    main()
