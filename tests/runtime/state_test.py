"""Buffers that a model writes, against eager PyTorch."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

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


def test_a_loaded_state_dict_is_one_instances_alone(recurrent, eager_recurrent):
    x, bob = torch.randn(2, 4), recurrent.new_instance()
    first = eager_recurrent.rebinds(x)
    recurrent.load_state_dict(eager_recurrent.state_dict())
    assert_close(recurrent.rebinds(x), eager_recurrent.rebinds(x))
    assert_close(bob.rebinds(x), first)
    assert_close(recurrent.new_instance().rebinds(x), first)
    recurrent.reset_state()
    assert_close(recurrent.rebinds(x), first)


SCRIPTS = {
    "roll back": "kept = p.h; run(); p.h = kept; run()",
    "roll back a state dict": "kept = p.state_dict(); run(); p.load_state_dict(kept); run()",
    "hold": "kept = p.h, p.c; run(); run()",
    "hold a view": "kept = p.h[1:]; run(); kept.zero_(); run()",
    "write later": "kept = p.h; run(); kept.zero_(); run()",
    "write through NumPy": "kept = p.h.numpy(); kept[0] = 3; run(); kept[1] = 4; run()",
    "write and let go": "p.h[0].data.zero_(); run(); kept = p.h.clone(); run(); p.h.add_(1); run()",
    "take turns": "kept = torch.ones(2, 4).unbind()\nfor p.h in kept * 2: run()",
    "put aside": "kept = p.h; p.h = torch.zeros(4); run(); p.h = kept; run()",
    "swap the data": "kept = p.h.data; p.h.data = torch.zeros(4); run(); p.h.data = kept; run()",
}


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("entry", ["rebinds", "in_place", "sets_data"])
def test_a_held_buffer_behaves_as_eagers(recurrent, eager_recurrent, entry, script):
    x = torch.randn(2, 4)

    def outcome(model):
        results = []
        scope = {"p": model, "torch": torch}
        exec(
            SCRIPTS[script],
            scope | {"run": lambda: results.append(getattr(model, entry)(x))},
            scope,
        )
        return results, scope["kept"], model.state_dict()

    assert_close(outcome(recurrent), outcome(eager_recurrent))


def test_what_a_held_buffer_cannot_show_is_refused(recurrent, eager_recurrent):
    x, kept = torch.randn(2, 4), recurrent.h
    with pytest.raises(ingot.Error, match="writes h in place and then replaces it"):
        recurrent.mixed(x)
    with pytest.raises(ingot.Error, match="an input is a view of the program's state h"):
        recurrent.in_place(kept.expand(2, 4))
    other, recurrent.c = recurrent.c, kept
    with pytest.raises(ingot.Error, match="h is a view of the program's state c|c is a view of"):
        recurrent.in_place(x)
    recurrent.c = other
    del kept
    assert_close(recurrent.mixed(x), eager_recurrent.mixed(x))


def test_reading_the_state_from_another_thread_changes_nothing(recurrent, eager_recurrent):
    rows = torch.randn(200, 2, 4) / 8
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lambda: [recurrent.in_place(x) for x in rows])
        while not running.done():
            recurrent.state_dict()
    assert_close(running.result(), [eager_recurrent.in_place(x) for x in rows])
    assert_close(recurrent.state_dict(), eager_recurrent.state_dict())


def test_a_call_that_ends_while_the_state_is_being_lent_shows_in_it(
    recurrent, eager_recurrent, monkeypatch
):
    x, clone = torch.ones(2, 4), torch.Tensor.clone

    def clone_then_call(tensor):
        """As another thread's call might, just after the state was copied."""
        monkeypatch.undo()
        copy = clone(tensor)
        recurrent.in_place(x)
        return copy

    monkeypatch.setattr(torch.Tensor, "clone", clone_then_call)
    held = recurrent.h
    eager_recurrent.in_place(x)
    assert_close(held, eager_recurrent.h)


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
