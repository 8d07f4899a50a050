"""Turns a model and its entries into a graph file."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .cases import Case
from .entries import Entry, Range, TensorSpec, parse_entry
from .errors import Position, Refusal, describe, raised_at
from .graph_file import Captured, assemble
from .signatures import find_target
from .symbols import Undecided
from .trace import Trace, trace
from .weights import Inventory


def capture(
    model: Any, entries: Sequence[str | Entry], dims: Mapping[str, Range] | None = None
) -> Captured:
    """Raises a Refusal for what cannot be compiled."""
    ranges = dict(dims or {})
    inventory = Inventory(model if isinstance(model, torch.nn.Module) else None)
    unsupported: dict[str, list[Position | None]] = {}
    traces: list[Trace] = []
    for given in entries:
        entry = parse_entry(given, ranges) if isinstance(given, str) else given
        target, pending = find_target(model, entry), Case.whole(entry, ranges)
        while pending:
            case = pending.pop(0)
            try:
                with torch.compiler._compile_session_context():
                    traces.append(trace(target, case, inventory, unsupported))
            except Undecided as fork:
                pending += [case.where(fork.condition), case.where(~fork.condition)]
            except Exception as error:
                raise Refusal(describe(error), "", raised_at(error)) from error
    if unsupported:
        raise Refusal(f"cannot compile {', '.join(unsupported)}", "", next(iter(unsupported.values()))[0])
    return assemble(traces, inventory)


def capture_call(model: Any, *inputs: torch.Tensor) -> Captured:
    """Captures `model(*inputs)` as the entry `forward`, for these types and sizes only."""
    specs = {f"x{i}": TensorSpec(x.dtype, tuple(x.shape)) for i, x in enumerate(inputs)}
    return capture(model, [Entry("forward", specs)])
