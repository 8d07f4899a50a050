"""Python's other ways to iterate, and numbers that only the running program knows."""

import collections
import contextlib
import functools
import itertools
import math

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from tests.capture.expected import expect


def step(h, x):
    return torch.tanh(h * 0.9 + x)


@expect(loops=2, variants=1)
def counting_while(x):
    t, h, outputs = 0, x[0], []
    while t < len(x):
        h = step(h, x[t])
        t += 1
    while t > 0:
        outputs.append(x[t - 1] * h)
        t = t - 2
    return torch.stack(outputs), t


@expect(whiles=1, variants=1, at=(1, 2, 3, 9, 66))
def doubling_while(x):
    k = 1
    while k < len(x):
        x, k = torch.cat([x[:k], x[k:] + x[:-k]]), k * 2
    return x


@expect(variants=1)
def iterator_tools(x):
    rows = iter(x)
    h = next(rows)
    for row in rows:
        h = step(h, row)
    for a, b in itertools.pairwise(x):
        h = step(h, a - b)
    for (t, a), b in zip(enumerate(x), x[1:], strict=False):
        h = step(h, a * b / (t + 1))
    return functools.reduce(step, map(torch.sin, x), h)


@expect(variants=1)
def other_ranges_and_generators(x):
    h, outputs = x[0], []
    for t in np.arange(len(x)):
        h = step(h, x[t])
    for time in torch.linspace(0, 1, len(x)):
        h = step(h, time)
    outputs.extend(row * h for row in x)
    return torch.stack([*outputs, *(row + 1 for row in x)])


@expect(variants=1)
def unpacks_a_list(x):
    first, *rest = [row * 2 for row in torch.cat([x, x])]
    return torch.stack(rest) + first


@expect(loops=1, variants=1, at=(1, 2, 5, 11, 12, 66))
def ints_and_flags_of_any_kind(x):
    h, sign, phase, total, is_odd, is_warm = x[0], 1, 0, 0, False, False
    for t, row in enumerate(x):
        h = step(h, row * sign) if is_odd and is_warm else -h + phase + total / 1000
        sign, phase, total, is_odd = -sign, phase + 1, total + t, not is_odd
        if phase == 5:
            phase, is_warm = 0, True
    return h * total


@expect(variants=1)
def lists_of_numbers(x):
    table = [[math.sin(t / 10 ** (i / 3)) for i in range(3)] for t in range(len(x))]
    return x + torch.tensor(table), x[[t // 2 for t in range(len(x))]], x[range(0, len(x), 2)]


@expect(loops=1, variants=1)
def arithmetic_on_the_index(x):
    return torch.stack(
        [
            row * (-1) ** t + (t - 5) % 3 + (t - 9) // -2 + (t & 3) + (t > 2)
            for t, row in enumerate(x)
        ]
    ) / np.sqrt(x.shape.numel())


@expect(loops=1)
def catches_an_index_error(x):
    h = x[0]
    for t in range(len(x)):
        try:
            h = step(h, x[t + 1])
        except IndexError:
            h = -h
    return h


@expect(dims={"T": (1, 66)}, variants=1)
class CacheAtAStoredPosition(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(200, 3))
        self.register_buffer("position", torch.tensor(0))

    def forward(self, x):
        start = int(self.position)
        self.keys[start : start + len(x)] = x
        self.keys[self.position : self.position + len(x)] += 1
        self.position += len(x)
        places = torch.arange(start, start + len(x))
        return self.keys.clone(), places, self.keys[start - 1], x * (start // -3), start


@expect(refusal="takes apart a list")
def hands_a_list_to_native_code(x):
    return collections.deque(x.unbind())[-1]  # here


@expect(refusal="whether two tensors are one")
def tests_identity(x):
    h = first = x[0]
    for t, row in enumerate(x):
        h = h + 1 if h is first else step(h, row)  # here
        if t == 100:
            h = first
    return h


GAINS = [0.9**step for step in range(100)]


@expect(dims={"T": (1, 100)}, loops=1)
def reads_a_list_of_floats(x):
    h = x[0]
    for t in tqdm(range(len(x)), disable=True):
        h = h * GAINS[t] + x[t]
    return h


@expect()
def accumulates(x):
    return torch.stack(list(itertools.accumulate(x.unbind(), lambda a, b: a * 0.5 + b)))


@expect(at=(1, 2, 5), loops=1)
def runs_over_pairs(x):
    y = torch.zeros(len(x), len(x))
    for i, j in itertools.product(range(len(x)), repeat=2):
        y[i, j] = x[i, 0] - x[j, 1]
    return y


@expect()
def splits_and_pads_evenly(x):
    return nn.utils.rnn.pad_sequence(list(x.flatten().chunk(len(x))))


class Belief:
    def __init__(self, mean, spread):
        self.mean, self.spread = mean, spread


@expect(loops=1)
def makes_an_object_in_each_turn(x):
    belief, total = Belief(x[0], x[0].exp()), torch.zeros(3)
    for row in x:
        total = total + torch.distributions.Normal(belief.mean, belief.spread).log_prob(row)
        belief = Belief(belief.mean * 0.5 + row, row.exp() + 1)
    return belief.mean, total


@expect(loops=1)
def carries_a_complex_state(x):
    turn, h = torch.exp(-0.1 + 1j * x[0]), torch.zeros(3, dtype=torch.cfloat)
    for row in x:
        h = -turn * h + row
    return torch.view_as_real(h)


@expect(at=(1, 2, 5, 10, 11, 20, 30), loops=1)
def compares_its_index_with_a_fraction(x):
    h = x[0]
    for t, row in enumerate(x):
        h = h * 0.5 + (row if t < 0.3 * len(x) else -row) * (2 if t / len(x) >= 0.6 else 1)
    return h


@expect(refusal="needs T as a plain Python number")
def compares_a_list(x):
    return x * ([t for t in range(len(x))] == [0, 1, 2, 3, 4])  # here  # noqa: C416


@expect(at=(1, 2, 3, 4, 12))
def assignment_that_a_manager_cuts_short(x):
    h = x[0].clone()
    for _ in range(len(x) - 1):
        with contextlib.suppress(IndexError):
            h = x[3] * 1
    return h


@expect(loops=1, variants=1)
def comprehension_hides_a_carried_variable(x):
    h = x[0]

    def run():
        nonlocal h
        gain = sum([h / 2 for h in (0.5, 1.0)])
        for row in x:
            h = step(h, row * gain)
        return h + 1

    return run() * h
