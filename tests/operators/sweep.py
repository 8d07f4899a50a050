"""Runs OpInfo samples through Ingot. Each ends right, refused, or wrong."""

import contextlib
import enum
import random
import tempfile
import traceback
from dataclasses import dataclass

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from compiler.capture.base.errors import Refusal
from compiler.capture.model.entries import Entry, TensorSpec, dimension
from compiler.capture.model.subject import SEED_NAME

from . import runners
from .agreement import assert_agree, assert_same_zeros, tensors_in
from .draws import assert_same_distribution
from .samples import Sample

_SAMPLES_IN_A_PROGRAM = 100
_DRAWS = 80


class Verdict(enum.Enum):
    RIGHT = "right"
    REFUSED = "refused"
    WRONG = "wrong"


@dataclass
class Outcome:
    sample: Sample
    verdict: Verdict
    reason: str = ""


def mistakes_in(outcomes):
    return [f"{o.sample.label}: {o.reason}" for o in outcomes if o.verdict is Verdict.WRONG]


class _StableSorts(TorchDispatchMode):
    """An unstable sort may order equal elements in any way. Ours is the stable order."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.overloadpacket is not torch.ops.aten.sort:
            return op(*args, **kwargs or {})
        options = dict(zip(("dim", "descending"), args[1:], strict=False)) | (kwargs or {})
        return torch.sort(args[0], **options | {"stable": True})


def _entry(name, sample, dynamic):
    """With `dynamic`, one of the first input's sizes is a dimension, wherever it appears."""
    sizes = [n for x in sample.inputs[:1] for n in x.shape if n > 1 and dynamic]
    varied = random.Random(sample.label).sample(sizes, min(len(sizes), 1))
    arguments = {
        f"x{i}": TensorSpec(
            x.dtype, tuple(dimension(f"N{n}") if n in varied else n for n in x.shape)
        )
        for i, x in enumerate(sample.inputs)
    }
    return Entry(name, arguments), {f"N{n}": (n, n + 20) for n in varied}


def _capture(samples, dynamic):
    """One program, in which the i-th sample is the entry `sample_i`."""
    functions = {f"sample_{i}": sample.function for i, sample in enumerate(samples)}
    entries, dims = [], {}
    for name, sample in zip(functions, samples, strict=True):
        entry, own = _entry(name, sample, dynamic)
        entries.append(entry)
        dims |= own
    return runners.capture(functions, entries, dims)


def _draws(captured, entry):
    (described,) = (each for each in captured.graph["entries"] if each["name"] == entry)
    return any(SEED_NAME in v["structure"].get("writes", ()) for v in described["variants"])


def assert_draws_alike(sample, run, entry):
    def stacked(function):
        calls = [tensors_in(function(*(x.clone() for x in sample.inputs))) for _ in range(_DRAWS)]
        return [torch.stack(results) for results in zip(*calls, strict=True)]

    ours = stacked(lambda *inputs: run(entry, list(inputs)))
    for pair in zip(ours, stacked(sample.function), strict=True):
        assert_same_distribution(*pair)


def _judge(sample, captured, run, entry):
    try:
        if _draws(captured, entry):
            assert_draws_alike(sample, run, entry)
            return Outcome(sample, Verdict.RIGHT)
        actual = run(entry, [x.clone() for x in sample.inputs])
        with _StableSorts() if "sort" in sample.operator else contextlib.nullcontext():
            assert_agree(actual, sample.function, sample.inputs)
        if sample.signed_zeros:
            assert_same_zeros(actual, sample.expected)
    except Exception as error:
        return Outcome(sample, Verdict.WRONG, "".join(traceback.format_exception_only(error)))
    return Outcome(sample, Verdict.RIGHT)


def interpret(sample, dynamic=False):
    try:
        captured = _capture([sample], dynamic)
    except Refusal as refusal:
        return Outcome(sample, Verdict.REFUSED, refusal.message(""))
    return _judge(sample, captured, runners.interpreted(captured), "sample_0")


def run_compiled(samples, dynamic=False, **options):
    """Builds samples that are not refused into one program, or into more if that fails."""
    if not samples:
        return []
    with tempfile.TemporaryDirectory() as folder:
        try:
            captured = _capture(samples, dynamic)
            run = runners.compiled(captured, folder, **options)
        except AssertionError as error:
            if len(samples) == 1:
                return [Outcome(samples[0], Verdict.WRONG, str(error))]
            halves = samples[: len(samples) // 2], samples[len(samples) // 2 :]
            return [
                outcome for half in halves for outcome in run_compiled(half, dynamic, **options)
            ]
        return [_judge(sample, captured, run, f"sample_{i}") for i, sample in enumerate(samples)]


def sweep(samples, dynamic=False, compile=True, **options):
    """Yields an outcome for each sample. What the interpreter gets right is compiled too."""
    waiting = []
    for sample in samples:
        outcome = interpret(sample, dynamic)
        if compile and outcome.verdict is Verdict.RIGHT:
            waiting.append(sample)
        else:
            yield outcome
        if len(waiting) == _SAMPLES_IN_A_PROGRAM:
            yield from run_compiled(waiting, dynamic, **options)
            waiting = []
    yield from run_compiled(waiting, dynamic, **options)
