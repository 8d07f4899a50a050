"""Starts a command of this package in a process whose environment is the same everywhere.

It imports nothing of the package, so that the scripts beside it can load it by its path.
"""

import gc
import importlib
import os
import sys
import types
from typing import NoReturn

_PACKAGE = "ingot_capture"

# Seeded weights depend on ATen's and MKL's code paths, and sets on the hash seed.
_ENVIRONMENT = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_CBWR": "COMPATIBLE",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "HOME": "/nonexistent",
    "USER": "ingot",
    "PATH": "/usr/bin:/bin",
    "CUDA_VISIBLE_DEVICES": "",
    "HF_HUB_OFFLINE": "1",
    "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
    "INGOT_CAPTURE": "1",
}
_KEPT = ("TMPDIR", "LD_LIBRARY_PATH", "INGOT_DEBUG")


def launch(command: str, keep: tuple[str, ...] = ()) -> NoReturn:
    """Runs the `main` of the module `command`. It sees only the variables in `keep`, and ours."""
    if "INGOT_CAPTURE" not in os.environ:
        kept = {name: os.environ[name] for name in (*_KEPT, *keep) if name in os.environ}
        arguments = [sys.executable, "-B", "-s", "-P", *sys.argv]
        os.execve(sys.executable, arguments, kept | _ENVIRONMENT)
    package = sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    # Importing PyTorch makes a million lasting objects, which each collection would visit.
    gc.disable()
    main = importlib.import_module(f"{_PACKAGE}.{command}").main
    gc.freeze()
    gc.set_threshold(200_000)
    gc.enable()
    status = main(sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
