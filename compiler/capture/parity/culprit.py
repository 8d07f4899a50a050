"""Finds the first module in which a program and eager differ."""

import argparse
import itertools
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..capture import capture
from ..checks.eager import eagerly
from ..entries import Entry, TensorSpec
from ..errors import Refusal
from ..graph_file import NODE_LINE, Captured
from ..structure import rebuilt
from ..subject import Subject
from ..weights import write_safetensors
from .agreement import Judge, copied, duplicate

ROOT = "the model's own code"
_MOST_PROBES = 40


def by_weights(subject: Subject, program: Any) -> str | None:
    theirs = dict(program.named_parameters(remove_duplicate=False))
    theirs |= dict(program.named_buffers(remove_duplicate=False))
    for stored in subject.inventory.registered:
        ours = theirs.get(stored.name)
        if ours is None or stored.is_state or ours.shape != stored.tensor.shape:
            continue
        if not torch.allclose(ours, stored.tensor, 0, 0, equal_nan=True):
            return f"{stored.name.rpartition('.')[0] or ROOT}, where {stored.name} has other values"
    return None


def by_graph(built_path: str, captured: Captured, entry: str) -> str | None:
    """Where the model, traced now, parts from the graph that was built."""
    with open(built_path, encoding="utf-8") as file:
        built = json.load(file)
    ours, theirs = _steps(captured.graph, entry, captured.source_map), _steps(built, entry, None)
    for (text, module, line), (other, _, _) in zip(ours, theirs, strict=False):
        if text != other:
            return f"{module or ROOT}, which computes something else than at build time{line}"
    return None


def _steps(graph: Any, entry: str, source_map: Any) -> Iterator[tuple[str, str, str]]:
    """Each node of the entry's variants, with calls spelled out: its text, module and line."""
    sections = [part for part in graph["ir"].split("\n\n") if part.startswith("func")]

    def function(
        number: int, caller: str, first_caller: str | None
    ) -> Iterator[tuple[str, str, str]]:
        lines = filter(NODE_LINE.match, sections[number].splitlines())
        rows = source_map["functions"][number] if source_map else itertools.repeat([None] * 3)
        for text, (file, line, module) in zip(lines, rows, strict=False):
            name = "" if module is None else source_map["modules"][module]["name"]
            # A shared function's nodes are named after its first call.
            name = caller + name.removeprefix(first_caller) if first_caller else name
            if called := re.search(r"call<(\d+)", text):
                own = "" if module is None else source_map["modules"][module]["name"]
                yield from function(int(called[1]), name, firsts.setdefault(called[1], own))
            elif not re.search(r"= (weight|state)<", text):
                place = "" if file is None else f" ({source_map['files'][file]}:{line})"
                yield re.sub(r"%\d+|\bs\d+|\(%.*?\)", "", text).strip(), name, place

    firsts: dict[str, str] = {}
    for each in graph["entries"]:
        for variant in each["variants"]:
            steps = list(function(variant["function"], "", None))
            yield from steps if each["name"] == entry else ()


def by_probing(options: argparse.Namespace, model: Any, run: Callable[[Any], Any]) -> str | None:
    """Compiles modules one at a time, from the outermost, and gives each its inputs in eager."""
    if not isinstance(model, torch.nn.Module):
        return None
    calls = _first_calls(duplicate(model), run)
    modules, found, probes = dict(model.named_modules()), "", 0
    for name, arguments in calls.items():
        if found and not name.startswith(f"{found}."):
            break
        if probes < _MOST_PROBES and _parent(name, calls) == found:
            probes += 1
            if _differs(options, modules[name], *arguments):
                found = name
    return found or None


def _parent(name: str, calls: dict[str, Any]) -> str:
    name = name.rpartition(".")[0]
    return name if not name or name in calls else _parent(name, calls)


def _first_calls(model: torch.nn.Module, run: Callable[[Any], Any]) -> dict[str, Any]:
    calls: dict[str, Any] = {}

    def recorder(name: str) -> Callable[..., None]:
        def record(module: Any, args: Any, kwargs: Any) -> None:
            if name not in calls:
                calls[name] = copied((args, kwargs))

        return record

    for name, module in itertools.islice(model.named_modules(), 1, None):
        module.register_forward_pre_hook(recorder(name), with_kwargs=True)
    run(model)
    return calls


def _differs(options: argparse.Namespace, module: Any, args: Any, kwargs: Any) -> bool:
    import ingot

    def spec(path: tuple[Any, ...], item: Any) -> Any:
        return TensorSpec(item.dtype, tuple(item.shape)) if torch.is_tensor(item) else item

    def call(model: Any, arguments: dict[str, Any]) -> Any:
        with eagerly(Subject(model)):
            return model(*arguments["args"], **arguments["kwargs"])

    arguments, probe = {"args": args, "kwargs": kwargs}, duplicate(module)
    try:
        entry = Entry("forward", rebuilt(arguments, spec, ("arguments",)))
        captured = capture(lambda args, kwargs: probe(*args, **kwargs), [entry])
    except Refusal:
        return False
    with tempfile.TemporaryDirectory() as folder:
        ours = ingot.load(_built(options, captured, folder)).forward(**copied(arguments))
    eager = call(duplicate(module), copied(arguments))
    return Judge(call, module, arguments).difference(ours, eager) is not None


def _built(options: argparse.Namespace, captured: Captured, folder: str) -> str:
    graph, weights, code, program = (os.path.join(folder, name) for name in "gwcp")
    with open(graph, "w", encoding="utf-8") as text, open(weights, "wb") as file:
        text.write(captured.graph_text())
        write_safetensors(captured.tensors, file)
    compile_ = [options.compiler, "--graph", graph, "--out-code", code, "--cache", folder]
    pack = [
        options.command,
        "pack",
        "--code",
        code,
        "--captured-weights",
        weights,
        "--out",
        program,
    ]
    for command in (compile_, pack):
        subprocess.run(command, check=True, capture_output=True)
    return program
