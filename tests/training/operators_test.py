"""Gradients on the samples of PyTorch's OpInfo database, ties and corners included.

INGOT_OPERATORS=all takes every differentiable operator; it may also be a list with commas.
"""

import os

import pytest
import torch

from compiler.capture.base.errors import Refusal
from compiler.capture.model.entries import Entry, TensorSpec
from tests.operators import samples
from tests.operators.runners import capture
from tests.training import harness

# One or two for each rule of the compiler's, and each subgradient of capture's.
CORE = """abs acos acosh amax asin asinh atan atan2 atanh cat clamp copysign cos cosh cummax cumprod
cumsum div.no_rounding_mode erf erfc expm1 fmax fmod gather index_put lgamma linalg.vector_norm
log1p logsumexp matmul max.reduction_with_dim maximum median pow prod scatter
scatter_reduce.amax scatter_reduce.prod sin sinh sort sqrt std tan unfold
fft.fft fft.irfft fft.rfft nn.functional.conv2d nn.functional.embedding
nn.functional.hardsigmoid nn.functional.hardswish nn.functional.hardtanh nn.functional.layer_norm
nn.functional.max_pool2d nn.functional.relu nn.functional.scaled_dot_product_attention"""
CHOICE = os.environ.get("INGOT_OPERATORS")
if CHOICE == "all":
    NAMES = [name for name, op in samples.operators().items() if op.supports_autograd]
else:
    NAMES = (CHOICE or CORE).replace(",", " ").split()
# The compiler has its own rules for these in f32 alone.
FUSED = ("conv", "attention")


def with_ties(inputs):
    return [(x / 3).round() * 3 if x.is_floating_point() else x for x in inputs]


def eager_gradients(sample, inputs):
    """None where eager has no gradient, or is random."""
    try:
        first, second = (harness.through_autograd(sample.function, [], inputs) for _ in range(2))
        torch.testing.assert_close(first, second, equal_nan=True)
    except Exception:
        return None
    return first


def assert_same_where_finite(ours, eager, rtol):
    """Where eager's gradient is no number, there may be a limit or none."""
    ours = {
        key: g.where(eager[key].isfinite(), 0) if key in eager else g for key, g in ours.items()
    }
    eager = {key: g.nan_to_num(0, 0, 0) for key, g in eager.items()}
    scale = max([1, *(g.abs().max().item() for g in eager.values() if g.numel())])
    harness.assert_same_gradients(ours, eager, rtol=rtol, atol=rtol * scale)


@pytest.mark.parametrize("name", NAMES)
def test_operator(name, tmp_path):
    dtype = torch.float32 if any(part in name for part in FUSED) else torch.float64
    if dtype not in samples.dtypes_of(name):
        pytest.skip(f"{name} takes no {dtype}")
    rtol = 1e-5 if dtype == torch.float32 else 1e-7
    checked = 0
    for number, sample in enumerate(samples.samples_of(name, dtype, most=3)):
        if "special" in sample.label or "dropout_p': 0.5" in sample.label:
            continue
        specs = {f"x{i}": TensorSpec(x.dtype, tuple(x.shape)) for i, x in enumerate(sample.inputs)}
        try:
            graph = capture(sample.function, [Entry("forward", specs)], backward=["forward"])
        except Refusal:
            continue
        run = harness.runner(graph, tmp_path / str(number))
        for inputs in (sample.inputs, with_ties(sample.inputs)):
            # In a tie, eager counts the elements that `include_self=False` leaves out.
            if inputs is not sample.inputs and "'include_self': False" in sample.label:
                continue
            eager = eager_gradients(sample, inputs)
            if eager is None or not all(y.isfinite().all() for y in eager[0]):
                continue
            ours = run("forward", inputs)[1]
            try:
                assert_same_where_finite(ours, eager[1], rtol)
            except AssertionError as error:
                error.add_note(sample.label + ("" if inputs is sample.inputs else " with ties"))
                raise
            checked += len(eager[1])
    if CHOICE and not checked:
        pytest.skip("no sample is both compiled and differentiable")
    assert checked
