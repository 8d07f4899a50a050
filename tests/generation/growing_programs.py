"""Builds the models of growing.py, and compares calls of them with eager's."""

import torch

from tests.capture import commands
from tests.operators import runners

from . import growing

LIMIT = 40


def build(expression, entries, folder, limit=LIMIT):
    flags = [f"--max-state-length={limit}"]
    dims = {"T": (1, 9)} | ({"B": (1, 3)} if "B" in entries[0] else {})
    return commands.build_expression(
        expression, [growing.__file__], entries, dims, folder, export_flags=flags
    )


def pair(name, entries, folder):
    built = build(f"module.{name}()", entries, folder)
    assert built.verdict["calls"] > 2
    torch.manual_seed(0)
    return runners.load(built, folder / "program"), getattr(growing, name)()


@torch.no_grad()
def assert_agree(program, model, inputs):
    for x in inputs:
        found = program(x.to(runners.DEVICE)).cpu()
        torch.testing.assert_close(found, model(x), rtol=1e-4, atol=1e-4)
