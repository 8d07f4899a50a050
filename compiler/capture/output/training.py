"""What a model that trains may not do, as far as only Python can tell.

Refusals that depend on where gradients flow are in compiler/autodiff/refusals.cc.
"""

from collections.abc import Sequence
from typing import Any

from ..base.errors import Refusal
from ..base.source_lines import defined_at
from ..base.tensor_kinds import is_wrapper
from ..ir.analysis import walk
from ..model.subject import Subject
from ..search.trace import Trace


def check_hooks(subject: Subject) -> None:
    remedy = "remove it, or write it as a torch.autograd.Function"
    for name, module in subject.root.named_modules():
        if module._backward_hooks or module._backward_pre_hooks:
            raise Refusal(f"{name or 'the model'} has a backward hook", remedy)
    for name, parameter in subject.root.named_parameters():
        if parameter._backward_hooks or parameter._post_accumulate_grad_hooks:
            raise Refusal(f"{name} has a hook", "register it on the loaded program's parameter")


def check_wrappers(subject: Subject) -> None:
    """A program has only the tensors inside a subclass, and eager gives those no gradient."""
    for name, parameter in subject.root.named_parameters():
        if is_wrapper(parameter) and parameter.requires_grad:
            reason = f"{name} is a {type(parameter).__name__}, which a program cannot train"
            raise Refusal(reason, "freeze it with requires_grad_(False)")


def check_trainable(traces: Sequence[Trace]) -> None:
    """Takes pruned traces."""
    for trace in traces:
        for stored, value in trace.final.items():
            if stored.is_trainable:
                reason = f"an entry changes {stored.name}, which is trained"
                place = getattr(value.node and value.node.origin, "position", None)
                raise Refusal(reason, "change it between calls, or freeze it", place)
    for body in (trace.body for trace in traces if trace.settings.is_differentiated):
        for node in walk(body):
            # The backward pass may repeat a region.
            if getattr(node.use, "is_random", False) and node not in body.nodes:
                reason = "LibTorch draws random numbers in a loop or branch here"
                place = getattr(node.origin, "position", None)
                raise Refusal(reason, "do that before the entry is called", place)


def refusal_notes(subject: Subject, traces: Sequence[Trace]) -> dict[str, Any]:
    """The source map's keys for the compiler's refusals. Takes assembled traces."""
    traces = [trace for trace in traces if trace.settings.is_differentiated]
    return {
        "state_names": {
            str(leaf.node.sizes[0]): stored.name
            for trace in traces
            for stored, leaf in trace.leaves.items()
            if stored.is_state and leaf.node
        },
        "entry_places": {
            trace.entry_name: str(defined_at(subject.target(trace.case).method) or "")
            for trace in traces
        },
    }
