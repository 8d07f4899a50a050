"""Random programs against eager. $INGOT_SEEDS, as in "1000..1999", chooses other programs."""

import os

import pytest
import torch

from compiler.capture.base.errors import Refusal
from tests.operators.runners import capture, capture_call

from . import runners
from .agreement import assert_agree
from .random_programs import DIMS, SIZES, generate
from .sanitizer import sanitized

FIRST, LAST = map(int, os.environ.get("INGOT_SEEDS", "0..5").split(".."))
SEEDS = range(FIRST, LAST + 1)


def check(program, make_runner):
    """`make_runner(captured)` gives `run(entry, inputs)`, as those of runners.py do."""
    function = program.function()
    try:
        captured = capture(function, [program.entry()], DIMS)
    except Refusal as refusal:
        # The generator tried a few sizes. At others, eager may fail too.
        assert program.fails_somewhere(), f"seed {program.seed}\n{program.source}\n{refusal}"
        pytest.skip("eager fails at some sizes in the range")
    try:
        run = make_runner(captured)
        for sizes in SIZES:
            assert_agree(run("forward", program.inputs(sizes)), function, program.inputs(sizes))
    except Exception as error:
        error.add_note(f"seed {program.seed}\n{program.source}\n{captured.graph['ir']}")
        raise


def cpu_for(seed):
    cpu = runners.CPU_VARIANTS[seed // 2 % len(runners.CPU_VARIANTS)]
    if runners.CPU_VARIANTS.index(cpu) < runners.CPU_VARIANTS.index(runners.best_cpu()):
        pytest.skip(f"this CPU lacks {cpu}")
    return cpu


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled(seed, tmp_path):
    check(generate(seed), lambda captured: runners.compiled(captured, tmp_path, cpu_for(seed)))


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_under_address_sanitizer(seed, tmp_path):
    # The sanitizer sees no borders inside the arena, so each value is made a result of its own.
    program = generate(seed, keep_all=True)
    check(program, lambda captured: sanitized(captured, tmp_path, cpu_for(seed)))


def test_the_sanitizer_sees_a_kernel_overrun(tmp_path):
    def one_more(source):
        assert "body(args, context, begin, end)" in source
        return source.replace(
            "body(args, context, begin, end)", "body(args, context, begin, end + 1)"
        )

    x = torch.ones(64)
    run = sanitized(capture_call(lambda x: x + 1, x), tmp_path, "baseline", one_more)
    with pytest.raises(AssertionError, match="heap-buffer-overflow"):
        run("forward", [x])
