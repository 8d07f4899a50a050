"""Makes every contender run as it would on a CPU that has only AVX2."""

import ctypes
import os
import subprocess

from .commands import ROOT
from .machine import cpu_fields

_VARIABLES = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "INGOT_CPU": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
_LIBRARY_VARIABLE = "INGOT_BENCHMARK_HIDE_AVX512"


def limit_contenders() -> None:
    os.environ.update(_VARIABLES)
    if "avx512f" in cpu_fields()["flags"]:
        command = [str(ROOT / "tools/bazel"), "build", "//tests/benchmarks:hide_avx512.so"]
        subprocess.run(command, check=True)
        os.environ[_LIBRARY_VARIABLE] = str(ROOT / "bazel-bin/tests/benchmarks/hide_avx512.so")


def apply_limit() -> None:
    """In a contender's process. The products of ONNX Runtime and OpenVINO heed no variable."""
    if library := os.environ.get(_LIBRARY_VARIABLE):
        hide = ctypes.CDLL(library).HideAvx512
        hide.restype = ctypes.c_bool
        if not hide():
            raise SystemExit("Error: --avx2 needs a machine with cpuid_fault, or without AVX-512")
