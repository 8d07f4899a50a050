"""Starts LLVM's OpenMP runtime, which conda's PyTorch uses, safely beside other sandboxes.

The runtime registers itself in a file of /dev/shm that is named after the process id. Sandboxes
share that folder and repeat the same ids, and a process that meets a half-written file aborts.
"""

import contextlib
import ctypes
import fcntl
import os
import sys

_SHARED_MEMORY = "/dev/shm"


def start_openmp() -> None:
    """Call it before importing PyTorch. It leaves no registration behind."""
    library = os.path.join(sys.base_prefix, "lib", "libomp.so")
    if not (os.path.exists(library) and os.access(_SHARED_MEMORY, os.R_OK | os.W_OK)):
        return
    folder = os.open(_SHARED_MEMORY, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        remove_registration()
        ctypes.CDLL(library).omp_get_max_threads()
        remove_registration()
    finally:
        os.close(folder)


def remove_registration() -> None:
    """A fork registers itself anew as it starts, and nothing removes that when it is killed."""
    with contextlib.suppress(OSError):
        os.unlink(f"{_SHARED_MEMORY}/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")
