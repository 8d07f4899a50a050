"""torchao's int8 models compile, and its other schemes are refused. It installs torchao itself."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import ingot
from tests.capture import commands
from tests.capture.harness import check_verdict
from tests.operators import runners

# Held to AVX2 on a processor with VNNI, eager's integer products saturate.
os.environ.pop("ONEDNN_MAX_CPU_ISA", None)

SOURCE = """
import torch
from torch import nn
from torchao.quantization import *
def build():
    torch.manual_seed(0)
    model = {model}.eval()
    quantize_(model, {config})
    return model
"""
LAYERS = "nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 8))"
ENCODER = "nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)"
WEIGHT_ONLY, DYNAMIC = "Int8WeightOnlyConfig()", "Int8DynamicActivationInt8WeightConfig()"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    pip = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--no-deps", "--require-hashes"]
    pip += ["--platform=any", "--only-binary=:all:", f"--target={folder}"]
    subprocess.run([*pip, "-r", Path(__file__).with_name("torchao_requirements.txt")], check=True)
    sys.path.append(str(folder))
    importlib.import_module("torchao")
    return folder


@pytest.fixture
def build(packages, tmp_path):
    def built(config, model=LAYERS, x="f32[B, T, 32]", **options):
        source, dims = SOURCE.format(model=model, config=config), {"B": (1, 4), "T": (1, 16)}
        options |= {"packages": [packages], "modules": ("torch._dynamo",)}
        return commands.build_source(source, [f"forward(x: {x})"], dims, tmp_path, **options)

    return built


def eager(config):
    names = {}
    exec(SOURCE.format(model=LAYERS, config=config), names)
    return names["build"]()


@pytest.mark.parametrize("config", [WEIGHT_ONLY, DYNAMIC])
def test_a_program_is_eager_with_int8_weights(build, tmp_path, config):
    built, model, x = build(config), eager(config), torch.randn(3, 5, 32)
    check_verdict(built)
    assert len(built.graph["entries"][0]["variants"]) == 1
    program = runners.load(built, tmp_path / "compiled")
    torch.testing.assert_close(program(x), model(x))
    assert torch.equal(program.state_dict()["0.weight.qdata"], model[0].weight.qdata)
    with pytest.raises(ingot.Error, match="Int8Tensor.*build it again"):
        program.load_state_dict(model.state_dict(), strict=False)


@pytest.mark.parametrize(
    "arguments",
    [
        ("Int8WeightOnlyConfig(granularity=PerGroup(16))",),
        ("Int8DynamicActivationInt8WeightConfig(granularity=PerTensor())",),
        ("Int8DynamicActivationInt8WeightConfig(act_mapping_type=MappingType.ASYMMETRIC)",),
        (WEIGHT_ONLY, f"{LAYERS}.bfloat16()", "bf16[B, T, 32]"),
        (DYNAMIC, f"{LAYERS}.bfloat16()", "bf16[B, T, 32]"),
        (DYNAMIC, ENCODER),
        (f"{WEIGHT_ONLY}, lambda module, name: True", "nn.Embedding(9, 32)", "i64[B, T] in 0..8"),
    ],
)
def test_other_int8_models(build, arguments):
    check_verdict(build(*arguments))


def test_gradients_pass_through_int8_weights(build):
    check_verdict(build(WEIGHT_ONLY, backward=["forward"]))


@pytest.mark.parametrize(
    ("config", "name"),
    [("Float8WeightOnlyConfig()", "Float8Tensor"), ("IntxWeightOnlyConfig(torch.int4)", "Intx")],
)
def test_other_schemes_are_refused(build, config, name):
    with pytest.raises(commands.Refused, match=f"0.weight, torchao's {name}.*--quantize int8"):
        build(config)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_weights_file_is_refused(build, tmp_path, is_quantized):
    state = eager(WEIGHT_ONLY).state_dict()
    if not is_quantized:
        state = {name: torch.zeros(tensor.shape) for name, tensor in state.items()}
    torch.save(state, tmp_path / "weights.pt")
    flags = ["--external-weights", "--weights=weights.pt", "--out-state-dict=state"]
    with pytest.raises(commands.Refused, match="have --model load a quantized model's weights"):
        build(WEIGHT_ONLY, export_flags=flags)
