"""OpInfo's samples and random programs on CUDA.

$INGOT_OPERATORS, as in "3/10", chooses every tenth operator from the third, and $INGOT_SEEDS the
programs.
"""

import os

import pytest
import torch

from tests.operators import random_programs_test, runners
from tests.operators.random_programs import generate
from tests.operators.samples import dtypes_of, operators, samples_of
from tests.operators.sweep import Verdict, mistakes_in, sweep

START, STEP = map(int, os.environ.get("INGOT_OPERATORS", "0/30").split("/"))
FIRST, LAST = map(int, os.environ.get("INGOT_SEEDS", "0..1").split(".."))


def test_samples():
    """One sample of each chosen operator in f32, and one in another of its types."""
    samples = []
    for number, name in enumerate(sorted(operators())[START::STEP]):
        dtypes = dtypes_of(name)
        for dtype in dict.fromkeys([torch.float32, *dtypes[number % max(len(dtypes), 1) :][:1]]):
            samples += samples_of(name, dtype, most=1) if dtype in dtypes else []
    outcomes = list(sweep(samples, device="cuda", cpu="baseline"))
    wrong = mistakes_in(outcomes)
    assert not wrong, "\n".join(wrong)
    right = sum(outcome.verdict is Verdict.RIGHT for outcome in outcomes)
    print(f"{right} of {len(outcomes)} samples are right, and the rest are refused")
    assert right > len(outcomes) / 2


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_random_program(seed, tmp_path):
    def on_gpu(captured):
        return runners.compiled(captured, tmp_path, "baseline", device="cuda")

    random_programs_test.check(generate(seed), on_gpu)
