"""A seeded slice of PyTorch's own samples. $INGOT_SEED chooses another; `:all_samples` runs all."""

import os
import random

import pytest
import torch

from .core_set import missing_operators
from .samples import dtypes_of, make_sample, operators, samples_of
from .sweep import Verdict, assert_draws_alike, mistakes_in, sweep

SEED = int(os.environ.get("INGOT_SEED", "0"))


def chosen(count, purpose):
    """One sample each, and the special values, of operators and types taken at random."""
    rng = random.Random(f"{purpose} {SEED}")
    for name in rng.sample([name for name in sorted(operators()) if dtypes_of(name)], count):
        yield from samples_of(name, rng.choice(dtypes_of(name)), most=1, seed=SEED)


def assert_none_wrong(outcomes, least_right):
    outcomes = list(outcomes)
    assert not (mistakes := mistakes_in(outcomes)), "\n".join(mistakes)
    assert sum(o.verdict is Verdict.RIGHT for o in outcomes) >= least_right * len(outcomes) > 0


def test_interpreted():
    assert_none_wrong(sweep(chosen(300, "interpreted"), compile=False), least_right=0.6)


def test_interpreted_with_a_dynamic_size():
    outcomes = sweep(chosen(100, "dynamic"), dynamic=True, compile=False)
    assert_none_wrong(outcomes, least_right=0.5)


def test_compiled():
    assert_none_wrong(sweep(chosen(40, "compiled")), least_right=0.5)


def test_the_whole_core_set_is_native():
    assert missing_operators() == []


@pytest.mark.parametrize("dtype", [torch.int64, torch.int8, torch.float32])
def test_division_in_all_four_sign_pairs(dtype):
    def divide(a, b):
        quotients = [torch.div(a, b, rounding_mode=mode) for mode in ("floor", "trunc")]
        return *quotients, a // b, torch.remainder(a, b), torch.fmod(a, b), a // -2, a % -2

    a, b = torch.tensor([[7], [-7], [6], [-6]], dtype=dtype), torch.tensor([2, -2], dtype=dtype)
    assert_none_wrong(sweep([make_sample("div", "signs", divide, ((a, b), {}))]), least_right=1)


@pytest.mark.parametrize(
    ("ours", "eager"),
    [
        (lambda: torch.rand(50, 40) * 0.99, lambda: torch.rand(50, 40)),
        (lambda: torch.rand(40).expand(50, 40), lambda: torch.rand(50, 40)),
        (lambda: torch.randn(50, 40) * 1.1, lambda: torch.randn(50, 40)),
        (lambda: torch.randint(200, [200]), lambda: torch.randperm(200)),
        (lambda: torch.rand(1).long() + torch.arange(200), lambda: torch.randperm(200)),
    ],
)
def test_another_distribution_is_wrong(ours, eager):
    sample = make_sample("random", "random", eager, ((), {}))
    with pytest.raises(AssertionError, match="distributions are"):
        assert_draws_alike(sample, lambda entry, inputs: [ours()], "")
