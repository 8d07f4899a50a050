"""What the benchmark runs: each model, how Ingot declares it, and its inputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from torch import nn

from . import pretrained, workloads
from .workloads import WORKLOADS, Inputs

BATCH = "B=1..256"
STEPS = "T=1..4096"


@dataclass(frozen=True)
class Case:
    model: Callable[[], nn.Module]
    inputs: Callable[[], Inputs]
    entry: str
    dims: tuple[str, ...]
    # Gives the model its published weights, where it has them.
    load: Callable[[nn.Module], None] | None = None


def _workload(name: str, arguments: str, *dims: str) -> Callable[..., Case]:
    factory, inputs = WORKLOADS[name]

    def case(model_sizes: dict[str, int] | None = None, **sizes: int) -> Case:
        model = partial(factory, **(model_sizes or {}))
        return Case(model, partial(inputs, **sizes), f"forward({arguments})", (BATCH, *dims))

    return case


def _minilm(length: int) -> Case:
    entry = "forward(ids: i64[B, L], mask: i64[B, L])"
    inputs = partial(WORKLOADS["encoder"][1], length=length)
    return Case(pretrained.minilm, inputs, entry, (BATCH, "L=1..512"), pretrained.load_minilm)


def _resnet18(batch: int) -> Case:
    return replace(_convnet(batch=batch), load=pretrained.load_resnet18)


def _narrow_mlp() -> Case:
    model = partial(WORKLOADS["mlp"][0], width=100)
    return Case(model, partial(workloads._uniform, 3, 100), "forward(input: f32[B, 100])", (BATCH,))


def _topk(k: int, rows: int, length: int) -> Case:
    model, inputs = partial(workloads.TopK, k), partial(workloads.distinct_scores, rows, length)
    return Case(model, inputs, f"forward(x: f32[B, {length}])", ("B=1..65536",))


_gated = _workload("gated_rnn", "x: f32[T, B, 140]", STEPS)
_stacked = _workload("stacked_rnn", "x: f32[B, T, 64]", STEPS)
_encoder = _workload("encoder", "ids: i64[B, L], mask: i64[B, L]", "L=1..512")
_convnet = _workload("convnet", "input: f32[B, 3, 224, 224]")

WORKLOAD_CASES = {
    "stacked_rnn": _stacked(),
    "inplace_rnn": _workload("inplace_rnn", "x: f32[B, T, 2]", STEPS)(),
    "gated_rnn": _gated(),
    "encoder": _encoder(),
    "convnet": _convnet(),
    "mlp": _workload("mlp", "input: f32[B, 256]")(),
    "two_entry": _workload("two_entry", "x: f32[B, 64]")(),
    "neuron": _workload("neuron", "x: f32[B, 5]")(),
}

CASES = {
    **WORKLOAD_CASES,
    "stacked_rnn_256": _stacked(steps=256),
    "minilm_16": _minilm(16),
    "minilm_128": _minilm(128),
    "minilm_384": _minilm(384),
    "resnet18_1": _resnet18(1),
    "resnet18_8": _resnet18(8),
    "distilgpt2": Case(
        pretrained.distilgpt2,
        pretrained.decoding_inputs,
        "forward(ids: i64[B, 1], past: f32[6, 2, B, 12, S, 64])",
        (BATCH, "S=1..1023"),
        pretrained.load_distilgpt2,
    ),
    "topk_long": _topk(2, rows=1, length=2_000_000),
    "topk_vocabulary": _topk(50, rows=8, length=50_000),
    "topk_experts": _topk(2, rows=4096, length=8),
    "log_mel": _workload("log_mel", "wave: f32[B, S]", "S=400..480000")(),
    "fft_1x1024": _workload("spectrum", "x: f32[B, 1024]")(),
    "fft_256x1024": _workload("spectrum", "x: f32[B, 1024]")(batch=256),
    "fft_prime": _workload("spectrum", "x: f32[B, 1009]")(batch=64, length=1009),
    "fft_any_length": _workload("spectrum", "x: f32[B, N]", "N=1..4096")(batch=32, length=4000),
    "stop_gate": _workload("stop_gate", "text: f32[B, T, 6]", "T=1..512")(),
    "suppression": Case(
        *WORKLOADS["suppression"], "forward(boxes: f32[N, 4], scores: f32[N])", ("N=1..10000",)
    ),
    # Sizes that fit no tile.
    "encoder_3x77": _encoder(batch=3, length=77),
    "gated_rnn_3x77": _gated(batch=3, steps=77),
    "mlp_3x100": _narrow_mlp(),
}
