"""Random loops that alias, write in place, append and branch. Each is right or refused.

INGOT_SEEDS=first..last runs others.
"""

import os
import random
import re

import pytest

from tests.capture import commands
from tests.capture.expected import Expected
from tests.capture.harness import compare, count_of, load_source, runner

FIRST, LAST = map(int, os.environ.get("INGOT_SEEDS", "0..39").split(".."))
NAMES = ("a", "b", "c")
HEADS = (
    "for t in range(len(x)):",
    "for t in range(1, len(x), 2):",
    "for t in reversed(range(len(x))):",
    "for t, _ in enumerate(x[1:]):",
)
CONDITIONS = ("t == 0", "t % 3 == 1", "t > 4", "t == len(x) - 1", "n % 2", "t == 9", "len(x) > 6")


def view(rng):
    return rng.choice([*NAMES, *NAMES, "x[t]", "buffer[t]", "buffer[t - 1]", "kept[-1]", "pair[1]"])


def value(rng):
    return rng.choice(
        [
            f"torch.tanh({view(rng)} + {view(rng)} * 0.5)",
            f"{view(rng)}.flip(0) * 0.5 + n / 64",
            f"{view(rng)}.clone()",
            f"{view(rng)}[:].view(3)",
            view(rng),
        ]
    )


def statements(rng, count, depth):
    lines = []
    for _ in range(count):
        name, other = rng.sample(NAMES, 2)
        if depth < 2 and rng.random() < 0.2:
            head = (
                f"if {rng.choice(CONDITIONS)}:" if rng.random() < 0.8 else "for _ in range(t % 12):"
            )
            lines += [
                head,
                *("    " + line for line in statements(rng, rng.randint(1, 2), depth + 1)),
            ]
            continue
        forms = [f"{name} = {value(rng)}"] * 4 + [
            f"{name}.mul_(0.5).add_(x[t])",
            f"buffer[t] = {value(rng)}",
            f"{name}, {other} = {other}, {name}",
            f"pair = ({value(rng)}, pair[0])",
            f"kept.append({value(rng)})",
            f"n += {rng.randint(1, 3)}",
        ]
        lines.append(rng.choice(forms))
    return lines


def program(seed):
    rng = random.Random(seed)
    starts = ["x[0] * 2", "torch.ones(3)", "x[-1].clone()", "buffer[0]", "x[0]"]
    lines = ["buffer, n = x.cos(), 0", f"a = {rng.choice(starts)}"]
    lines += [f"{name} = {rng.choice([*starts, 'a'])}" for name in NAMES[1:]]
    lines += [f"kept, pair = [{rng.choice([*starts, 'b'])}], (c, x[0] + 1)", rng.choice(HEADS)]
    lines += ["    " + line for line in statements(rng, rng.randint(2, 5), 0)]
    lines += [rng.choice(["pass", "pass", "a.add_(1)", "buffer.neg_()"])]
    results = rng.sample([*NAMES, "buffer", "torch.stack(kept)", "pair", "n"], 4)
    body = "".join(f"    {line}\n" for line in [*lines, f"return {', '.join(results)}"])
    return f"import torch\ndef build():\n    return forward\ndef forward(x):\n{body}"


def test_random_loops(tmp_path):
    expected, loops = Expected(dims={"T": (1, 999)}, at=(1, 2, 3, 6, 12)), 0
    for seed in range(FIRST, LAST + 1):
        source = program(seed)
        try:
            captured = commands.build_source(
                source, expected.entries, expected.dims, tmp_path / str(seed)
            )
        except commands.Refused as refusal:
            if re.search(r"\[(mismatch|model error)\]|cannot follow", str(refusal)):
                pytest.fail(f"seed {seed} is refused for a wrong reason: {refusal}\n{source}")
            continue
        loops += count_of(captured, "loop") > 0
        try:
            compare(
                runner(captured, tmp_path / str(seed)),
                load_source(source, "random.py", False).forward,
                expected,
            )
        except AssertionError as error:
            error.add_note(f"seed {seed}:\n{source}")
            raise
    assert loops > (LAST - FIRST) // 3
