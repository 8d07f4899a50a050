"""The benchmark's models, compiled: their gradients, and a whole run of an optimizer.

INGOT_FULL_SIZE=1 takes the models at the benchmark's sizes, and adds the convolutional one.
INGOT_DEVICE=cuda runs them on a GPU, or under tools/emulate-gpu.
"""

import copy
import functools
import os
from pathlib import Path

import pytest
import torch

import ingot
from tests.capture.harness import load
from tests.operators import runners
from tests.training import harness

WORKLOADS = Path(__file__).parents[1] / "benchmarks/workloads.py"
FULL_SIZE = bool(os.environ.get("INGOT_FULL_SIZE"))
DIMS = {"B": (1, 256), "T": (1, 512), "S": (32, 256)}
RECURRENT = [{"steps": 1, "batch": 1}, {"steps": 7, "batch": 3}, {"steps": 70, "batch": 18}]
BATCHES = [{"batch": 1}, {"batch": 19}]
TEXTS = [{"batch": 1, "length": 1}, {"batch": 3, "length": 21}]
# The arguments, the sizes that make a model small, and the sizes of its inputs.
CASES = {
    "gated_rnn": ("x: f32[T, B, 140]", {"hidden": 20}, RECURRENT),
    "stacked_rnn": ("x: f32[B, T, 64]", {"layers": 2}, RECURRENT),
    "inplace_rnn": ("x: f32[B, T, 2]", {}, RECURRENT),
    "two_entry": ("x: f32[B, 64]", {}, BATCHES),
    "neuron": ("x: f32[B, 5]", {}, BATCHES),
    "mlp": ("input: f32[B, 256]", {"layers": 2}, BATCHES),
    "encoder": ("ids: i64[B, T], mask: i64[B, T]", {"layers": 1, "width": 24, "inner": 40}, TEXTS),
}
if FULL_SIZE:
    CASES["convnet"] = ("input: f32[B, 3, S, S]", {}, [{"size": 32}, {"batch": 2, "size": 77}])


def workload(name, rewritten=False):
    factory, inputs = load(WORKLOADS, rewritten).WORKLOADS[name]
    return factory(**({} if FULL_SIZE else CASES[name][1])), inputs


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def path(name):
        model, _ = workload(name, rewritten=True)
        captured = runners.capture(
            model, [f"forward({CASES[name][0]})"], DIMS, backward=["forward"]
        )
        return runners.build(captured, tmp_path_factory.mktemp(name), runners.best_cpu())

    return lambda name: ingot.load(path(name), device=runners.DEVICE, threads=2)


def assert_as_accurate(ours, eager, exact):
    """Sums of many terms round differently, so both are measured against f64."""
    assert ours.keys() == eager.keys()
    largest = max(gradient.abs().max() for gradient in exact.values())
    for key, truth in exact.items():
        error, eagers = ((side[key] - truth).abs().max() for side in (ours, eager))
        assert error <= max(4 * eagers, 2e-6 * truth.abs().max(), 1e-8 * largest), key


@pytest.mark.parametrize("name", CASES)
def test_gradients(built, name):
    program, (eager, make_inputs) = built(name), workload(name)
    wide = copy.deepcopy(eager).double()
    for sizes in CASES[name][2]:
        inputs = make_inputs(**sizes)
        ours, theirs = (
            harness.through_autograd(model, model.named_parameters(), inputs)
            for model in (program, eager)
        )
        torch.testing.assert_close(ours[0], theirs[0], rtol=1e-4, atol=1e-4)
        torch.set_default_dtype(torch.float64)
        try:
            inputs = [x.double() if x.is_floating_point() else x for x in inputs]
            _, exact = harness.through_autograd(wide, wide.named_parameters(), inputs)
        finally:
            torch.set_default_dtype(torch.float32)
        assert_as_accurate(ours[1], theirs[1], exact)


@pytest.mark.skipif(runners.DEVICE != "cpu", reason="too long for the emulator")
@pytest.mark.parametrize("name", ["gated_rnn", "stacked_rnn"] if FULL_SIZE else ["gated_rnn"])
def test_an_optimizer_follows_eagers_losses(built, name):
    eager, make_inputs = workload(name)
    curves = []
    for model in (built(name), eager):
        optimizer, losses = torch.optim.Adam(model.parameters(), lr=1e-3), []
        for step in range(100):
            optimizer.zero_grad()
            y = model(*make_inputs(steps=(120, 80)[step % 2], batch=4))
            loss = (y[0] - 0.5).square().mean()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        curves.append(losses)
    assert curves[1][-1] < curves[1][0] / 2
    assert curves[0] == pytest.approx(curves[1], rel=1e-3)
