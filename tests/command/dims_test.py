"""`--dim` of `ingot bench` and `ingot inspect`, where variants divide a size's range."""

import json
import os
import subprocess

import pytest
import torch

from tests.operators import runners


class Variants(torch.nn.Module):
    def split(self, x):
        return -x if x.shape[1] == 1 else x + 1

    def enumerated(self, x):
        return -x if x.shape[0] == 1 else x + 1

    def listed(self, x):
        return -x

    def related(self, x, y):
        return x + y


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    entries = [
        "split(x: f32[B, T])",
        "enumerated(x: f32[E])",
        "listed(x: f32[1])",
        "listed(x: f32[L])",
        "related(x: f32[P], y: f32[Q])",
    ]
    dims = {"B": (1, 4), "T": (1, 9), "E": (1, 2), "L": (2, 9), "P": (2, 9), "Q": (2, 9)}
    folder = tmp_path_factory.mktemp("program")
    return runners.build(runners.capture(Variants(), entries, dims), folder, "baseline")


def ingot(command, program, sizes, *flags):
    dims = [f"--dim={size}" for size in sizes.split()]
    arguments = [os.environ["INGOT"], command, program, "--json", *dims, *flags]
    return subprocess.run(arguments, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("entry", "sizes", "shape"),
    [
        ("split", "B=2 T=1", ["B", "1"]),
        ("split", "B=2 T=5", ["B", "T"]),
        ("enumerated", "E=1", ["1"]),
        ("enumerated", "E=2", ["2"]),
        ("listed", "L=1", ["1"]),
        ("listed", "L=5", ["L"]),
    ],
)
def test_a_size_chooses_the_variant_that_takes_it(program, entry, sizes, shape):
    inspected = ingot("inspect", program, sizes)
    timed = ingot("bench", program, sizes, f"--entry={entry}", "--seconds=0")
    assert inspected.stderr == timed.stderr == ""
    entries = {each["name"]: each for each in json.loads(inspected.stdout)["entries"]}
    variant = entries[entry]["variants"][json.loads(timed.stdout)["variant"]]
    assert variant["inputs"][0]["shape"] == shape


@pytest.mark.parametrize(
    ("entry", "sizes", "words"),
    [
        ("split", "B=2 T=0", "T in 1..9"),
        ("split", "B=2 T=10", "T in 1..9"),
        ("split", "T=1", "needs --dim B=SIZE"),
        ("related", "P=3 Q=4", "related does not take P=3 Q=4"),
    ],
)
def test_other_sizes_are_refused(program, entry, sizes, words):
    assert words in ingot("bench", program, sizes, f"--entry={entry}").stderr
