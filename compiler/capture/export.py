"""Traces a model and writes its graph file, its weights and its source map."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from typing import BinaryIO

import torch

from .capture import capture
from .errors import Refusal
from .loading import Loaded, model_parser
from .private_api import check_private_api
from .weights import write_safetensors


def main(arguments: list[str]) -> int:
    parser = model_parser(__doc__)
    for flag in ("out-graph", "out-weights", "out-source-map"):
        parser.add_argument(f"--{flag}", required=True)
    parser.add_argument("--external-weights", action="store_true")
    options = parser.parse_args(arguments)
    return reporting(options.label, lambda: _export(options))


def reporting(label: str, command: Callable[[], None]) -> int:
    """Runs a command, and returns its exit status."""
    try:
        command()
    except Refusal as refusal:
        if os.environ.get("INGOT_DEBUG"):
            raise
        print(refusal.message(label), file=sys.stderr)
        return 1
    return 0


def _export(options: argparse.Namespace) -> None:
    if options.fallback not in ("", "libtorch"):
        raise Refusal(f"{{fallback}} is {options.fallback!r}", "the only one is libtorch")
    check_private_api()
    loaded = Loaded(options)
    if options.external_weights and isinstance(loaded.model, torch.nn.Module):
        for name, tensor in loaded.model.state_dict(keep_vars=True).items():
            if torch.is_tensor(tensor) and tensor.is_complex():
                reason = f"{name} is complex, so {{weights}} cannot supply it"
                raise Refusal(reason, "store it as pairs of floats, and use torch.view_as_complex")
    with loaded.users_code():
        captured = capture(
            loaded.model,
            loaded.entries,
            loaded.dims,
            loaded.examples,
            bool(options.fallback),
            options.backward,
        )
    ours = [s for s in captured.read if s.kind == "constant" or not options.external_weights]
    loaded.construction.check_written(ours)
    tensors = captured.constants() if options.external_weights else captured.tensors
    source_map = json.dumps(captured.source_map, separators=(",", ":"))
    _write_all(
        {
            options.out_weights: lambda file: write_safetensors(tensors, file),
            options.out_source_map: lambda file: file.write(source_map.encode()),
            options.out_graph: lambda file: file.write(captured.graph_text().encode()),
        }
    )


def _write_all(writers: dict[str, Callable[[BinaryIO], object]]) -> None:
    """Writes all of the files, or leaves none."""
    opened = []
    for path, write in writers.items():
        try:
            with open(path, "wb") as file:
                opened.append(path)
                write(file)
        except OSError as error:
            for each in filter(os.path.isfile, opened):
                os.remove(each)
            raise Refusal(f"cannot write {path}: {error.strerror}") from error
