"""Finds the inner loops of Arm code, and asks llvm-mca how long they take."""

import json
import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

FEATURES = "--mattr=+dotprod,+i8mm,+bf16"
_MULTIPLY_ADD = re.compile(r"(fmla|smlal2?|sdot|smmla|bfmlal[bt])\sv")


def _llvm(tool: str, *arguments: str | Path, text: str = "") -> str:
    program = Path(os.environ["INGOT_QEMU_ENV"]).resolve().parent / f"bin/llvm-{tool}-22"
    command = [program, *arguments]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def cycles_of(instructions: list[str], cpu: str) -> float:
    """Of one iteration, in the steady state."""
    flags = ["-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=500", "--json"]
    report = json.loads(_llvm("mca", *flags, text="\n".join(["start:", *instructions, ""])))
    return float(report["CodeRegions"][0]["SummaryView"]["TotalCycles"]) / 500


@dataclass
class Loop:
    symbol: str
    instructions: list[str]

    @property
    def kernel(self) -> str:
        """A symbol reads "ingot.NUMBER.KERNEL.VARIANT"."""
        return self.symbol.split(".")[2]

    @property
    def multiply_adds(self) -> list[str]:
        return [line for line in self.instructions if _MULTIPLY_ADD.match(line)]

    @property
    def sums(self) -> int:
        """How many registers it adds to."""
        return len({line.split()[1] for line in self.multiply_adds})

    @property
    def spills(self) -> list[str]:
        """A tile's loop has no other reason to store, or to touch the stack."""
        return [line for line in self.instructions if re.search(r"^st|\[(sp|x29)\b", line)]

    def share_of_peak(self, cpu: str) -> float:
        """The peak is the rate of the same instruction alone, into 30 independent sums."""
        mnemonic, _, *operands = self.multiply_adds[0].split()
        sources = re.sub(r"v\d+", "v0", " ".join(operands))
        alone = [f"{mnemonic} v{sum}.4s, {sources}" for sum in range(2, 32)]
        least = cycles_of(alone, cpu) / len(alone) * len(self.multiply_adds)
        return least / cycles_of(self.instructions, cpu)


def loops_in(path: Path) -> list[Loop]:
    """The loops of an object file that multiply and add vectors, and hold no other branch."""
    listing = _llvm("objdump", "--disassemble", "--no-show-raw-insn", FEATURES, path)
    loops, symbol = [], ""
    straight: dict[int, str] = {}
    for line in listing.splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            symbol = label[1]
        elif found := re.match(r"\s*([0-9a-f]+):\s+(.*?)\s*(//.*)?$", line):
            branch = re.fullmatch(r"((?:b|b\.\w+|[ct]bn?z)\s.*?)0x([0-9a-f]+) <.*", found[2])
            if not branch:
                straight[int(found[1], 16)] = found[2]
                continue
            if (start := int(branch[2], 16)) in straight:
                body = [text for address, text in straight.items() if address >= start]
                loops.append(Loop(symbol, [*body, branch[1] + "start"]))
            straight = {}
    return [loop for loop in loops if loop.multiply_adds]


def disassemble(words: Iterable[int]) -> str:
    lines = [" ".join(f"{byte:#x}" for byte in word.to_bytes(4, "little")) for word in words]
    return _llvm("mc", "--disassemble", "--triple=aarch64", "--mattr=+all", text="\n".join(lines))
