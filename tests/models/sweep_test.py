"""No false alarms: each architecture agrees with eager, or else capture refuses it."""

import pytest

from tests.capture import commands

from . import sweep, timm_library
from .checking import IMPORTED

TEXT = "input_ids: i64[B, T] in 2..299, attention_mask: i64[B, T] in 0..1"
DIMS = {"B": (1, 4), "T": (1, 64), "S": (1, 64)}


def transformer_entry(kind, dtype):
    if kind in sweep.VISION.split():
        return f"forward(pixel_values: {dtype}[B, 3, 64, 64])"
    decoded = ", decoder_input_ids: i64[B, S] in 2..299" * (kind in sweep.ENCODER_DECODERS.split())
    return f"forward({TEXT}{decoded})"


def transformer_case(kind, dtype="float32", backward=()):
    name = "-".join([kind, dtype, *["backward"] * len(backward)])
    expression = f"module.transformer({kind!r}, {dtype!r})"
    return pytest.param(expression, transformer_entry(kind, dtype), backward, id=name)


KINDS = " ".join([sweep.TEXT_ENCODERS, sweep.DECODERS, sweep.ENCODER_DECODERS, sweep.VISION])
CASES = [
    *(transformer_case(kind) for kind in KINDS.split()),
    *(transformer_case(kind, "bfloat16") for kind in sweep.VARIED.split()),
    *(transformer_case(kind, backward=["forward"]) for kind in sweep.VARIED.split()),
    *(
        pytest.param(
            f"module.image_model({name!r})", "forward(x: f32[B, 3, 224, 224])", (), id=name
        )
        for name in sweep.TIMM.split()
    ),
]


@pytest.mark.parametrize(("expression", "entry", "backward"), CASES)
def test_architecture(expression, entry, backward, tmp_path):
    sources = [sweep.__file__, timm_library.__file__]
    try:
        built = commands.build_expression(
            expression, sources, [entry], DIMS, tmp_path, backward=backward, modules=IMPORTED
        )
    except commands.Refused as refusal:
        assert "[mismatch]" not in str(refusal) and "[model error]" not in str(refusal)
        pytest.skip(f"refused: {refusal}")
    (tmp_path / "weights").unlink()
    assert built.verdict["calls"] >= 2
    assert all(line.endswith("over the budget") for line in built.verdict["skipped"]), built.verdict
