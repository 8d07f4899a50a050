"""Traces the entries again as `train()` or `eval()` would leave the model, where that differs."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import nn

from ..base.errors import Refusal
from ..ir.analysis import Numbering
from ..model.subject import SEED_NAME, Subject
from ..model.tensor_files import tensor_bytes
from .trace import Trace


@functools.cache
def _names_the_mode(kind: type) -> bool:
    """Whether a method of the class, outside `torch.nn`, may ask for `training`."""
    bases = [base for base in kind.__mro__ if not base.__module__.startswith("torch.nn.")]
    members = (item for base in bases for item in vars(base).values())
    functions = (inspect.unwrap(item) for item in members if inspect.isfunction(item))
    return any(inspect.isfunction(f) and "training" in f.__code__.co_names for f in functions)


def _may_mind_the_mode(module: torch.nn.Module) -> bool:
    if isinstance(module, torch.jit.ScriptModule):
        return "training" in getattr(module, "code", "")
    if isinstance(module, nn.modules.dropout._DropoutNd):
        return module.p > 0
    if isinstance(module, nn.RNNBase | nn.MultiheadAttention):
        return module.dropout > 0
    if isinstance(module, nn.modules.batchnorm._NormBase):
        return module.track_running_stats
    return isinstance(module, nn.RReLU) or _names_the_mode(cast(Any, type(module)))


def trace_other_mode(
    subject: Subject, traces: list[Trace], retrace: Callable[[str], list[Trace]], trains: bool
) -> list[Trace]:
    """Notes the mode in each entry that depends on it. A program that trains gains evaluation."""
    modules = [m for m in _with_a_mode(subject) if type(m) is not torch.nn.Module]
    is_training, added = any(module.training for module in modules), []
    if not trains and not any(map(_may_mind_the_mode, modules)):
        return []
    if not trains and not is_training:
        # Few callers ask such a program to train, so no build pays for a second trace.
        for trace in traces:
            trace.notes["mode"] = "eval"
        return []
    named = subject.root.named_modules(remove_duplicate=False)
    frozen = [name for name, module in named if is_training and name and not _is_training(module)]
    for name in dict.fromkeys(trace.case.name for trace in traces) if modules else ():
        own = [trace for trace in traces if trace.entry_name == name]
        with _undoing_the_mode(subject) as keep:
            is_switched = _switch(subject, not is_training, trains)
            others = _tried(name, retrace) if is_switched else []
            if _meanings(others, numbering := Numbering()) == _meanings(own, numbering):
                continue
            if trains and is_training and others:
                keep()
                added += others
        for trace in own:
            trace.notes["mode"] = "train" if is_training else "eval"
            trace.notes |= {"frozen": frozen} if frozen else {}
    for trace in added:
        trace.suffix = ".eval"
    _note_statistics(subject, traces, added)
    return added


def _note_statistics(subject: Subject, traces: list[Trace], for_eval: list[Trace]) -> None:
    """The state that training learns is the model's, as its weights are. The rest is one user's."""
    learning = [trace for trace in traces if trace.notes.get("mode") == "train"]
    replaced = {trace.case.name for trace in for_eval}
    serving = for_eval + [trace for trace in traces if trace.case.name not in replaced]
    norms = [m for m in subject.root.modules() if isinstance(m, nn.modules.batchnorm._NormBase)]
    # An entry may clear a norm's statistics, which then are still the model's.
    of_norms = {subject.inventory.find(b).name for norm in norms for b in norm.buffers(False)}
    learned = _written(learning) - (_written(serving) - of_norms) - {SEED_NAME}
    for trace in learning if learned else ():
        trace.notes["statistics"] = sorted(learned)


def _written(traces: list[Trace]) -> set[str]:
    return {name for trace in traces for name in trace.noted_structure().get("writes", ())}


def _with_a_mode(subject: Subject) -> list[nn.Module]:
    """A frozen script has none."""
    return [module for module in subject.root.modules() if hasattr(module, "training")]


def _is_training(module: nn.Module) -> bool:
    return bool(getattr(module, "training", False))


def _switch(subject: Subject, is_training: bool, calls_train: bool) -> bool:
    """False if the model's own `train` fails, or changes tensors, as by merging an adapter."""
    modules = _with_a_mode(subject)
    is_plain = all(getattr(m.train, "__func__", None) is nn.Module.train for m in modules)
    if is_plain or not calls_train:
        for module in modules:
            module.training = is_training
    else:
        tensors = [stored.tensor for stored in subject.inventory.stored]
        saved = [(tensor, tensor.data, tensor.detach().clone()) for tensor in tensors]
        try:
            subject.root.train(is_training)
        except Exception:
            return False
        finally:
            changed = [row for row in saved if tensor_bytes(row[0]) != tensor_bytes(row[2])]
            for tensor, data, value in changed:
                tensor.data = data.copy_(value)
        if changed:
            return False
    subject.snapshot = subject.look()
    return True


def _tried(name: str, retrace: Callable[[str], list[Trace]]) -> list[Trace]:
    try:
        return retrace(name)
    except Refusal:
        return []


def _meanings(traces: list[Trace], numbering: Numbering) -> list[object]:
    return [(trace.case.described(), trace.meaning(numbering)) for trace in traces]


@contextmanager
def _undoing_the_mode(subject: Subject) -> Iterator[Callable[[], None]]:
    """What tracing notes about stored tensors is undone too, unless the traces are kept."""
    base = subject.snapshot
    undone = [subject.inventory.notes()]
    flags = {module: module.training for module in _with_a_mode(subject)}
    try:
        yield undone.clear
    finally:
        subject.snapshot = base
        base.restore()
        for module, flag in flags.items():
            module.training = flag
        for notes in undone:
            subject.inventory.restore(notes)
