"""Traces a model and writes its graph file, its weights and its source map."""

import argparse
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import torch

from ..adapters.autograd_functions import function_patches
from ..adapters.source.rewriting import compile_source
from ..base.errors import Kind, Refusal, describe, interrupts, reporting
from ..base.patching import patched
from ..base.private_api import check_private_api
from ..base.source_lines import raised_at
from ..checkpoints import choosing
from ..checkpoints.hooks import hook_computes, load_hook
from ..checkpoints.reading import StateDict
from ..checkpoints.saved_names import saved_names
from ..model.construction import Construction, is_unwritten
from ..model.devices import cuda_patches, unseen
from ..model.hub_cache import missing_from_hub
from ..model.loading import Loaded, model_parser
from ..model.module_root import root_module
from ..model.paths import shown, without_root
from ..model.sandbox import Sandbox, sandbox_patches
from ..model.seeding import seed_everything, seeding_patches
from ..model.tensor_files import write_safetensors
from ..output.capture import capture
from ..output.graph_file import Captured


@dataclass
class _Weights:
    """How the model came by its weights."""

    # Whether files are to supply them when the program is packed.
    come_later: bool
    on_meta: list[str] = field(default_factory=list)
    state_dict: StateDict | None = None


def export_parser() -> argparse.ArgumentParser:
    parser = model_parser(__doc__)
    for flag in ("out-graph", "out-weights", "out-source-map"):
        parser.add_argument(f"--{flag}", required=True)
    # Without the files themselves, a model that has a load hook gives only empty outputs.
    parser.add_argument("--external-weights", action="store_true")
    choosing.add_flags(parser)
    parser.add_argument("--out-state-dict")
    return parser


def main(arguments: list[str]) -> int:
    options = export_parser().parse_args(arguments)
    return reporting(options.label, lambda: _export(options))


def _export(options: argparse.Namespace) -> None:
    if options.fallback not in ("", "libtorch"):
        raise Refusal(
            f"{{fallback}} is {options.fallback!r}",
            "the only one is libtorch",
            kind=Kind.DECLARATION,
        )
    check_private_api()
    if result := capture_loaded(options, Loaded(options, compile_source)):
        _write_outputs(options, *result)
    else:
        paths = options.out_weights, options.out_source_map, options.out_graph
        _write_all(dict.fromkeys(paths, lambda file: None))


def capture_loaded(options: argparse.Namespace, loaded: Loaded) -> tuple[Captured, _Weights] | None:
    """Makes the model and captures it. None if its load hook has to wait for the weights files.

    Tests enter here too, and run eager afterwards, so no patch may outlast this.
    """
    patches = [*sandbox_patches(), *cuda_patches(), *seeding_patches()]
    with patched(patches + (function_patches() if options.backward else [])):
        seed_everything()
        return _capture(options, loaded)


def _capture(options: argparse.Namespace, loaded: Loaded) -> tuple[Captured, _Weights] | None:
    construction = Construction()
    # A build rule declares every file that the model reads; `ingot build` need not.
    declared = options.src + options.data + ([options.hub_cache] if options.hub_cache else [])
    sandbox = Sandbox(declared if options.label else None, options.root)
    weights = _Weights(options.external_weights)
    with _making(options, sandbox, construction):
        model = loaded.make_model()
    root = root_module(model)
    hook = load_hook(root)
    if hook and options.external_weights and not options.weights:
        return None
    with _making(options, sandbox, construction):
        if options.external_weights:
            weights.on_meta = construction.meta_tape.materialise(root)
        if hook and options.weights:
            weights.come_later, weights.state_dict = False, choosing.load_weights(root, options)
        examples = loaded.make_examples(model)
    if weights.come_later:
        _check_loadable(model)
    loading: dict[str, Any] = {"hook": hook, "hook_computes": hook and hook_computes(root)}
    with _users_code(options, sandbox):
        captured = capture(
            *(model, loaded.entries, loaded.dims, examples, bool(options.fallback)),
            *(options.backward, options.max_state_length),
        )
    loading |= {"ignored": captured.ignored_names, "saved_names": saved_names(root)}
    if any(loading.values()):
        captured.graph["loading"] = {key: value for key, value in loading.items() if value}
    construction.check_written(
        s for s in captured.read if not weights.come_later or s.kind == "constant"
    )
    later = [s for s in captured.read if weights.come_later and s.kind != "constant"]
    captured.source_map |= {
        "unwritten": [stored.name for stored in later if is_unwritten(stored.tensor)],
        "makes_on_cuda": construction.names_cuda,
        "makes_on_meta": bool(weights.on_meta),
        "has_state_dict": weights.state_dict is not None,
    }
    return captured, weights


@contextmanager
def _making(
    options: argparse.Namespace, sandbox: Sandbox, construction: Construction
) -> Iterator[None]:
    try:
        with _users_code(options, sandbox), unseen(construction):
            yield
    except (Exception, SystemExit) as error:
        raise _explained(options, error) from error


@contextmanager
def _users_code(options: argparse.Namespace, sandbox: Sandbox) -> Iterator[None]:
    try:
        with sandbox.entered(), interrupts():
            yield
    except Refusal as refusal:
        if isinstance(refusal.__cause__, ModuleNotFoundError | FileNotFoundError):
            raise _explained(options, refusal.__cause__) from refusal.__cause__
        raise
    except SystemExit as error:
        raise _explained(options, error) from error


def _explained(options: argparse.Namespace, error: BaseException) -> Refusal:
    position = raised_at(error)
    if refusal := missing_from_hub(error, is_rule=bool(options.label)):
        return refusal
    if isinstance(error, ModuleNotFoundError) and error.name:
        reason, remedy = f"no module {error.name} is declared", "add it to {srcs or deps}"
    elif isinstance(error, FileNotFoundError):
        name = shown(os.fsdecode(error.filename), options.root) if error.filename else ""
        reason = f"there is no file {name}" if name else without_root(describe(error), options.root)
        remedy = "add it to {data}, and open it relative to __file__"
    else:
        return Refusal(without_root(describe(error), options.root), "", position, Kind.MODEL_ERROR)
    return Refusal(reason, remedy, position, Kind.DECLARATION)


def _check_loadable(model: Any) -> None:
    tensors = model.state_dict(keep_vars=True) if isinstance(model, torch.nn.Module) else {}
    for name, tensor in tensors.items():
        if torch.is_tensor(tensor) and tensor.is_complex():
            reason = f"{name} is complex, so {{weights}} cannot supply it"
            raise Refusal(reason, "store it as pairs of floats, and use torch.view_as_complex")


def _write_outputs(options: argparse.Namespace, captured: Captured, weights: _Weights) -> None:
    tensors = captured.beyond_files() if weights.come_later else captured.tensors
    source_map = json.dumps(captured.source_map, separators=(",", ":"))
    writers: dict[str, Callable[[BinaryIO], object]] = {
        options.out_weights: lambda file: write_safetensors(tensors, file),
        options.out_source_map: lambda file: file.write(source_map.encode()),
        options.out_graph: lambda file: file.write(captured.graph_text().encode()),
    }
    if weights.state_dict is not None:
        writers[options.out_state_dict] = lambda file: torch.save(weights.state_dict, file)
    _write_all(writers)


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
