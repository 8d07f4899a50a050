"""The weights and the state of a program that is no torch.nn.Module, against eager PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.testing import assert_close

import ingot
from tests.runtime import models

IDS = np.arange(18)


@pytest.fixture
def program():
    return ingot.load("tests/runtime/stateful.ingot", framework="numpy")


def assert_is_like(program, eager):
    assert_close(torch.from_numpy(program(IDS)), eager(torch.from_numpy(IDS)))
    ours = {name: torch.tensor(array) for name, array in program.state_dict().items()}
    assert_close(ours, dict(eager.state_dict()))


def test_tensors_have_eagers_names_and_are_read_only_copies(program, eager_stateful):
    assert_is_like(program, eager_stateful)
    assert program.mix.bias.tolist() == eager_stateful.mix.bias.tolist()
    with pytest.raises(ValueError, match="read-only"):
        program.mix.bias[0] = 1
    with pytest.raises(AttributeError, match="no entry, weight or buffer named parameters"):
        program.parameters()


def test_an_assignment_copies_and_reaches_every_instance(program, eager_stateful):
    other, weight = program.new_instance(), np.linspace(-1, 1, 400).reshape(20, 20)
    program.mix.weight = weight.T[::-1]
    eager_stateful.mix.weight.copy_(torch.from_numpy(weight.T[::-1].copy()))
    weight.fill(0)
    assert_is_like(other, eager_stateful)


def test_what_would_have_no_effect_or_a_wrong_one_raises(program, eager_stateful):
    for module, name, value, message in [
        (program.mix, "bias", np.ones(3), "but the model needs"),
        (program.mix, "bias", np.ones(20, int), "convert it to that type"),
        (program.mix, "bias", np.ones(20, ">f4"), "is byte-swapped"),
        (program.mix, "bias", [1.0] * 20, "is a list, not an array"),
        (program.head, "weight", np.ones((18, 20)), "are tied"),
        (program.norm, "eps", 1.0, "would not change a compiled program"),
        (program, "mix", None, "would not change a compiled program"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            setattr(module, name, value)
    program._mine = 1
    assert program._mine == 1
    assert_is_like(program, eager_stateful)


def test_a_state_dict_loads_whole_or_not_at_all(program, eager_stateful):
    new = models.stateful(seed=1)
    arrays = {name: tensor.numpy() for name, tensor in new.state_dict().items()}
    for bad in ({"total": np.ones(5)}, {"mix.bias": None}, {"extra": np.ones(1)}):
        with pytest.raises(ingot.Error, match=next(iter(bad))):
            program.load_state_dict(arrays | bad)
        assert_is_like(program, eager_stateful)
    assert program.load_state_dict(arrays) == ([], [])
    assert_is_like(program, new)
    program.load_state_dict(eager_stateful.state_dict())
    assert_is_like(program, eager_stateful)
    assert "mix.bias" in program.load_state_dict({}, strict=False).missing_keys


def test_weights_load_from_a_file(program, tmp_path):
    new = models.stateful(seed=1)
    save_file({name: x.clone() for name, x in new.state_dict().items()}, tmp_path / "weights")
    program.add(np.ones(4, "f4"))
    program.load_weights(tmp_path / "weights")
    assert_is_like(program, new)


def test_state_is_each_instances_own(program, eager_stateful):
    x, first = np.arange(4, dtype="f4"), program.total
    for _ in range(2):
        assert program.add(x).tolist() == eager_stateful.add(torch.from_numpy(x)).tolist()
    assert_is_like(program, eager_stateful)
    assert program.new_instance().total.tolist() == first.tolist()
    program.total = x[::-1]
    assert program.add(x).tolist() == [3] * 4
    program.reset_state()
    assert program.total.tolist() == first.tolist()


def test_a_deadline_leaves_the_state_as_it_was():
    program = ingot.load("tests/runtime/recurrent.ingot", framework="numpy")
    before = program.h
    with program.deadline(0.05), pytest.raises(ingot.Cancelled):
        program.settles(np.full(4, np.nan, "f4"))
    assert program.h.tolist() == before.tolist()


def run(script):
    command = [sys.executable, "-c", f"import sys, ingot, numpy\n{script}"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_pytorch_is_not_imported_even_where_it_is_installed():
    done = run(
        "program = ingot.load('tests/runtime/stateful.ingot', framework='numpy')\n"
        "program.load_state_dict(program.state_dict())\n"
        "print(program(numpy.arange(3)).shape, 'torch' in sys.modules)"
    )
    assert done.stdout == "(3, 18) False\n", done.stderr


def test_a_python_that_says_that_it_is_free_threaded_is_refused():
    done = run("sys.abiflags = 't'; ingot.load('tests/runtime/calls.ingot', framework='numpy')")
    assert "ingot.Error: programs do not run in a free-threaded Python" in done.stderr


def test_an_unknown_framework():
    with pytest.raises(ingot.Error, match="unknown framework 'jax'"):
        ingot.load("tests/runtime/calls.ingot", framework="jax")
