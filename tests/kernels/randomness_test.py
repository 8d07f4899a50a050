"""Compiled random operators: their distributions against eager's, and their seeds."""

import math

import pytest
import torch
import torch.nn.functional as F

import ingot
from tests.operators import runners
from tests.operators.draws import assert_same_distribution

COUNT = 4000
WEIGHTS = [0, 1, 4, 0, 2, 3.0]


def rows(x, values):
    return torch.tensor(values).expand(x.shape[0], -1)


def pairs(x):
    """One number for each ordered pair, so that the test sees their joint distribution."""
    return x[:, 0] * 10 + x[:, 1]


DRAWS = {
    "rand": lambda x: torch.rand(x.shape),
    "rand in bf16": lambda x: torch.rand_like(x, dtype=torch.bfloat16),
    "neighbours": lambda x: torch.rand(x.shape[0], 2).diff(),
    "two draws": lambda x: torch.rand_like(x) - torch.rand_like(x),
    "randn": torch.randn_like,
    "normal in f64": lambda x: x.double().normal_(2, 3),
    "uniform": lambda x: x.clone().uniform_(-2, 5),
    "randint": lambda x: torch.randint(-3, 4, x.shape),
    "wide randint": lambda x: torch.randint(3 * 2**60, x.shape),
    "bernoulli": lambda x: torch.bernoulli(rows(x, [0, 0.3, 1])),
    "dropout": lambda x: F.dropout(x, 0.25),
    "channel dropout": lambda x: F.dropout1d(x[:, None].expand(-1, 2), 0.5).diff(),
    "exponential": lambda x: x.clone().exponential_(3),
    "geometric": lambda x: x.clone().geometric_(0.3),
    "cauchy": lambda x: x.clone().cauchy_(1, 2),
    "one sample": lambda x: torch.multinomial(rows(x, WEIGHTS), 1),
    "replaced": lambda x: pairs(torch.multinomial(rows(x, WEIGHTS), 2, replacement=True)),
    "not replaced": lambda x: pairs(torch.multinomial(rows(x, WEIGHTS), 2)),
    "gamma": lambda x: torch._standard_gamma(rows(x, [0.2, 1, 30])),
    "dirichlet": lambda x: torch._sample_dirichlet(rows(x, [0.5, 1, 3])),
    "poisson": lambda x: torch.poisson(rows(x, [0, 2.5, 12, 1e6])),
    "binomial": lambda x: torch.binomial(rows(x, [5, 9, 50, 1e5]), rows(x, [1, 0.3, 0.7, 0.1])),
}


def distributions(x):
    return [draw(x) for draw in DRAWS.values()]


def exact(x):
    return torch.rand(4), torch.randint(1000, (4,)), torch.randperm(5), torch.multinomial(x, 2)


@pytest.fixture(scope="module")
def captured():
    entries = [f"distributions(x: f32[{COUNT}])", "exact(x: f32[6])"]
    return runners.capture({"distributions": distributions, "exact": exact}, entries)


@pytest.fixture(scope="module")
def path(captured, tmp_path_factory):
    return runners.build(captured, tmp_path_factory.mktemp("program"), runners.best_cpu())


@pytest.fixture
def program(path):
    return ingot.load(path, runners.DEVICE)


def drawn(program):
    return [x.tolist() for x in program.exact(torch.tensor(WEIGHTS))]


def test_distributions_are_eagers(program):
    program.manual_seed(1)
    x = torch.ones(COUNT)
    for name, ours, eager in zip(DRAWS, program.distributions(x), distributions(x), strict=True):
        assert_same_distribution(ours.cpu(), eager, name)


def test_every_permutation_is_as_likely(program):
    program.manual_seed(2)
    ours = torch.tensor([drawn(program)[2] for _ in range(1000)])
    eager = torch.stack([torch.randperm(5) for _ in range(1000)])
    assert ours.sort().values.eq(torch.arange(5)).all()
    assert_same_distribution(pairs(ours), pairs(eager))


def test_a_seed_gives_the_interpreters_numbers_on_every_device(program, captured):
    program.manual_seed(0)
    run = runners.interpreted(captured)
    for name, x in (("exact", torch.tensor(WEIGHTS)), ("distributions", torch.ones(COUNT))):
        torch.testing.assert_close(getattr(program, name)(x), run(name, [x]))


def test_each_seeded_instance_has_its_own_stream(program):
    other = program.new_instance()
    program.manual_seed(1)
    first, second = drawn(program), drawn(program)
    assert first != second
    program.manual_seed(1)
    other.manual_seed(1)
    assert drawn(program) == first
    torch.manual_seed(5)
    assert drawn(other) == first
    program.reset_state()
    assert drawn(program) == second
    other.manual_seed(2)
    assert drawn(other) not in (first, second)
    assert not program.state_dict()


def test_an_unseeded_instance_follows_pytorch(program):
    torch.manual_seed(1)
    first, second = drawn(program), drawn(program.new_instance())
    assert first != second
    torch.manual_seed(1)
    assert drawn(program) == first


@pytest.mark.parametrize("bad", [-1, math.nan, math.inf, 0])
def test_bad_probabilities_fail_the_call_as_in_eager(program, bad):
    weights = torch.tensor([bad, 0, 0, 0, 0, 2.0 * (bad != 0)])
    with pytest.raises(RuntimeError):
        exact(weights)
    with pytest.raises(ingot.CheckError, match="multinomial needs finite probabilities"):
        program.exact(weights)


class LayerDrop(torch.nn.Module):
    def forward(self, x):
        is_dropped = torch.rand([]) < 0.5
        return x if self.training and is_dropped else x + 1


def test_a_draw_that_nothing_uses_needs_no_seed(tmp_path):
    captured = runners.capture(LayerDrop().eval(), ["forward(x: f32[B])"], {"B": (1, 4)})
    program = ingot.load(runners.build(captured, tmp_path, runners.best_cpu()), runners.DEVICE)
    assert program(torch.zeros(2)).tolist() == [1, 1]
