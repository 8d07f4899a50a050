"""Each scenario builds once in a checkout, and returns a function that times a rebuild."""

import itertools
import time
from collections.abc import Callable

from huggingface_hub import snapshot_download

from ..commands import ROOT
from .checkout import PACKAGE, Checkout

# Given whether to verify, it returns seconds.
type Rebuild = Callable[[bool], float]

EXPORTS = 50
_LLAMA_FILES = ["config.json", "model.safetensors"]
_LOAD = 'load("//rules:defs.bzl", "torch_export")\n'

_LLAMA = """
import torch
from transformers import LlamaForCausalLM

class Logits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.llama = LlamaForCausalLM.from_pretrained({folder!r}, dtype=torch.float32)

    def forward(self, ids):
        return self.llama(input_ids=ids, use_cache=False).logits

def build():
    return Logits().eval()
"""

_ENCODER_TARGETS = """
torch_export(
    name = "encoder",
    srcs = ["workloads.py"],
    model = "workloads:build",
    entries = ["forward(ids: i64[B, T], mask: i64[B, T])"],
    dims = {"B": "1..256", "T": "1..512"},
)
"""

_HELPER = """
from torch import nn

def block(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, outputs), nn.GELU(), nn.LayerNorm(outputs))
"""

_SMALL_MODEL = """
from helper import block
from torch import nn

def build():
    return nn.Sequential(block(16, {width}), block({width}, 32), nn.Linear(32, 4)).eval()
"""

_SMALL_TARGET = """
torch_export(
    name = "model_{n}",
    srcs = ["model_{n}.py", "helper.py"],
    model = "model_{n}:build",
    entries = ["forward(input: f32[B, 16])"],
    dims = {{"B": "1..64"}},
    cpu_variants = ["avx2"],
)
"""


def warm_llama(checkout: Checkout) -> Rebuild:
    folder = snapshot_download("HuggingFaceTB/SmolLM2-135M", allow_patterns=_LLAMA_FILES)
    checkout.write("llama.py", _LLAMA.format(folder=folder))
    command = ["build", f"--src={PACKAGE}/llama.py", "--model=llama:build", checkout.cache_flag]
    command += ["--entry=forward(ids: i64[B, T])", "--dim=B=1..8", "--dim=T=1..512"]
    command += [f"--output={checkout.scratch / 'llama.ingot'}"]
    # The first release does not verify.
    skip = ["--no-verify"] if "--no-verify" in checkout.run("ingot", "build", "--help")[1] else []

    def rebuild(verifies: bool) -> float:
        return checkout.run("ingot", *command, *([] if verifies else skip))[0]

    rebuild(False)
    return rebuild


def edited_encoder(checkout: Checkout) -> Rebuild:
    """Each edit gives the padding mask a new constant, so one kernel has to be compiled."""
    source = (ROOT / "tests/benchmarks/workloads.py").read_text()
    source += "\ndef build():\n    return Encoder().eval()\n"
    assert source.count("* -1e4") == 1
    checkout.write("encoder/BUILD.bazel", _LOAD + _ENCODER_TARGETS)
    constants = itertools.count(10_000 + time.time_ns() % 1_000_000)

    def rebuild(verifies: bool) -> float:
        checkout.write("encoder/workloads.py", source.replace("* -1e4", f"* -{next(constants)}.0"))
        return checkout.bazel_build("encoder", f"--run_validations={verifies}")

    rebuild(True)
    return rebuild


def commented_helper(checkout: Checkout) -> Rebuild:
    targets = "".join(_SMALL_TARGET.format(n=n) for n in range(EXPORTS))
    checkout.write("many/BUILD.bazel", _LOAD + targets)
    for n in range(EXPORTS):
        checkout.write(f"many/model_{n}.py", _SMALL_MODEL.format(width=32 + 16 * (n % 4)))

    def rebuild(verifies: bool) -> float:
        checkout.write("many/helper.py", f"# Edited at {time.time_ns()}.{_HELPER}")
        return checkout.bazel_build("many:all", f"--run_validations={verifies}")

    rebuild(True)
    return rebuild
