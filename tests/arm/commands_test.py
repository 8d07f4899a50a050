"""`ingot build --target aarch64`, and what its programs do on each machine."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest
import torch

import ingot
from tests.operators import runners

from . import models, qemu
from .emulated import EmulatedProgram
from .loops import disassemble

MODEL = ["--src=tests/arm/models.py", "--model=models:products", f"--entry={models.ENTRY}"]
MODEL += ["--dim=T=1..64", *models.flags("int8-dynamic")]


def run_ingot(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [os.environ["INGOT"], *arguments]
    environment = runners.command_environment()
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def build(path: Path, *flags: str) -> dict[str, Any]:
    """Returns the report."""
    report, cache = path.with_suffix(".json"), f"--cache={runners.kernel_cache()}"
    done = run_ingot(
        "build", *MODEL, *flags, cache, "--cuda-arch=sm_87", "--report", report, "-o", path
    )
    assert done.returncode == 0, done.stderr
    return json.loads(report.read_text())


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with the same model for both architectures, and the reports."""
    folder = tmp_path_factory.mktemp("programs")
    # One list of variants serves both.
    build(folder / "x86.ingot", "--cpu-variant=avx2")
    build(folder / "arm.ingot", "--cpu-variant=avx2", "--target=aarch64")
    return folder


@pytest.mark.parametrize("page_bytes", [16384, 65536])
def test_both_architectures_agree(built: Path, page_bytes: int) -> None:
    preload = f"LD_PRELOAD={qemu.BINARIES}/large_pages"
    arm = EmulatedProgram(built / "arm.ingot", QEMU_SET_ENV=preload, PAGE_BYTES=str(page_bytes))
    x86 = ingot.load(built / "x86.ingot")
    for rows in (1, 2, 5, 64):
        x = torch.randn(rows, 96)
        torch.testing.assert_close(arm(x), x86(x))


@pytest.mark.parametrize(
    ("cpu", "instructions"),
    [
        (qemu.PLAIN, {"smlal"}),
        (qemu.WITH_DOT_PRODUCTS, {"sdot"}),
        (qemu.WITH_EVERYTHING, {"smmla", "bfmlal"}),
    ],
)
def test_loading_chooses_by_the_processor(
    built: Path, tmp_path: Path, cpu: str, instructions: set[str]
) -> None:
    log = tmp_path / "executed"
    variables = {"QEMU_LOG": "in_asm", "QEMU_LOG_FILENAME": str(log)}
    EmulatedProgram(built / "arm.ingot", cpus=[cpu], **variables)(torch.randn(4, 96))
    words = {int(word, 16) for word in re.findall(r"^0x\w+:  (\w{8}) ", log.read_text(), re.M)}
    assert set(re.findall("smlal|sdot|smmla|bfmlal", disassemble(words))) == instructions


def test_kernels_for_a_gpu_are_the_same_and_come_from_the_cache(built: Path) -> None:
    def keys(report: dict[str, Any], prefixes: tuple[str, ...]) -> set[str]:
        kernels = report["provenance"]["kernels"]
        return {each["key"] for each in kernels if each["target"].startswith(prefixes)}

    x86, arm = (json.loads((built / f"{name}.json").read_text()) for name in ("x86", "arm"))
    on_gpu = keys(arm, ("sm_", "compute_"))
    assert on_gpu and on_gpu == keys(x86, ("sm_", "compute_"))
    assert arm["kernels"]["local_hits"] >= len(on_gpu)
    assert arm["graph_hash"] == x86["graph_hash"] and not arm["program_hit"]


def test_the_other_architecture_is_refused_by_name(built: Path) -> None:
    with pytest.raises(ingot.Error, match="built for aarch64, and this machine is x86_64"):
        ingot.load(built / "arm.ingot")
    with pytest.raises(ingot.Error, match="built for x86_64, and this machine is aarch64"):
        EmulatedProgram(built / "x86.ingot")
    assert "aarch64-baseline+dotprod" in run_ingot("inspect", built / "arm.ingot").stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--target=riscv64"], "use one of x86_64, aarch64"),
        (["--target=aarch64", "--cpu-variant=sve"], "`sve` is not a CPU variant"),
        (["--target=aarch64", "--fallback=libtorch"], "only for x86_64"),
    ],
)
def test_mistakes(tmp_path: Path, flags: list[str], words: str) -> None:
    done = run_ingot("build", *MODEL, *flags, "-o", tmp_path / "program.ingot")
    assert done.returncode == 1 and words in done.stderr
