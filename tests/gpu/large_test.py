"""A tensor of over 2^31 elements, all written, which is slow under the emulator."""

import json
import os
import subprocess

import torch

import ingot
from tests.operators.runners import capture

from .building import build


def ends(rows, tail, places):
    out = torch.full((rows, 1024), 7, dtype=torch.uint8)
    out[-8:] = tail + 1
    out[-8:, 5] = tail.amax(1)
    for t in range(rows - 3, rows):
        out[t] = out[t - 1] + 3
    out.scatter_(0, places + (rows - 8), tail[:1])
    return torch.cat([out[:60], out[-60:]])


def test_writes_past_element_2_to_the_31(tmp_path):
    entry = "forward(rows: R, tail: u8[8, 1024], places: i64[1, 1024] in 0..7)"
    path, rows = build(capture(ends, [entry], {"R": (120, 2**22)}), tmp_path), 2**21 + 50
    command = [os.environ["INGOT"], "inspect", path, "--json", f"--dim=R={rows}"]
    (variant,) = json.loads(subprocess.check_output(command))["entries"][0]["variants"]
    assert variant["cuda"]["least_scratch"]["bytes"] > 2**31
    inputs = torch.randint(99, (8, 1024), dtype=torch.uint8), torch.randint(8, (1, 1024))
    assert torch.equal(ingot.load(path, device="cuda")(rows, *inputs), ends(120, *inputs))
