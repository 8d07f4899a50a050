"""A program over 2 GiB links with each linker, loads, and is mapped, not copied."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

import ingot

HERE = Path("tests/runtime/huge")
MOST_RESIDENT_KIB = 100_000
PINNED_LLD = f"-B{Path(os.environ['INGOT_CLANG_ENV']).resolve().parent}/bin"
XXHASH = Path(os.environ["INGOT_XXHASH_ENV"]).resolve().parent / "include"


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """The caller and the runtime, built by the system's compiler as a user's would be."""
    if not shutil.which("g++"):
        pytest.skip("there is no g++")
    folder = tmp_path_factory.mktemp("objects")
    sources = [HERE / "last_row.cc", *Path("runtime").rglob("*.cc")]
    symbol = re.search(r"LinkedProgram (\w+);", (HERE / "table.h").read_text())[1]
    command = ["g++", "-c", "-std=c++17", "-Wall", "-Werror", "-fPIE"]
    command += [f"-DPROGRAM={symbol}", f"-I{Path.cwd()}", "-DXXH_INLINE_ALL", f"-isystem{XXHASH}"]
    subprocess.run([*command, *(path.absolute() for path in sources)], cwd=folder, check=True)
    return [*folder.iterdir(), HERE / "_ingot/table/program.o"]


@pytest.mark.parametrize(
    ("linker", "flags"),
    [
        ("bfd", ["-pie"]),
        ("bfd", ["-no-pie"]),
        ("gold", ["-pie"]),
        ("gold", ["-no-pie"]),
        ("lld", ["-pie"]),
        ("lld", ["-pie", PINNED_LLD]),
        ("lld", ["-no-pie", "-Wl,-z,lrodata-after-bss", PINNED_LLD]),
    ],
)
def test_links_and_reads_the_last_row(objects, tmp_path, linker, flags):
    if PINNED_LLD not in flags and not shutil.which(f"ld.{linker}"):
        pytest.skip(f"there is no ld.{linker}")
    binary = tmp_path / "last_row"
    command = ["g++", *flags, f"-fuse-ld={linker}", *objects, "-pthread", "-ldl", "-o", binary]
    try:
        subprocess.run(command, check=True)
        first, last, peak = subprocess.check_output([binary], text=True).split()
    finally:
        binary.unlink(missing_ok=True)
    assert (first, last) == ("1099999", "7")
    assert int(peak) < MOST_RESIDENT_KIB


def resident_kib():
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0])


def test_the_file_loads():
    assert (HERE / "table.ingot").stat().st_size > 2**31
    before = resident_kib()
    program = ingot.load(HERE / "table.ingot", map=True)
    row = program(torch.tensor([1_099_999]))[0]
    assert (row[0], row[-1]) == (1_099_999, 7)
    assert resident_kib() - before < MOST_RESIDENT_KIB
    program.verify_weights()
