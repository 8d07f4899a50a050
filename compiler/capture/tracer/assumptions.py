"""What a trace takes for granted about the caller's tensors, besides their types and sizes."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import torch

from ..base.source_lines import Position


@dataclass
class Assumptions:
    """Inputs go by their numbers. `inputs` has the tensor that stands for each."""

    inputs: dict[int, torch.Tensor] = field(default_factory=dict)
    distinct: set[tuple[int, int]] = field(default_factory=set)
    starts_storage: set[int] = field(default_factory=set)
    needs_no_gradient: set[int] = field(default_factory=set)
    # Whether other strides of the inputs could change the trace. A second trace then tells.
    minds_strides: bool = False
    # What `is_contiguous` answers where eager's strides are not certain.
    contiguity: bool = True
    # Where the model asked whether a tensor is contiguous, and eager may answer either way.
    open_contiguity: list[Position | None] = field(default_factory=list)
    _identified: set[int] = field(default_factory=set)

    def number_of(self, tensor: Any) -> int | None:
        return next((number for number, given in self.inputs.items() if given is tensor), None)

    def note_comparison(self, a: Any, b: Any) -> None:
        """Of `a is b`."""
        first, second = self.number_of(a), self.number_of(b)
        if first is None or second is None or first == second:
            return
        ours, theirs = a.traced_view.type, b.traced_view.type
        if (ours.dtype, len(ours.shape)) == (theirs.dtype, len(theirs.shape)):
            self.distinct.add((min(first, second), max(first, second)))

    def note_identity(self, tensor: Any) -> None:
        """Of `id` or `hash`, which can be compared with any other."""
        if (number := self.number_of(tensor)) is not None:
            self._identified.add(number)
            for a, b in itertools.combinations(self._identified, 2):
                self.note_comparison(self.inputs[a], self.inputs[b])

    def note_offset(self, storage: object) -> None:
        inputs: dict[int, Any] = self.inputs
        self.starts_storage |= {n for n, x in inputs.items() if x.traced_view.storage is storage}
