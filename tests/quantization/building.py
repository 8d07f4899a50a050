"""Builds this folder's models by the steps of `ingot build`, each once."""

import functools
import json
import os
import subprocess
import tempfile
from pathlib import Path

import torch

from tests.capture import commands
from tests.operators import runners
from tests.quantization import models

FORMS = ("int8", "int4", "int8-dynamic")
_ENTRIES = {
    "products": "forward(x: f32[T, 1101])",
    "language_model": "forward(ids: i64[T] in 0..99)",
    "layers": "forward(x: f32[T, 6, 20])",
    "filters": "forward(x: f32[T, 70, 7, 9])",
    "on_the_left": "forward(x: f32[T, 70, 9])",
    "by_hand": "forward(x: f32[T, 131], codes: i8[T, 131])",
}


def flags_for(name):
    entry = next(entry for start, entry in _ENTRIES.items() if name.startswith(start))
    source = ["--src=tests/quantization/models.py", f"--model=tests.quantization.models:{name}"]
    return [*source, f"--entry={entry}", "--dim=T=1..200"]


def _folder():
    return Path(tempfile.mkdtemp(dir=os.environ["TEST_TMPDIR"]))


@functools.cache
def captured(name):
    return commands.build([*flags_for(name), "--import-root=."], _folder(), inside=commands.ROOT)


@functools.cache
def built(name, form="", *flags, every_cpu=False, device="cpu"):
    cpu = None if every_cpu else runners.best_cpu()
    flags = [f"--quantize={form}", *flags] if form else flags
    return runners.build(captured(name), _folder(), cpu, flags, device)


def eager_with(program, name):
    """The model, with the values that the program says that it has."""
    model = getattr(models, name)()
    model.load_state_dict(program.state_dict())
    return model.requires_grad_(False)


def run_ingot(*arguments):
    command = [os.environ["INGOT"], *map(str, arguments)]
    environment = runners.command_environment()
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def inspected(path):
    return json.loads(run_ingot("inspect", path, "--json").stdout)


def rounded_rows(x):
    """What int8-dynamic makes of a product's left operand."""
    largest = x.abs().amax(-1, keepdim=True)
    return (x * torch.full_like(largest, 127).div(largest)).round().double() * largest / 127


def assert_products(results, model, x, form):
    for result, (left, right) in zip(results, model.operands(x), strict=True):
        left = rounded_rows(left) if form == "int8-dynamic" else left.double()
        torch.testing.assert_close(result.cpu(), (left @ right.double()).float())


def assert_as_eager(program, name, x):
    for result, expected in zip(program(x), eager_with(program, name)(x), strict=True):
        if expected.dtype == torch.float32:
            torch.testing.assert_close(result.cpu(), expected, equal_nan=True)
        else:
            step = torch.finfo(expected.dtype).eps * float(expected.abs().max())
            torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=step)


def inputs_by_hand(rows):
    codes = torch.randint(-128, 128, (rows, 131), dtype=torch.int8)
    # A pair of these products overflows 16 bits.
    codes[0] = 127 if rows % 2 else -128
    return torch.randn(rows, 131), codes


def assert_by_hand(results, inputs):
    *floats, integers = models.by_hand()(*inputs)
    for result, expected in zip(results[:-1], floats, strict=True):
        torch.testing.assert_close(result.cpu(), expected, rtol=1e-5, atol=2e-5)
    assert torch.equal(results[-1].cpu(), integers)
