"""Exports what was captured, and runs it under ONNX Runtime."""

import functools
import json
import os
import pickle
import subprocess
from pathlib import Path

import torch

from tests.operators.runners import run_tool, write_capture


class OnnxError(Exception):
    """From the checker or from ONNX Runtime."""


@functools.cache
def _worker():
    python = Path(os.environ["INGOT_ONNX_ENV"]).resolve().parent / "bin/python"
    command = [python, "-I", "-B", Path(__file__).with_name("worker.py")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _ask(*request):
    pickle.dump(request, _worker().stdin)
    _worker().stdin.flush()
    try:
        reply, error = pickle.load(_worker().stdout)
    except EOFError:
        _worker.cache_clear()
        raise OnnxError("ONNX Runtime crashed") from None
    if error is not None:
        raise OnnxError(error)
    return reply


class Exported:
    """A file that passed the checker in full mode. worker.py's `check` gives its attributes."""

    def __init__(self, path):
        self.path = Path(path)
        vars(self).update(_ask("check", str(path)))

    def named(self, **inputs):
        """The outputs, by name."""
        arrays = {name: torch.as_tensor(x).numpy() for name, x in inputs.items()}
        return {name: torch.tensor(y) for name, y in _ask("run", str(self.path), arrays).items()}

    def __call__(self, *inputs):
        return list(self.named(**dict(zip(self.inputs, inputs, strict=False))).values())


def pack(captured, folder):
    graph, weights = write_capture(captured, folder)
    program = folder / "x.ingot"
    program.with_suffix(".map").write_text(json.dumps(captured.source_map))
    run_tool("INGOT_PACK_WITHOUT_CODE", graph, weights, program)
    return program


def export(program, *flags, name="x.onnx"):
    path = program.with_name(name)
    source_map = program.with_suffix(".map")
    run_tool("INGOT", "onnx", program, "--source-map", source_map, "-o", path, *flags)
    return Exported(path)
