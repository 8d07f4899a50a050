"""Random programs that branch on values are right for many inputs, or else capture refuses them.

INGOT_SEEDS=first..last runs others.
"""

import collections
import os

import torch

from compiler.capture.base.errors import Refusal
from tests.capture import random_branches
from tests.capture.harness import load_source, outputs_of, runner
from tests.operators import runners

FIRST, LAST = map(int, os.environ.get("INGOT_SEEDS", "0..7").split(".."))


def outcome(source, folder):
    model, eager = (load_source(source, "branches.py", x).forward for x in (True, False))
    try:
        captured = runners.capture(model, ["forward(x: i64[T, 3])"], {"T": (1, 5)})
    except Refusal as refusal:
        assert refusal.position is not None, refusal.message("")
        return "refused"
    run, generator = runner(captured, folder), torch.Generator().manual_seed(0)
    for call in range(20):
        theirs = torch.randint(-3, 4, (1 + call % 5, 3), generator=generator)
        given, ours = theirs.tolist(), theirs.clone()
        results = [*run("forward", {"x": ours}), ours]
        right = [*outputs_of(eager(theirs)), theirs]
        torch.testing.assert_close(results, right, rtol=0, atol=0, msg=f"for {given}: {{}}".format)
    return "right"


def test_random_branches(tmp_path, capsys):
    outcomes, failures = collections.Counter(), []
    for seed in range(FIRST, LAST + 1):
        source = random_branches.program(seed)
        try:
            outcomes[outcome(source, tmp_path / str(seed))] += 1
        except Exception as error:
            failures.append(
                f"seed {seed}: {error!r}\n{source.removeprefix(random_branches.HEADER)}"
            )
    with capsys.disabled():
        print(f"\nSeeds {FIRST} to {LAST}: {dict(outcomes)}, {len(failures)} wrong")
    assert not failures, "\n".join(failures)
    assert outcomes["right"] > (LAST - FIRST) // 2
