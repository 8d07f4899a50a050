"""Traces a model and writes its graph file, its weights and its source map."""

import argparse
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import torch

from .capture import capture
from .construction import Construction, is_unwritten
from .devices import replace_cuda_api, unseen
from .errors import Kind, Refusal, describe, interrupts, raised_at, reporting
from .graph_file import Captured
from .loading import Loaded, model_parser
from .private_api import check_private_api
from .sandbox import Sandbox, shown
from .source.rewriting import compile_source
from .tensor_files import write_safetensors
from .training.functions import intercept_functions


def main(arguments: list[str]) -> int:
    parser = model_parser(__doc__)
    for flag in ("out-graph", "out-weights", "out-source-map"):
        parser.add_argument(f"--{flag}", required=True)
    parser.add_argument("--external-weights", action="store_true")
    options = parser.parse_args(arguments)
    return reporting(options.label, lambda: _export(options))


def _export(options: argparse.Namespace) -> None:
    if options.fallback not in ("", "libtorch"):
        raise Refusal(
            f"{{fallback}} is {options.fallback!r}",
            "the only one is libtorch",
            kind=Kind.DECLARATION,
        )
    check_private_api()
    loaded, construction = Loaded(options, compile_source), Construction()
    # A build rule declares every file that the model reads; `ingot build` need not.
    sandbox = Sandbox(options.src + options.data if options.label else None)
    sandbox.install()
    replace_cuda_api()
    if options.backward:
        intercept_functions()
    try:
        with _users_code(sandbox), unseen(construction):
            model, examples = loaded.make()
    except (Exception, SystemExit) as error:
        raise _explained(error) from error
    if options.external_weights:
        _check_loadable(model)
    with _users_code(sandbox):
        captured = capture(
            model, loaded.entries, loaded.dims, examples, bool(options.fallback), options.backward
        )
    _write_outputs(options, captured, construction)


@contextmanager
def _users_code(sandbox: Sandbox) -> Iterator[None]:
    sandbox.is_on = True
    try:
        with interrupts():
            yield
    except Refusal as refusal:
        if isinstance(refusal.__cause__, ModuleNotFoundError | FileNotFoundError):
            raise _explained(refusal.__cause__) from refusal.__cause__
        raise
    except SystemExit as error:
        raise _explained(error) from error
    finally:
        sandbox.is_on = False


def _explained(error: BaseException) -> Refusal:
    position = raised_at(error)
    if isinstance(error, ModuleNotFoundError) and error.name:
        reason, remedy = f"no module {error.name} is declared", "add it to {srcs or deps}"
    elif isinstance(error, FileNotFoundError):
        name = shown(os.fsdecode(error.filename)) if error.filename else None
        reason = f"there is no file {name}" if name else describe(error)
        remedy = "add it to {data}, and open it relative to __file__"
    else:
        return Refusal(describe(error), "", position, Kind.MODEL_ERROR)
    return Refusal(reason, remedy, position, Kind.DECLARATION)


def _check_loadable(model: Any) -> None:
    tensors = model.state_dict(keep_vars=True) if isinstance(model, torch.nn.Module) else {}
    for name, tensor in tensors.items():
        if torch.is_tensor(tensor) and tensor.is_complex():
            reason = f"{name} is complex, so {{weights}} cannot supply it"
            raise Refusal(reason, "store it as pairs of floats, and use torch.view_as_complex")


def _write_outputs(
    options: argparse.Namespace, captured: Captured, construction: Construction
) -> None:
    ours = [s for s in captured.read if s.kind == "constant" or not options.external_weights]
    construction.check_written(ours)
    tensors = captured.constants() if options.external_weights else captured.tensors
    unwritten = [
        s.name for s in captured.read if options.external_weights and is_unwritten(s.tensor)
    ]
    notes = {"unwritten": unwritten, "makes_on_cuda": construction.names_cuda}
    source_map = json.dumps(captured.source_map | notes, separators=(",", ":"))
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
            reason = f"cannot write {path}: {error.strerror}"
            raise Refusal(
                reason, "make room, or name another folder", kind=Kind.DECLARATION
            ) from error
