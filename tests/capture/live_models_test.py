"""A model that a test hands over live meets what a build's does, and eager meets none of it."""

import os
import random
import sys

import numpy
import pytest
import torch

from compiler.capture.base.errors import Refusal
from tests.capture import commands
from tests.capture.harness import load
from tests.operators import runners

ENTRIES = ["forward(x: f32[3])"]
# Each number depends on one part of the set-up, and becomes a constant of the graph.
SOURCE = """
import os, sys, torch
def forward(x):
    torch.cuda.synchronize()
    facts = [hash("text") % 1000, torch.get_num_threads(), sys.getrecursionlimit()]
    facts += [int(os.environ["TORCHDYNAMO_DISABLE"]), torch.initial_seed()]
    for fact in facts:
        x = x.sin() * (fact + 0.5)
    return x
def build():
    return forward
"""


def test_the_graph_is_a_builds(tmp_path):
    built = commands.build_source(SOURCE, ENTRIES, {}, tmp_path, verify=False)
    assert runners.capture(load(tmp_path / "model.py").forward, ENTRIES).graph == built.graph


def test_the_sandbox_is_on_only_during_capture():
    def forward(x):
        sys.audit("socket.connect", None, None)
        return x

    with pytest.raises(Refusal, match="uses the network"):
        runners.capture(forward, ENTRIES)
    forward(None)


def surroundings():
    owners = torch, torch._C, torch.cuda, torch.UntypedStorage, torch.autograd.Function
    owners += torch.nn.Module, random.Random, numpy.random.bit_generator
    code = [{name: x for name, x in vars(owner).items() if callable(x)} for owner in owners]
    draws = torch.get_rng_state().tolist(), random.getstate(), numpy.random.get_state()[1].tolist()
    return code, vars(torch.autograd.Function)["apply"], draws, dict(os.environ)


@pytest.mark.parametrize("is_refused", [False, True])
def test_nothing_is_left_for_eager(is_refused):
    random.seed(1)
    numpy.random.seed(1)
    before = surroundings()
    if is_refused:
        with pytest.raises(Refusal):
            runners.capture(torch.special.airy_ai, ENTRIES, backward=["forward"])
    else:
        runners.capture(torch.sin, ENTRIES, backward=["forward"])
    assert surroundings() == before
    assert "INGOT_CAPTURE" not in os.environ
