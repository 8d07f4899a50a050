"""The machine under the benchmark."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .commands import ROOT


class Limits(NamedTuple):
    gflops: float
    gigabytes_per_second: float


def environment(name: str) -> Path:
    """Installs one of the pinned environments if need be, and returns its folder."""
    output = subprocess.check_output([ROOT / "tools/setup/install", name], text=True)
    return Path(output.splitlines()[-1])


@contextmanager
def limits_probe(threads: int, avx2: bool) -> Iterator[Callable[[], Limits]]:
    """Yields a function that measures the machine anew: a shared one changes by the minute."""
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "machine_limits"
        command = [environment("clang") / "bin/clang++", "-std=c++20", "-O2", "-fuse-ld=lld"]
        flags = ["-march=x86-64-v3" if avx2 else "-march=native", "-mprefer-vector-width=512"]
        flags += ["-static-libstdc++", "-pthread"]
        sources = [
            ROOT / f"{x}/machine_limits.cc" for x in ("tests/benchmarks", "compiler/inspect")
        ]
        subprocess.run([*command, *flags, f"-I{ROOT}", *sources, "-o", program], check=True)
        yield lambda: Limits(*map(float, subprocess.check_output([program, str(threads)]).split()))


def cpu_fields() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def describe_machine(threads: int, avx2: bool) -> str:
    cpu = cpu_fields()
    with limits_probe(threads, avx2) as measure:
        gflops, gigabytes = measure()
    return (
        f"{cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']}), "
        f"{threads} threads{', AVX2 only' if avx2 else ''}: "
        f"at most {gflops:.0f} GFLOP/s in f32, and {gigabytes:.0f} GB/s from memory"
    )
