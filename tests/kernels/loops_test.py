"""Loops that become one kernel, and the near misses that must not."""

from pathlib import Path

import pytest
import torch

from tests.capture import harness
from tests.operators import runners
from tests.operators.agreement import assert_agree

SOURCE = Path(__file__).with_name("loop_models.py")
# Each entry, with the count of fused loops that it should have.
ENTRIES = {
    "narrow_gates": 1,
    "projected": 1,
    "projected_backwards": 1,
    "projection_kept": 1,
    "rereads_its_output": 1,
    "swaps": 1,
    "branches": 1,
    "wide": 1,
    "mixes_rows": 0,
    "may_not_run": 0,
    "growing_window": 0,
}


def model(rewritten):
    module = harness.load(SOURCE, rewritten)
    torch.manual_seed(0)
    return module.Loops()


def captured(entries=ENTRIES):
    signatures = [f"{name}(x: f32[T, B, 5])" for name in entries]
    return runners.capture(model(rewritten=True), signatures, {"T": (1, 4096), "B": (0, 512)})


@pytest.mark.parametrize("entry", ENTRIES)
def test_matches_eager(load, entry):
    eager = getattr(model(rewritten=False), entry)
    programs = [load(threads) for threads in (1, 3)]
    # 1024 rows make a chunk of a projection, and 132 a block of a product.
    for steps, batch in [(1, 1), (2, 0), (9, 2), (8, 13), (7, 300), (33, 64)]:
        x = torch.randn(steps, batch, 5, generator=torch.Generator().manual_seed(steps))
        first, second = (getattr(program, entry)(x) for program in programs)
        assert_agree(first, eager, [x])
        torch.testing.assert_close(second, first, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("entry", ENTRIES)
def test_is_fused_only_where_rows_are_independent(entry, tmp_path):
    runners.build(captured([entry]), tmp_path, "baseline", ["--dump", tmp_path / "dump"])
    assert len(list(tmp_path.glob("dump/*_loop.cc"))) == ENTRIES[entry]
    text = (tmp_path / "dump/optimized.ir").read_text()
    assert text.count(" loop<") == (2 if entry.startswith("projected") else 1)
    if entry == "narrow_gates":
        assert text.count("matmul_panels") == 1
