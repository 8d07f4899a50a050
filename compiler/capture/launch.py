"""Starts a command of this package in a process whose environment is the same everywhere.

It imports nothing of the package until then, so that the scripts beside it can load it by its path.
"""

import gc
import importlib
import itertools
import os
import sys
import types
from collections.abc import Callable
from typing import NoReturn

# Tests import this file as part of its package, whose name then stays.
_PACKAGE = __package__ or "ingot_capture"
# Capture watches the model through sys.monitoring, which older versions lack.
_LEAST_PYTHON = (3, 12)
_WORKER_FLAG = "--persistent_worker"
PYTHON_FLAGS = ("-B", "-s", "-P")

# Takes a command's arguments, and returns its exit status.
Main = Callable[[list[str]], int]

# Seeded weights depend on ATen's and MKL's code paths, and sets on the hash seed.
_ENVIRONMENT = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_CBWR": "COMPATIBLE",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Another sandbox's process of the same id can pass for a second OpenMP runtime: see openmp.
    "KMP_DUPLICATE_LIB_OK": "TRUE",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "CUDA_VISIBLE_DEVICES": "",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
    "PYTORCH_JIT": "1",
    # Compiled functions stay the Python that they were made from.
    "TORCHDYNAMO_DISABLE": "1",
    "INGOT_CAPTURE": "1",
}
# Under a build rule, these take the place of the whole of the user's environment.
_NOBODYS = {"HOME": "/nonexistent", "USER": "ingot", "PATH": "/usr/bin:/bin"}
_KEPT = ("TMPDIR", "LD_LIBRARY_PATH", "INGOT_DEBUG")


def holds_packages(root: str) -> bool:
    """Whether an import root is a folder of installed packages, such as PyTorch itself."""
    return os.path.isdir(root) and any(name.endswith(".dist-info") for name in os.listdir(root))


def _arguments() -> list[str]:
    """`@file` stands for the file's lines."""
    arguments = []
    for argument in sys.argv[1:]:
        if argument.startswith("@") and os.path.isfile(argument[1:]):
            with open(argument[1:], encoding="utf-8", errors="surrogateescape") as file:
                arguments += file.read().removesuffix("\n").split("\n")
        else:
            arguments.append(argument)
    return arguments


def flag_values(arguments: list[str], flag: str) -> list[str]:
    joined = [a.removeprefix(f"{flag}=") for a in arguments if a.startswith(f"{flag}=")]
    return joined + [value for name, value in itertools.pairwise(arguments) if name == flag]


def package_roots(arguments: list[str]) -> list[str]:
    roots = map(os.path.abspath, flag_values(arguments, "--import-root"))
    return list(filter(holds_packages, roots))


def _fix_environment(is_rule: bool, keep: tuple[str, ...]) -> None:
    """Starts this process again, unless that has been done."""
    if "INGOT_CAPTURE" not in os.environ:
        kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        kept = dict(_NOBODYS) if is_rule else kept
        kept |= {name: os.environ[name] for name in (*_KEPT, *keep) if name in os.environ}
        kept |= _ENVIRONMENT
        os.execve(sys.executable, [sys.executable, *PYTHON_FLAGS, *sys.argv], kept)


def _imported(name: str) -> types.ModuleType:
    package = sys.modules.setdefault(_PACKAGE, types.ModuleType(_PACKAGE))
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    return importlib.import_module(f"{_PACKAGE}.{name}")


def prepare(command: str, keep: tuple[str, ...] = ()) -> Main:
    """The `main` of `cli/<command>.py`. Under a build rule it keeps only these variables."""
    if sys.version_info < _LEAST_PYTHON:
        sys.exit(f"ingot: capture needs Python 3.12 or later, but {sys.executable} is older")
    arguments = _arguments()
    label = "".join(flag_values(arguments, "--label"))
    _fix_environment(bool(label), keep)
    sys.path[:0] = package_roots(arguments)
    _imported("base.openmp").start_openmp()
    # Importing PyTorch makes a million lasting objects, which each collection would visit.
    gc.disable()
    module = _imported("base.private_api").import_command(f"{_PACKAGE}.cli.{command}", label)
    main: Main = module.main
    gc.freeze()
    gc.set_threshold(200_000)
    gc.enable()
    sys.setrecursionlimit(10_000)
    return main


def _prepare_beside_capture(command: str, keep: tuple[str, ...]) -> Main:
    try:
        return prepare(command, keep)
    except (SystemExit, Exception):
        # Capture most likely fails alike, and then the build ends this process unheard.
        if sys.argv.count("--head-start") > sys.argv.count("--no-head-start"):
            os.read(0, 1)
        raise


def launch(command: str, keep: tuple[str, ...] = ()) -> NoReturn:
    if _WORKER_FLAG in sys.argv:
        _fix_environment(True, keep)
        status = _imported("worker.serving").serve(lambda: prepare(command, keep))
    else:
        main, arguments = _prepare_beside_capture(command, keep), _arguments()
        # A build rule writes nothing but its outputs.
        if not flag_values(arguments, "--label"):
            _imported("base.bytecode").save_bytecode()
        status = main(arguments)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
