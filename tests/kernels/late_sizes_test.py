"""Sizes that extents, branches and loops take from tensor values, from the IR's text."""

import pytest
import torch

from tests.operators import runners

from . import late_sizes


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return runners.load(late_sizes.captured(), tmp_path_factory.mktemp("late"))


@pytest.mark.parametrize("name", late_sizes.CASES)
def test_the_interpreter_agrees_with_pytorch(name):
    late_sizes.assert_agrees(name, runners.interpreted(late_sizes.captured()))


@pytest.mark.parametrize("name", late_sizes.CASES)
def test_the_program_agrees_with_pytorch(name, program):
    late_sizes.assert_agrees(name, lambda entry, inputs: getattr(program, entry)(*inputs))


def test_a_bad_size_or_a_cancellation_leaves_the_state_as_it_was(program):
    late_sizes.assert_failed_calls_leave_the_state(program)


@pytest.mark.skipif(runners.DEVICE != "cpu", reason="the emulator is too slow")
def test_a_million_appends_do_not_each_copy_the_list(program):
    # Copies would move 8 TB, so the call would be out of time.
    counts = torch.full((1000,), 1000)
    with program.deadline(60):
        (rows,) = program.repeat(counts)
    assert torch.equal(rows[:, 1], torch.arange(10**6) * 1000 + torch.arange(1000).repeat(1000))


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("  return(%4)\n", "  %14 = iota() : i64[s3]\n  return(%4)\n", "out of scope"),
        ("%10 = extent(%9) : bool[s3, 0]", "%10 = iota() : i64[s3]", "out of scope"),
    ],
)
def test_a_symbol_is_used_only_in_its_scope(right, wrong, words, tmp_path):
    captured = late_sizes.graph_of({"halve": late_sizes.HALVE.replace(right, wrong)})
    for runner in (runners.interpreted, lambda each: runners.build(each, tmp_path)):
        with pytest.raises(AssertionError, match=words):
            runner(captured)
