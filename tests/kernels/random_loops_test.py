"""Random loops against eager. $INGOT_SEEDS, as in "100..199", chooses others."""

import os
import random

import pytest
import torch

from tests.capture.harness import load
from tests.operators import runners
from tests.operators.agreement import assert_agree

FIRST, LAST = map(int, os.environ.get("INGOT_SEEDS", "0..11").split(".."))

# Each gives a [B, 6] tensor from others, and keeps its values small.
BY_ROWS = [
    "({0} * {1}).tanh()",
    "0.5 * ({0} - {1})",
    "({0} @ w).tanh()",
    "({0} @ w.T + {1} @ w.flip(0)).sigmoid()",
    "torch.cat([{0}[:, 2:], {1}[:, :2]], 1)",
    "{0}.softmax(1)",
    "{0}.flip(1)",
    "({0}[:, None] * {1}[:, :, None]).mean(1)",
    "({0} if t % 3 == 1 else {1})",
    "{0}.tanh() * (t % 2)",
    "x[t]",
    "x[-1 - t]",
    "projected[t]",
    "buffer[:, t - 1].clone()",
    "{0}",
]
ACROSS_ROWS = [
    "{0}.flip(0)",
    "{0} - {1}.mean(0)",
    "{0}.cumsum(1) / 6",
    "{0} @ ({1}.T @ {1}).softmax(0)",
]


def generate(seed):
    rng = random.Random(seed)
    forms = BY_ROWS + (ACROSS_ROWS * 2 if seed % 2 else [])
    names = ["a", "b", "c"]

    def statement():
        value = rng.choice(forms).format(*rng.choices(names, k=2))
        return f"{rng.choice(names)} = {value}"

    body = [statement() for _ in range(rng.randint(3, 7))]
    if rng.random() < 0.3:
        body += ["for _ in range(x.shape[0] // 2):", f"    {statement()}", f"    {statement()}"]
    for extra in (f"history.append({rng.choice(names)})", f"buffer[:, t] = {rng.choice(names)}"):
        body.insert(rng.choice([0, 1, 2, len(body)]), extra)
    if rng.random() < 0.5:
        body += [
            "if t % 2 == 0:",
            f"    buffer[:, t // 2] = {rng.choice(names)}",
            f"    {statement()}",
            f"    {rng.choice(names)} = buffer[:, 0] * 0.5",
            "elif t > 1:",
            f"    {rng.choice(names)} = buffer[:, 1] * 0.5",
            f"    buffer[:, 1] = {rng.choice(names)} * 0.9",
        ]
    order = rng.choice(["range(x.shape[0])", "reversed(range(x.shape[0]))"])
    results = ["torch.stack(history, 1)", *rng.sample([*names, "buffer", "projected"], 2)]
    lines = [
        "projected, history = (x @ w).tanh(), []",
        "a, b, c = x[0], x[-1] * 2, torch.zeros_like(x[0])",
        "buffer = x.new_ones(x.shape[1], x.shape[0], 6)",
        f"for t in {order}:",
        *(f"    {line}" for line in body),
        f"return {', '.join(results)}",
    ]
    return "import torch\ndef model(x, w):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_random_loop(seed, tmp_path):
    source, path = generate(seed), tmp_path / "model.py"
    print(source)
    path.write_text(source)
    entry, dims = "forward(x: f32[T, B, 6], w: f32[6, 6])", {"T": (1, 300), "B": (1, 300)}
    captured = runners.capture(load(path).model, [entry], dims)
    run, eager = runners.compiled(captured, tmp_path), load(path, rewritten=False).model
    torch.manual_seed(seed)
    for steps, batch in [(1, 1), (2, 3), (5, 1), (9, 200)]:
        inputs = [torch.randn(steps, batch, 6), torch.randn(6, 6) / 3]
        assert_agree(run("forward", inputs), eager, inputs)
