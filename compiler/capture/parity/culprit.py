"""Finds the first module in which a program and eager differ."""

import argparse
import copy
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from ..base.errors import Refusal
from ..base.forking import forked
from ..base.source_lines import Position
from ..model.tensor_files import write_safetensors
from ..verify import judge
from ..verify.captured import Captured
from ..verify.comparison import Comparison, Difference
from ..verify.culprit import ROOT, Place, first_difference, mismatch
from ..verify.graph import Graph, Variant
from ..verify.interpreter import Interpreter
from ..verify.ir_parser import Node
from ..verify.outcomes import Interpreted, Outcome, Refused
from ..verify.rounding import Float64Interpreter
from .program import Compiled

_MOST_PROBES = 64


def explain(
    options: argparse.Namespace, captured: Captured, comparison: Comparison, difference: Difference
) -> Refusal:
    """Tries the weights, then the graph, then the compiler."""
    if name := forked(lambda: _other_weight(options, comparison)):
        refusal = mismatch(comparison, difference, None)
        module = name.rpartition(".")[0] or ROOT
        refusal.details.append(
            f"The first difference is in {module}, where {name} has other values."
        )
        return refusal
    graph = comparison.graph
    of_graph = replace(
        comparison, candidate=lambda t: Interpreted(graph, graph.interpreter(Interpreter, t))
    )
    if (found := of_graph.run().difference) is not None:
        refusal = mismatch(comparison, difference, first_difference(of_graph, found))
        refusal.details.append("The graph that was built differs from eager too.")
        return refusal
    place = forked(lambda: _miscompiled(options, captured, comparison, difference))
    refusal = mismatch(comparison, difference, place)
    refusal.details.append("The graph agrees with eager, but the compiled code does not.")
    return refusal


def _other_weight(options: argparse.Namespace, comparison: Comparison) -> str | None:
    theirs = Compiled(comparison.graph, options.program, options.device).tensors()
    for name, tensor in comparison.reference.tensors().items():
        ours = theirs.get(name)
        is_comparable = ours is not None and (ours.dtype, ours.shape) == (
            tensor.dtype,
            tensor.shape,
        )
        if (
            ours is not None
            and is_comparable
            and not torch.allclose(ours, tensor, 0, 0, equal_nan=True)
        ):
            return name
    return None


def _probes(captured: Captured, variant: Variant) -> list[tuple[Node, Place]]:
    """The last floating value of each module's call, among the variant's outermost nodes."""
    source_map, found = captured.source_map, {}
    rows = source_map["functions"][variant.described["function"]]
    places = dict(zip(variant.body.walk(), rows, strict=True))
    for node in variant.body.nodes:
        file, line, module = places[node]
        if node.types and node.types[0].dtype.is_floating_point and module is not None:
            position = None if file is None else Position(source_map["files"][file], line)
            found[module] = node, Place(source_map["modules"][module]["name"], position)
    order = {node: number for number, node in enumerate(variant.body.nodes)}
    probes = sorted(found.values(), key=lambda probe: order[probe[0]])
    return probes[:: len(probes) // _MOST_PROBES + 1]


def _returning(graph: Graph, variant: Variant, nodes: list[Node]) -> Graph:
    """A graph of only this variant, which returns the values of these nodes."""
    file, described = copy.copy(graph.file), copy.deepcopy(variant.described)
    declarations, *functions = re.split(r"(?m)^(?=func)", file["ir"])
    results = f"  return({', '.join(node.results[0] for node in nodes)})"
    number = described["function"]
    functions[number] = re.sub(r"(?m)^  return\(.*\)(?=\n\})", results, functions[number])
    described["written_inputs"] = []
    described["structure"]["result"] = {"tuple": [{"tensor": i} for i in range(len(nodes))]}
    file["ir"] = declarations + "".join(functions[: number + 1])
    file["entries"] = [{"name": variant.entry, "variants": [described]}]
    return Graph(file)


def _miscompiled(
    options: argparse.Namespace, captured: Captured, comparison: Comparison, difference: Difference
) -> Place | None:
    """Compiles the variant again with its modules' results as outputs."""
    attempt = difference.history[-1]
    call = comparison.calls[attempt.number]
    if call.variant is None or "." in call.entry or not (probes := _probes(captured, call.variant)):
        return None
    graph = _returning(comparison.graph, call.variant, [node for node, _ in probes])
    tensors = comparison.start()

    def interpreted(*kind: Any) -> Outcome:
        interpreter = graph.interpreter(kind[0], tensors, *kind[1:])
        return Interpreted(graph, interpreter)(call, comparison.arguments(attempt))

    def runs(name: str) -> Iterator[torch.Tensor]:
        for seed, noise in enumerate((0, *judge.NOISES)):
            yield interpreted(Float64Interpreter, noise, seed).tensors[name]

    try:
        with tempfile.TemporaryDirectory() as folder:
            program = Compiled(graph, _built(options, graph, dict(tensors), folder), "cpu")
            ours, right = program(call, comparison.arguments(attempt)), interpreted(Interpreter)
    except (Refused, subprocess.CalledProcessError):
        return None
    has_levels = call.variant.has_levels
    for name, (_, place) in zip(right.tensors, probes, strict=False):
        pair = ours.tensors[name], right.tensors[name]
        if judge.differing(*pair, runs(name), has_levels=has_levels) is not None:
            return place
    return None


def _built(
    options: argparse.Namespace, graph: Graph, tensors: dict[str, torch.Tensor], folder: str
) -> str:
    text, weights, code, program = (os.path.join(folder, name) for name in "gwcp")
    with open(text, "w", encoding="utf-8") as graph_file, open(weights, "wb") as weights_file:
        json.dump(graph.file, graph_file)
        write_safetensors(tensors, weights_file)
    compile_ = [options.compiler, "--graph", text, "--out-code", code, "--cache", "none"]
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
