"""The capture command."""

import argparse
import importlib
import json
import os
import sys

import torch

from .capture import capture
from .entries import parse_dims
from .errors import USER_FILES, Refusal
from .weights import write_safetensors


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    for flag in ("src", "import-root", "data", "entry", "dim", "backward"):
        parser.add_argument(f"--{flag}", action="append", default=[])
    for flag in ("label", "model", "examples", "fallback", "out-graph", "out-weights", "out-source-map"):
        parser.add_argument(f"--{flag}", default="")
    parser.add_argument("--external-weights", action="store_true")
    options = parser.parse_args(arguments)
    sys.path[:0] = map(os.path.abspath, options.import_root)
    USER_FILES.update({os.path.abspath(src): src for src in options.src})
    torch.manual_seed(0)
    try:
        module, _, name = options.model.partition(":")
        model = getattr(importlib.import_module(module), name)()
        captured = capture(model, options.entry, parse_dims(options.dim))
    except Refusal as refusal:
        if os.environ.get("INGOT_DEBUG"):
            raise
        print(refusal.message(options.label), file=sys.stderr)
        return 1
    with open(options.out_weights, "wb") as file:
        write_safetensors(captured.constants() if options.external_weights else captured.tensors, file)
    with open(options.out_graph, "w") as text:
        text.write(captured.graph_text())
    with open(options.out_source_map, "w") as text:
        json.dump(captured.source_map, text)
    return 0
