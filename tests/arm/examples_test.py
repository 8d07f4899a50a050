"""The examples' binaries for Arm print what those for x86 do."""

import subprocess

import pytest
import torch

from . import qemu

CPUS = [qemu.PLAIN, qemu.WITH_EVERYTHING]


def on_both(example: str, cpu: str, *arguments: str) -> tuple[str, str]:
    x86 = subprocess.check_output([f"examples/{example}/{example}", *arguments], text=True)
    return qemu.run(cpu, qemu.BINARIES / example, *arguments), x86


@pytest.mark.parametrize("cpu", CPUS)
def test_embed(cpu: str) -> None:
    sentences = ["A cat sat on the mat.", "Naïve cafés in 東京 open at 7 o'clock 🙂"]
    arm, x86 = (
        torch.tensor([[float(word) for word in line.split()] for line in printed.splitlines()])
        for printed in on_both("embed", cpu, "--vectors", *sentences)
    )
    print(f"the largest difference is {(arm - x86).abs().max():.1e}")
    assert x86.shape == (2, 384)
    torch.testing.assert_close(arm, x86)


@pytest.mark.parametrize("cpu", CPUS)
def test_chat(cpu: str) -> None:
    arm, x86 = on_both("chat", cpu, "What is the capital of France?")
    print(arm)
    assert "Paris" in x86 and arm == x86
