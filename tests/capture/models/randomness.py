"""Random numbers. Each result is one that every right generator gives, all but surely."""

import torch
import torch.nn.functional as F
from torch import distributions, nn

from tests.capture.expected import expect

DRAWS = "it draws random numbers"
SEEDS = "sets PyTorch's generator.*seed the program's instance"


def _fine(*shape):
    return torch.rand(*shape, dtype=torch.float64)


def _all_differ(x):
    return (x[:, None] == x).sum() == x.shape[0]


@expect(skipped=DRAWS, dims={"T": (1, 64)}, at=(1, 5), loops=1)
def each_iteration_draws_anew(x):
    draws = [_fine(())]
    for _ in range(x.shape[0]):
        draws.append(_fine(()))
    return _all_differ(torch.stack([*draws, _fine(())]))


@expect(skipped=DRAWS, at=(1, 2))
class EachCallDrawsAnew(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = torch.zeros(3, dtype=torch.float64)

    def forward(self, x):
        earlier, self.last = self.last, _fine(3)
        return earlier != self.last


@expect(skipped=DRAWS, at=(1, 5))
def sampling(x):
    hard, chances = F.gumbel_softmax(x, hard=True), x.softmax(1)
    picks = distributions.Categorical(logits=x).sample()
    noise = distributions.Normal(x, 1e-9).rsample()
    orders = torch.multinomial(chances, 3).sort().values, torch.randperm(len(x)).sort().values
    return chances, hard.sum(1), picks < 3, noise, *orders


@expect(skipped=DRAWS, at=(2,))
def the_default_generator(x):
    return torch.rand(x.shape, generator=torch.default_generator) < 1


@expect(at=(2,))
def seeding_without_draws(x):
    torch.manual_seed(3)
    return x + 1


@expect(refusal="given a generator.*seed the program's instance")
def own_generator(x):
    return x + torch.randn(3, generator=torch.Generator().manual_seed(1))  # here


@expect(refusal=SEEDS)
def seeds_in_a_fork(x):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # here
        return x + torch.randn(3)


@expect(refusal=SEEDS)
def rewinds_the_generator(x):
    state, first = torch.default_generator.get_state(), torch.rand(3)
    torch.default_generator.set_state(state)
    return x + first - torch.rand(3)  # here


@expect("restart(x: f32[3])", "forward(x: f32[3])", refusal=SEEDS)
class SeedsInAnotherEntry(nn.Module):
    def restart(self, x):
        torch.manual_seed(0)  # here
        return x

    def forward(self, x):
        return x + torch.rand(3)


@expect(refusal=r"\[state\]")
class KeepsItsFirstDraw(nn.Module):
    noise = None

    def forward(self, x):
        if self.noise is None:
            self.noise = torch.randn(3)  # here
        return x + self.noise


@expect(loops=1)
def draws_what_it_never_uses(x):
    total = x[0]
    for row in x:
        torch.rand(())
        total = total + row
    return total
