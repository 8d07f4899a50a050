"""Random programs, exported. $INGOT_SEEDS, as in "1000..1999", chooses other programs."""

import os

import pytest

from compiler.capture.capture import capture
from compiler.capture.errors import Refusal
from tests.operators.agreement import assert_agree
from tests.operators.random_programs import DIMS, SIZES, generate

from .harness import export, pack

FIRST, LAST = map(int, os.environ.get("INGOT_SEEDS", "0..7").split(".."))


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_exported(seed, tmp_path):
    program = generate(seed)
    function = program.function()
    try:
        captured = capture(function, [program.entry()], DIMS)
    except Refusal:
        assert program.fails_somewhere()
        pytest.skip("eager fails at some sizes in the range")
    exported = export(pack(captured, tmp_path))
    for sizes in SIZES:
        assert_agree(exported(*program.inputs(sizes)), function, program.inputs(sizes))
