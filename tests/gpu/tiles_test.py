"""The table of tiles: from a sweep's times, through the compiler, to the kernel that runs."""

import pytest
import torch

from tests.operators.runners import capture_call

from . import cases
from .building import build, sources
from .folder import tiles
from .kernels_test import check


def flag_for(table, folder):
    (folder / "tiles").write_text(table)
    return f"--cuda-tiles={folder / 'tiles'}"


@pytest.mark.parametrize("name", ["epilogue", "bfloat_product", "convolution"])
def test_the_tile_that_no_default_reaches_agrees_with_eager(name, tmp_path):
    kernels = check(cases.CASES[name], tmp_path, flag_for(tiles.table_of_one("64x64_2"), tmp_path))
    products = [text for kernel, text in kernels.items() if "_matmul_" in kernel]
    assert products
    for text in products:
        assert "multiply_tiles<64," in text
        assert "__launch_bounds__(256, 2)" in text


def fastest(shape):
    """Of an imagined GPU."""
    if shape.rows <= 16:
        return "16x16_1"
    if shape.dtype == "bf16":
        return "128x128_2" if shape.rows * shape.width >= 2**22 else "64x64_2"
    return "32x32_1" if shape.rows < 64 else "64x64_1"


def swept_table():
    runs = {
        tile: {
            # One disturbed run must not count.
            shape.name: [1, 1, 99] if tile == fastest(shape) else [2, 2, 2]
            for shape in tiles.shapes(is_small=False)
        }
        for tile in tiles.TILES
    }
    return tiles.table_of_winners(runs, "an imagined GPU")


def test_the_table_has_no_needless_rule():
    assert [" ".join(line.split()) for line in swept_table().splitlines()[2:]] == [
        "f32 - 16 - 16 1",
        "f32 64 - - 64 1",
        "f32 - - - 32 1",
        "half - 16 - 16 1",
        "half 64 - 256 128 2",
        "half - - - 64 2",
    ]


@pytest.mark.parametrize(
    "name", ["f32 16 384", "f32 48 384", "f32 64 384", "bf16 512 4096", "bf16 4096 1024"]
)
def test_the_compiler_takes_the_sweeps_winner(name, tmp_path):
    shape = tiles.Shape.parse(name)
    x = torch.empty(shape.rows, 8, dtype=cases.DTYPES[shape.dtype])
    captured = capture_call(lambda a, b: a @ b, x, x.new_empty(8, shape.width))
    build(captured, tmp_path, flag_for(swept_table(), tmp_path))
    (text,) = sources(tmp_path).values()
    side, blocks = tiles.TILES[fastest(shape)]
    assert f"multiply_tiles<{side}," in text
    assert f"__launch_bounds__(256, {blocks})" in text


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("f32 - - - 48 1\nhalf - - - 32 1", "line `f32 - - - 48 1` is not"),
        ("f32 - - - 32 1\nhalf 64 - - 32 1", "needs a line for half with no bounds"),
    ],
)
def test_a_wrong_table_is_refused(table, message, tmp_path):
    captured = capture_call(torch.exp, torch.zeros(3))
    with pytest.raises(AssertionError, match=message):
        build(captured, tmp_path, flag_for(table, tmp_path))
