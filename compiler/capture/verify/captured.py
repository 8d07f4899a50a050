"""What capture wrote, and the weights with which it is verified."""

import argparse
import json
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..base.tensor_kinds import is_dense
from ..model.tensor_files import map_safetensors
from .graph import Graph
from .ir_parser import evaluate
from .reference import Reference

_ELEMENTS_AT_ONCE = 1 << 20


def add_flags(parser: argparse.ArgumentParser) -> None:
    for flag in ("graph", "captured-weights", "source-map"):
        parser.add_argument(f"--{flag}", required=True)


class Captured:
    def __init__(self, options: argparse.Namespace) -> None:
        with open(options.graph, "rb") as graph, open(options.source_map, "rb") as source_map:
            self.graph = Graph(json.load(graph))
            self.source_map: dict[str, Any] = json.load(source_map)
        self.tensors = map_safetensors(options.captured_weights)

    @property
    def weight_bytes(self) -> int:
        types = self.graph.module.weights + self.graph.module.states
        return sum(math.prod(evaluate(t.sizes, {})) * t.dtype.itemsize for t in types)

    @torch.no_grad()
    def load_into(self, reference: Reference) -> bool:
        """Gives the model the program's weights. False if a weights file is to supply those."""
        own, has_all = reference.tensors(), True
        for key in reference.graph_tensors(self.graph, self.tensors):
            group, _, number = key.partition(".")
            row = self.graph.file[f"{group}s"][int(number)]
            if row["kind"] == "constant":
                continue
            tensor, has_all = own[row["names"][0]], has_all and key in self.tensors
            if key in self.tensors and not torch.equal(tensor, self.tensors[key]):
                tensor.copy_(self.tensors[key])
            elif row["names"][0] in self.source_map["unwritten"]:
                tensor.zero_()
        return has_all


def uniform_parameters(tensors: Mapping[str, Tensor]) -> list[Tensor]:
    """Such as fresh norms and biases, whose ones and zeros would hide mistakes."""
    parameters = {id(x): x for x in tensors.values() if isinstance(x, torch.nn.Parameter)}
    floats = [x for x in parameters.values() if x.is_floating_point() and is_dense(x)]
    rows = [(x, x.detach().view(-1)) for x in floats if x.numel() and x.is_contiguous()]
    return [x for x, row in rows if row[0] == row[-1] and row.min() == row.max()]


@torch.no_grad()
def vary(parameters: list[Tensor]) -> None:
    generator = torch.Generator().manual_seed(0)
    for parameter in parameters:
        # A matrix's rows keep a sum near 0, and a scale or a variance stays positive.
        width = parameter[0].numel() if parameter.dim() > 1 else 1
        for part in parameter.view(-1).split(_ELEMENTS_AT_ONCE):
            noise = torch.rand(part.shape, generator=generator, device="cpu")
            part += (noise - 0.5) / math.sqrt(width) if width > 1 else noise / 4
