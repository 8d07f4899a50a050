"""Buffers that a model writes, against eager PyTorch."""

import subprocess

import pytest
import torch
from torch.testing import assert_close

import ingot
from examples.decoder import decoder


def test_entries_share_one_buffer(stateful, eager_stateful):
    for entry in ["add", "store", "add", "add", "store", "store", "add"]:
        x = torch.randn(4)
        assert_close(getattr(stateful, entry)(x), getattr(eager_stateful, entry)(x))
        assert_close(stateful.total.clone(), eager_stateful.total)


def test_two_caches_written_at_given_places(stateful, eager_stateful):
    for count in [3, 1, 8, 2] * 3:
        arguments = torch.randperm(8)[:count], *torch.randn(2, 1, 2, count, 3)
        assert_close(stateful.remember(*arguments), eager_stateful.remember(*arguments))


def test_a_returned_buffer_is_a_copy(stateful, eager_stateful):
    x = torch.ones(4)
    stateful.add(x).fill_(100)
    assert_close(stateful.add(x), eager_stateful.total + 2)


def test_instances_start_from_the_registered_values_and_can_be_reset(stateful, eager_stateful):
    x, first = torch.ones(4), eager_stateful.total
    stateful.add(x)
    assert_close(stateful.new_instance().add(x), first + 1)
    assert_close(stateful.add(x), first + 2)
    stateful.reset_state()
    assert_close(stateful.add(x), first + 1)


def test_python_can_write_the_state(stateful):
    x = torch.ones(4)
    stateful.total.zero_()
    assert_close(stateful.add(x), x)
    stateful.total = 5 * x
    assert_close(stateful.add(x), 6 * x)
    with pytest.raises(ingot.Error, match=r"'total' is f32\[5\], but the model needs f32\[4\]"):
        stateful.total = torch.ones(5)


def test_a_failed_call_leaves_the_state_as_it_was(stateful, eager_stateful):
    with pytest.raises(ingot.GuardError):
        stateful.add(torch.ones(5))
    with pytest.raises(ingot.CheckError):
        stateful.add_row(torch.tensor([18]))
    with pytest.raises(ingot.CheckError):
        stateful.remember(torch.tensor([0, 8]), *torch.ones(2, 1, 2, 2, 3))
    assert_close(dict(stateful.named_buffers()), dict(eager_stateful.named_buffers()))


def test_the_decoder_example_follows_eager_until_its_cache_is_full():
    program, eager = ingot.load("examples/decoder/decoder.ingot"), decoder.build()
    for length in (1, 60, 17):
        prompt = torch.randint(50, [length])
        assert_close(program.prefill(prompt), eager.prefill(prompt))
        for token in torch.randint(50, [decoder.CONTEXT - length, 1]):
            assert_close(program.decode(token), eager.decode(token))
    with pytest.raises(ingot.CheckError):
        program.decode(token)


def test_the_decoder_example_prints_eagers_tokens():
    eager, tokens = decoder.build(), []
    scores = eager.prefill(torch.tensor([3, 1, 4, 1, 5]))
    for _ in range(10):
        tokens.append(str(scores.argmax().item()))
        scores = eager.decode(scores.argmax()[None])
    assert subprocess.check_output("examples/decoder/decode", text=True).split() == tokens
