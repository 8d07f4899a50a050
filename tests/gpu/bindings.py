"""Just enough of the driver and of NVRTC for tests, through ctypes."""

import ctypes
import functools
import os
import re
from pathlib import Path

Word = ctypes.c_uint64


def toolkit():
    return Path(os.environ["INGOT_CUDA_ENV"]).resolve().parent


def _checked(library, name, *arguments):
    code = getattr(library, name)(*(Word(a) if isinstance(a, int) else a for a in arguments))
    if code != 0:
        raise RuntimeError(f"{name} returned {code}")


def _made(library, name, *arguments):
    """For a call that returns a handle through its first parameter."""
    handle = Word()
    _checked(library, name, ctypes.byref(handle), *arguments)
    return handle.value


@functools.cache
def _driver():
    library = ctypes.CDLL("libcuda.so.1")
    _checked(library, "cuInit", 0)
    _checked(library, "cuCtxPushCurrent_v2", _made(library, "cuDevicePrimaryCtxRetain", 0))
    return library


def call(name, *arguments):
    _checked(_driver(), name, *arguments)


def make(name, *arguments):
    return _made(_driver(), name, *arguments)


def to_ptx(source):
    nvrtc = ctypes.CDLL(str(toolkit() / "lib/libnvrtc.so.12"))
    program = _made(nvrtc, "nvrtcCreateProgram", source.encode(), b"test.cu", 0, None, None)
    flags = (ctypes.c_char_p * 3)(b"--std=c++20", b"--no-cache", b"--gpu-architecture=compute_80")
    _checked(nvrtc, "nvrtcCompileProgram", program, len(flags), flags)
    size = Word()
    _checked(nvrtc, "nvrtcGetPTXSize", program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    _checked(nvrtc, "nvrtcGetPTX", program, text)
    return text.value.decode()


def launch(ptx, values, grid=(1, 1, 1), threads=64, shared=0):
    """Runs the module's one kernel on the default stream, and waits for it."""
    (name,) = re.findall(r"\.entry (\w+)", ptx)
    function = make("cuModuleGetFunction", make("cuModuleLoadData", ptx.encode()), name.encode())
    words = [Word(value) for value in values]
    parameters = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
    call("cuLaunchKernel", function, *grid, threads, 1, 1, shared, 0, parameters, None)
    call("cuStreamSynchronize", 0)
