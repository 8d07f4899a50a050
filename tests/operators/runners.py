"""Captures a live model, and runs that in the reference interpreter or as a compiled program."""

import contextlib
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest
import torch

import ingot
from compiler.capture.cli import export
from compiler.capture.model import tensor_files
from compiler.capture.model.entries import Entry, TensorSpec
from compiler.capture.verify.graph import Graph
from compiler.capture.verify.interpreter import Interpreter

from .agreement import tensors_in
from .launched import BUILDS

ARCHITECTURE = os.environ.get("INGOT_ARCHITECTURE", "x86_64")
CPU_VARIANTS = ("avx512", "avx2", "baseline") if ARCHITECTURE == "x86_64" else ("baseline",)
DEVICE = os.environ.get("INGOT_DEVICE", "cpu")
_PARSER = export.export_parser()


def capture(model, entries, dims=None, examples=None, fallback=False, backward=(), flags=()):
    """As a build does once it has the model's factory. Raises a Refusal.

    Code counts as an installed library's, unless tests/capture/harness.py loaded it as a source.
    """
    assert BUILDS in os.environ, "start this with: python -m tests.operators.launched pytest ..."
    flags = [*flags, "--out-graph=", "--out-weights=", "--out-source-map="]
    flags += [f"--backward={name}" for name in backward] + ["--fallback=libtorch"] * fallback
    loaded = SimpleNamespace(entries=entries, dims=dims)
    loaded.make_model, loaded.make_examples = lambda: model, lambda model: examples
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in json.loads(os.environ[BUILDS]).items():
            patch.setenv(name, value)
        # A build seeds these, and the test must go on with its own numbers.
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        stack.callback(numpy.random.set_state, numpy.random.get_state())
        stack.callback(random.setstate, random.getstate())
        return export.capture_loaded(_PARSER.parse_args(flags), loaded)[0]


def capture_call(model, *inputs):
    """Captures `model(*inputs)` as the entry `forward`, for these types and sizes only."""
    specs = {f"x{i}": TensorSpec(x.dtype, tuple(x.shape)) for i, x in enumerate(inputs)}
    return capture(model, [Entry("forward", specs)])


def interpreted(captured):
    """`run(entry, inputs)`, which gives the flat results and updates written inputs in place."""
    graph = Graph(captured.graph)
    interpreter = graph.interpreter(Interpreter, captured.tensors)

    @torch.no_grad()
    def run(entry, inputs):
        variant, sizes = graph.choose(entry, inputs)
        results = interpreter.call(variant.described["function"], sizes, inputs)
        for number in reversed(variant.described["written_inputs"]):
            inputs[number].copy_(results.pop())
        return results

    return run


def run_tool(variable, *arguments, **environment):
    command = [os.environ[variable], *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, f"{variable} exited with {done.returncode}: {done.stderr[:4000]}"


def kernel_cache():
    return os.environ.get("INGOT_TEST_CACHE") or Path(os.environ["TEST_TMPDIR"]) / "kernels"


def write_capture(captured, folder):
    """Returns the paths of the graph file and the weights."""
    folder.mkdir(parents=True, exist_ok=True)
    graph, weights = folder / "graph.json", folder / "weights"
    graph.write_text(captured.graph_text())
    tensors = captured.tensors  # They may be read from that very file.
    with weights.open("wb") as file:
        tensor_files.write_safetensors(tensors, file)
    return graph, weights


def build(captured, folder, cpu=None, flags=(), device=DEVICE):
    """Compiles and packs it, for one CPU variant if `cpu` names one. Returns the program's path."""
    folder = Path(folder)
    graph, weights = write_capture(captured, folder)
    code = folder / "code"
    flags = [*flags, "--cuda-arch", "compute_80"] if device == "cuda" else flags
    options = ["--graph", graph, "--out-code", code, "--cache", kernel_cache(), *flags]
    options += ["--target", ARCHITECTURE]
    run_tool("INGOT_COMPILE", *options, *(["--cpu-variant", cpu] if cpu else []))
    program = folder / "program.ingot"
    inputs = ["--code", code, "--graph", graph, "--captured-weights", weights]
    run_tool("INGOT", "pack", *inputs, "--out", program)
    return program


def best_cpu():
    if ARCHITECTURE != "x86_64":
        return "baseline"
    flags = Path("/proc/cpuinfo").read_text().split()
    return "avx512" if "avx512vl" in flags else "avx2" if "avx2" in flags else "baseline"


def load(captured, folder, cpu=None, device=DEVICE):
    """The compiled program, as `ingot.load` gives it."""
    cpu = cpu or best_cpu()
    path = build(captured, folder, cpu, device=device)
    return ingot.load(path, device=device, threads=2)


def compiled(captured, folder, cpu=None, device=DEVICE):
    """`run(entry, inputs)`, which gives the flat results."""
    program = load(captured, folder, cpu, device)
    return lambda entry, inputs: [x.cpu() for x in tensors_in(getattr(program, entry)(*inputs))]


def command_environment():
    """For `ingot build`, started in any folder."""
    paths = {"INGOT_CAPTURE_MAIN": Path(tensor_files.__file__).parents[1] / "main.py"}
    paths |= {"INGOT_PYTHON": sys.executable, "INGOT_CACHE_TOOL": os.environ["INGOT_CACHE_TOOL"]}
    return os.environ | {name: os.path.abspath(path) for name, path in paths.items()}
