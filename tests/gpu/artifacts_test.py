"""The benchmark models' cubins, for every architecture that a release supports."""

import json
import os
import re
import struct
import subprocess

import pytest
import torch

from compiler.capture.output.capture import capture
from tests.benchmarks import workloads
from tests.operators.runners import capture_call

from .bindings import toolkit
from .building import build, sources, traceable

ARCHS = ("sm_80", "sm_90", "sm_100", "sm_120")
# Repeated layers would add only the time to trace them. At batch 8, convnet has both its tiles.
MODELS = {
    "stacked_rnn": ("x: f32[B, T, 64]", {"layers": 2}),
    "inplace_rnn": ("x: f32[B, T, 2]", {}),
    "gated_rnn": ("x: f32[T, B, 140]", {}),
    "encoder": ("ids: i64[B, L], mask: i64[B, L]", {"layers": 1}),
    "convnet": ("input: f32[8, 3, 224, 224]", {}),
    "mlp": ("input: f32[B, 256]", {"layers": 1}),
    "two_entry": ("x: f32[B, 64]", {}),
    "neuron": ("x: f32[B, 5]", {}),
}
DIMS = {"B": (1, 256), "T": (1, 4096), "L": (1, 512)}
TRACED = traceable(workloads)


def cubins(data):
    for match in re.finditer(rb"\x7fELF\x02\x01\x01.{11}\xbe\x00", data, re.DOTALL):
        programs, sections = struct.unpack_from("<QQ", data, match.start() + 32)
        sizes = struct.unpack_from("<4H", data, match.start() + 54)
        end = max(programs + sizes[0] * sizes[1], sections + sizes[2] * sizes[3])
        yield data[match.start() : match.start() + end]


def resources(cubin, folder):
    (folder / "kernel.cubin").write_bytes(cubin)
    command = [toolkit() / "bin/cuobjdump", "--dump-resource-usage", folder / "kernel.cubin"]
    text = subprocess.check_output(command, text=True)
    return {name: int(count) for name, count in re.findall(r"(REG|STACK|LOCAL):(\d+)", text)}


def assert_stays_in_registers(captured, folder):
    images = list(cubins(build(captured, folder, archs=ARCHS).read_bytes()))
    kernels = sorted(sources(folder), key=lambda kernel: int(kernel.split("_")[0]))
    assert len(images) == len(ARCHS) * len(kernels) > 0
    for number, cubin in enumerate(images):
        used = resources(cubin, folder)
        where = kernels[number // len(ARCHS)], ARCHS[number % len(ARCHS)], used
        assert (used["STACK"], used["LOCAL"]) == (0, 0), where


@pytest.mark.parametrize("name", MODELS)
def test_no_kernel_spills_or_uses_local_memory(name, tmp_path):
    arguments, sizes = MODELS[name]
    dims = {dim: bounds for dim, bounds in DIMS.items() if dim in arguments}
    captured = capture(TRACED.WORKLOADS[name][0](**sizes), [f"forward({arguments})"], dims)
    assert_stays_in_registers(captured, tmp_path)
    if name in ("stacked_rnn", "inplace_rnn"):
        (loop,) = [text for kernel, text in sources(tmp_path).items() if kernel.endswith("_loop")]
        assert "product.Keep(" in loop
        assert "product.Stream(" not in loop


def test_attention_on_tensor_cores_spills_nothing(tmp_path):
    def attend(x, bias):
        return torch.nn.functional.scaled_dot_product_attention(x, x, x, bias)

    # Of all widths, this one takes the most registers.
    entry = "forward(x: bf16[B, 4, L, 64], bias: bf16[B, 1, L, L])"
    assert_stays_in_registers(capture(attend, [entry], {dim: DIMS[dim] for dim in "BL"}), tmp_path)
    assert any(kernel.endswith("half_attention") for kernel in sources(tmp_path))


def test_the_check_sees_local_memory(tmp_path):
    # CUDA's sine reduces large arguments in an array.
    program = build(capture_call(torch.sin, torch.zeros(3).double()), tmp_path, archs=ARCHS[:1])
    (cubin,) = cubins(program.read_bytes())
    assert resources(cubin, tmp_path)["STACK"] > 0


def test_an_added_architecture_compiles_alone_and_bytes_repeat(tmp_path, monkeypatch):
    captured = capture_call(lambda x: (x @ x).softmax(1), torch.zeros(8, 8))

    def build_with(cache, *archs):
        """The program's bytes, and how many kernels the cache then holds."""
        monkeypatch.setenv("INGOT_TEST_CACHE", str(tmp_path / cache))
        program = build(captured, tmp_path, archs=archs).read_bytes()
        command = [os.environ["INGOT"], "cache", "stats", "--json", "--cache", tmp_path / cache]
        return program, json.loads(subprocess.check_output(command))["entries"]

    _, before = build_with("warm", "sm_90")
    warm, after = build_with("warm", "sm_80", "sm_90")
    assert after - before == len(sources(tmp_path))
    assert build_with("cold", "sm_90", "sm_80")[0] == warm
