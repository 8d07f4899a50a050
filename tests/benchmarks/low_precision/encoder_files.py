"""Quantises an encoder for ONNX Runtime and for OpenVINO, each by its own tools."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from ..machine import cpu_fields
from ..pretrained import TokenStates
from .jobs import Job
from .references import published_encoder


def _export(job: Job, path: Path) -> Any:
    """Returns the model's configuration."""
    # ONNX Runtime recognises this form of attention, and not SDPA's.
    encoder = published_encoder(job, attn_implementation="eager")
    ids = load_file(job.reference)["ids"]
    torch.onnx.export(
        TokenStates(encoder).eval(),
        (ids, torch.ones_like(ids)),
        path,
        input_names=["ids", "mask"],
        output_names=["states"],
        dynamic_axes={name: {0: "batch", 1: "length"} for name in ("ids", "mask", "states")},
        opset_version=17,
        dynamo=False,
    )
    return encoder.config


def write_onnx(job: Job, path: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    exported = path.with_name("exported.onnx")
    config = _export(job, exported)
    optimised = optimize_model(
        str(exported), "bert", num_heads=config.num_attention_heads, hidden_size=config.hidden_size
    )
    exported.unlink()
    fused = optimised.get_fused_operator_statistics()
    if fused["Attention"] != config.num_hidden_layers:
        raise RuntimeError(f"ONNX Runtime would run without its fused attention: {fused}")
    # ONNX cannot infer the types that the fused operators give.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    # Without VNNI its sums saturate, unless the weights give up a bit.
    saturates = "vnni" not in cpu_fields()["flags"]
    quantize_dynamic(
        optimised.model, path, per_channel=True, reduce_range=saturates, extra_options=options
    )


def write_openvino(job: Job, path: Path) -> None:
    import nncf
    import openvino

    exported = path.with_name("exported.onnx")
    _export(job, exported)
    samples = [
        {"ids": ids.numpy(), "mask": torch.ones_like(ids).numpy()}
        for name, ids in load_file(job.reference).items()
        if name.startswith("calibration.")
    ]
    quantised = nncf.quantize(
        openvino.Core().read_model(exported),
        nncf.Dataset(samples),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(samples),
    )
    openvino.save_model(quantised, path, compress_to_fp16=False)
    exported.unlink()
