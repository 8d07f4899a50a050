"""The virtual environment that holds the peers, beside the pinned PyTorch and transformers.

Import NumPy or torch before a peer: it would load the host's libstdc++, which is too old for them.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from .commands import ROOT
from .machine import cpu_fields, environment

REQUIREMENTS = ROOT / "third_party/benchmark_peers.txt"
# llama.cpp chooses its instructions when it is compiled.
NATIVE = "-DGGML_NATIVE=ON"
AVX2 = "-DGGML_NATIVE=OFF -DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON -DGGML_BMI2=ON"


def _install(folder: Path, cmake_arguments: str) -> None:
    print(f"Installing the peers into {folder}, once. It takes minutes.", file=sys.stderr)
    venv = [sys.executable, "-m", "venv", "--clear", "--system-site-packages", str(folder)]
    subprocess.run(venv, check=True)
    # pip's cache would give a llama.cpp that was compiled for other instructions.
    pip = [str(folder / "bin/python"), "-m", "pip", "install", "--no-deps", "--no-cache-dir"]
    pip += ["--no-binary=llama-cpp-python", "--quiet", f"--requirement={REQUIREMENTS}"]
    # conda's Python names a linker that cannot find the host's OpenMP.
    variables = {"CC": "cc", "CXX": "c++", **os.environ}
    variables["CMAKE_ARGS"] = f"{cmake_arguments} -DLLAVA_BUILD=OFF"
    subprocess.run(pip, check=True, env=variables, stdout=sys.stderr)


def peers_python(avx2: bool) -> Path:
    """Installs the environment if need be, and returns its interpreter."""
    libs = environment("libs")
    cmake_arguments = AVX2 if avx2 else NATIVE
    pins = [line for line in REQUIREMENTS.read_text().splitlines() if "==" in line]
    key = [libs.name, cmake_arguments, "" if avx2 else cpu_fields()["flags"], *pins]
    digest = hashlib.sha256("\n".join(key).encode()).hexdigest()
    folder = libs.with_name(f"benchmark-peers-{digest[:12]}")
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            _install(folder, cmake_arguments)
            (folder / "installed").touch()
    return folder / "bin/python"
