"""The inner loops of Arm's kernels, in llvm-mca's models of two Neoverse cores."""

from pathlib import Path
from typing import Any

import pytest

from tests.operators import runners

from . import models
from .loops import Loop, loops_in

N1, V2 = "neoverse-n1", "neoverse-v2"
FUNCTIONS = ["exp", "expm1", "log", "log1p", "tanh", "erf", "sigmoid"]


def compiled_loops(captured: Any, folder: Path, *flags: str) -> list[Loop]:
    runners.build(captured, folder, flags=flags)
    inputs = ["--code", folder / "code", "--captured-weights", folder / "weights"]
    runners.run_tool("INGOT", "pack", *inputs, "--out-object", folder / "o", "--symbol=program")
    return loops_in(folder / "o")


@pytest.fixture(scope="module")
def tiles(tmp_path_factory: pytest.TempPathFactory) -> list[Loop]:
    captured = runners.capture(models.products(), [models.ENTRY], {"T": (1, 64)})
    return [
        loop
        for form in ("int8", "int4", "int8-dynamic")
        for loop in compiled_loops(captured, tmp_path_factory.mktemp(form), *models.flags(form))
        if loop.kernel.startswith("multiply")
    ]


# A whole tile has 24 sums. In f32, its loop takes four steps along rows of the left operand, or one
# step down its columns, as attention's second product needs.
@pytest.mark.parametrize(
    ("kernel", "instruction", "count", "cpu"),
    [
        *(("multiply", "fmla", count, cpu) for count in (96, 24) for cpu in (N1, V2)),
        *(("multiply_bytes", name, 24, cpu) for name in ("smlal", "sdot") for cpu in (N1, V2)),
        ("multiply_bytes", "smmla", 24, V2),
    ],
)
def test_a_whole_tile_is_near_the_peak(
    tiles: list[Loop], kernel: str, instruction: str, count: int, cpu: str
) -> None:
    loop = next(
        loop
        for loop in tiles
        if (loop.kernel, loop.sums, len(loop.multiply_adds)) == (kernel, 24, count)
        and loop.multiply_adds[0].startswith(instruction)
        # That is the loop for the last three steps at most.
        and not any(line.startswith("ldr\ts") for line in loop.instructions if kernel == "multiply")
    )
    share = loop.share_of_peak(cpu)
    print(f"{kernel}, {count} {instruction}, {cpu}: {share:.0%} of the peak")
    assert share >= 0.85


@pytest.mark.parametrize("ending", ["", "_bytes", "_bf16", "_f16", "_int8", "_int4"])
def test_no_tile_spills(tiles: list[Loop], ending: str) -> None:
    loops = [loop for loop in tiles if loop.kernel == "multiply" + ending]
    assert loops and [loop.spills for loop in loops] == [[]] * len(loops)


def test_mathematics_is_vectorised(tmp_path: Path) -> None:
    functions = {name: lambda x, name=name: getattr(x, name)() for name in FUNCTIONS}
    entries = [f"{name}(x: f32[N])" for name in FUNCTIONS]
    loops = compiled_loops(runners.capture(functions, entries, {"N": (1, 4096)}), tmp_path)
    assert {loop.kernel for loop in loops} == set(FUNCTIONS)
