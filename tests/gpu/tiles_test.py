"""The table of tiles: from a sweep's times, through the compiler, to the kernel that runs."""

import re

import pytest
import torch

import ingot
from tests.operators.agreement import assert_agree
from tests.operators.runners import capture_call

from . import cases
from .building import build, build_cases, flag_for_tiles, sources
from .folder import tiles


def tile_in(source):
    fields = "kRows", "kColumns", "kDepth", "kStages", "kBlocks"
    return " ".join(re.search(", ".join(rf"{name} = (\d+)" for name in fields), source).groups())


@pytest.mark.parametrize("title", [title for title in cases.SUITES if title.startswith("tiles")])
def test_every_tile_and_layout_agrees_with_eager(title, tmp_path):
    program = ingot.load(build_cases(title, cases.TILE_CASES, tmp_path), device="cuda")
    for name, case in cases.TILE_CASES.items():
        inputs = case.inputs({})
        assert_agree(getattr(program, name)(*inputs), getattr(cases.Layouts(), name), inputs)
    used = {tile_in(text) for kernel, text in sources(tmp_path).items() if "_matmul_" in kernel}
    assert len(used) == 2
    assert all(f" {tile.rsplit(' ', 2)[0]} " in cases.SUITES[title].tiles for tile in used)


def product_of(shapes):
    def multiply(*operands):
        return [a @ b for a, b in zip(operands[::2], operands[1::2], strict=True)]

    sides = [(s.dtype, side) for s in shapes for side in [(s.rows, s.depth), (s.depth, s.columns)]]
    return capture_call(multiply, *(torch.empty(side, dtype=cases.DTYPES[t]) for t, side in sides))


def test_the_compiler_takes_the_sweeps_winners_for_their_card_and_classes(tmp_path):
    shapes = [s for s in tiles.shapes(is_small=False) if s.dtype == "bf16"]
    fastest = {s.name: 2 if s.kind == "large" else 0 for s in shapes}
    # One disturbed run must not count.
    runs = {
        n: {name: [1, 1, 99] if n == best else [2, 2, 2] for name, best in fastest.items()}
        for n in tiles.ROUNDS
    }
    flag = flag_for_tiles(tiles.table_of_winners(runs, "sm_86"), tmp_path)
    build(product_of(shapes), tmp_path, flag, archs=["compute_86"])
    products = [(int(k.split("_")[0]), k, t) for k, t in sources(tmp_path).items() if "matmul" in k]
    for shape, (_, kernel, text) in zip(shapes, sorted(products), strict=True):
        assert f"_matmul_{shape.kind}_" in kernel, shape
        # This card has room for only two of the largest stages.
        wanted = tiles.CANDIDATES[shape.table_row][fastest[shape.name]]
        assert tile_in(text) == wanted.replace("128 256 64 4", "128 256 64 2")


def test_one_grid_serves_cards_whose_tiles_differ(tmp_path):
    a, b = torch.randn(40, 8), torch.randn(8, 70)
    flag = flag_for_tiles("sm_120 f32 tiny 64 64 32 2 1", tmp_path)
    path = build(capture_call(torch.mm, a, b), tmp_path, flag, archs=["compute_80", "compute_120"])
    assert_agree(ingot.load(path, device="cuda")(a, b), torch.mm, [a, b])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("any f32 tiny 48 48 64 2 1", "line `any f32 tiny 48 48 64 2 1` is not"),
        ("any half tiny 16 16 32 2 1", "too large, too oblong or too shallow"),
        ("h100 half tiny 64 64 64 2 1", "`h100` is not a CUDA architecture"),
    ],
)
def test_a_wrong_table_is_refused(table, message, tmp_path):
    captured = capture_call(torch.exp, torch.zeros(3))
    with pytest.raises(AssertionError, match=message):
        build(captured, tmp_path, flag_for_tiles(table, tmp_path))
