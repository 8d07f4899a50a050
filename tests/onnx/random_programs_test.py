"""Random programs, exported. $INGOT_SEEDS, as in "1000..1999", chooses other programs."""

import os

import pytest

from tests.operators.random_programs import generate
from tests.operators.random_programs_test import check

from .harness import export, pack

FIRST, LAST = map(int, os.environ.get("INGOT_SEEDS", "0..7").split(".."))


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_exported(seed, tmp_path):
    def under_onnx_runtime(captured):
        exported = export(pack(captured, tmp_path))
        return lambda _entry, inputs: exported(*inputs)

    check(generate(seed), under_onnx_runtime)
