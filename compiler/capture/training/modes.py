"""Traces the entries again as `train()` or `eval()` would leave the model, where that differs."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from ..errors import Refusal
from ..graphs import Numbering
from ..subject import Subject
from ..trace import Trace


def trace_other_mode(
    subject: Subject, traces: list[Trace], retrace: Callable[[str], list[Trace]]
) -> list[Trace]:
    """Notes the mode in each entry that depends on it. Only evaluation is ever added."""
    modules = [m for m in subject.root.modules() if type(m) is not torch.nn.Module]
    is_training, added = any(module.training for module in modules), []
    named = subject.root.named_modules(remove_duplicate=False)
    frozen = [name for name, module in named if is_training and name and not module.training]
    for name in dict.fromkeys(trace.case.name for trace in traces) if modules else ():
        own = [trace for trace in traces if trace.entry_name == name]
        with _in_mode(subject, not is_training) as keep:
            others = _tried(name, retrace)
            if _meanings(others, numbering := Numbering()) == _meanings(own, numbering):
                continue
            if is_training and others:
                keep()
                added += others
        for trace in own:
            trace.notes["mode"] = "train" if is_training else "eval"
            trace.notes |= {"frozen": frozen} if frozen else {}
    for trace in added:
        trace.suffix = ".eval"
    return added


def _tried(name: str, retrace: Callable[[str], list[Trace]]) -> list[Trace]:
    try:
        return retrace(name)
    except Refusal:
        return []


def _meanings(traces: list[Trace], numbering: Numbering) -> list[object]:
    return [(trace.case.described(), trace.meaning(numbering)) for trace in traces]


@contextmanager
def _in_mode(subject: Subject, is_training: bool) -> Iterator[Callable[[], None]]:
    """What tracing notes about stored tensors is undone too, unless the traces are kept."""
    base = subject.snapshot
    notes = {stored: copy.copy(vars(stored)) for stored in subject.inventory.stored}
    flags = {module: module.training for module in subject.root.modules()}
    subject.root.train(is_training)
    subject.snapshot = subject.look()
    try:
        yield notes.clear
    finally:
        subject.snapshot = base
        base.restore()
        for module, flag in flags.items():
            module.training = flag
        for stored, old in notes.items():
            vars(stored).update(old)
