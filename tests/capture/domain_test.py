"""What is proved about sizes must hold at every one of them."""

import itertools
import random

import sympy

from compiler.capture.sizes.arithmetic import floor_div, modulo, symbolic
from compiler.capture.sizes.domain import Domain, evaluate
from compiler.capture.sizes.linear import has_no_solution
from compiler.capture.sizes.symbols import index_symbol, size_symbol

S, T, INDEX = size_symbol(0, 0), size_symbol(1, 1), index_symbol(0)


def random_size(rng, depth):
    if not depth:
        return rng.choice([S, T, INDEX, sympy.Integer(rng.randint(-3, 9))])
    a, b, k = random_size(rng, depth - 1), random_size(rng, rng.randrange(depth)), rng.randint(2, 4)
    makers = [
        lambda: a + b,
        lambda: a - k * b,
        lambda: a * b,
        lambda: floor_div(a, k),
        lambda: modulo(a, k),
    ]
    makers += [lambda: symbolic.Min(a, b), lambda: symbolic.Max(a, b)]
    return sympy.sympify(rng.choice(makers)())


def random_condition(rng):
    relation = rng.choice([sympy.Eq, sympy.Ne, sympy.Lt, sympy.Le])
    return relation(random_size(rng, rng.randint(1, 2)), random_size(rng, rng.randint(0, 1)))


def test_proofs_agree_with_trying_every_size():
    rng, refuted = random.Random(0), 0
    whole = Domain({S: (0, 5), T: (1, 7)}).with_index(INDEX, T)
    rows = itertools.product(range(6), range(1, 8), range(7))
    points = [{S: s, T: t, INDEX: i} for s, t, i in rows if i < t]
    for _ in range(200):
        fact, claim = random_condition(rng), random_condition(rng)
        outcomes = {bool(evaluate(claim, point)) for point in points if evaluate(fact, point)}
        if has_no_solution(whole.ranges, [fact, claim]):
            refuted += 1
            assert True not in outcomes, (fact, claim)
        if outcomes:
            expected = outcomes.pop() if len(outcomes) == 1 else None
            assert whole.assuming(fact).truth(claim) == expected, (fact, claim)
    assert refuted > 40


def test_ranges_too_long_to_try():
    chunks = Domain({T: (1, 1 << 40)}).with_index(INDEX, floor_div(T + 15, 16) - 1)
    assert chunks.proves(16 * INDEX + 16 < T)
    assert chunks.truth(16 * INDEX + 17 < T) is None
    assert chunks.assuming(sympy.Eq(modulo(INDEX, 4), 0)).proves(sympy.Ne(modulo(INDEX + 1, 2), 0))
