"""The benchmark models' cubins, for every architecture that a release supports."""

import json
import os
import re
import struct
import subprocess

import pytest
import torch

from tests.benchmarks import workloads
from tests.operators.runners import capture, capture_call

from .bindings import toolkit
from .building import build, sources, traceable

# Building for every card takes minutes, so only :all_cards_test does.
HAS_ALL_CARDS = bool(os.environ.get("INGOT_ALL_CARDS"))
ARCHS = ("sm_80", "sm_90", "sm_100", "sm_120") if HAS_ALL_CARDS else ("sm_90",)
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


def assert_stays_in_registers(captured, folder, archs):
    images = list(cubins(build(captured, folder, archs=archs).read_bytes()))
    kernels = sorted(sources(folder), key=lambda kernel: int(kernel.split("_")[0]))
    assert len(images) == len(archs) * len(kernels) > 0
    for number, cubin in enumerate(images):
        used = resources(cubin, folder)
        where = kernels[number // len(archs)], archs[number % len(archs)], used
        assert (used["STACK"], used["LOCAL"]) == (0, 0), where


@pytest.mark.parametrize("name", MODELS if HAS_ALL_CARDS else ["stacked_rnn", "encoder"])
def test_no_kernel_spills_or_uses_local_memory(name, tmp_path):
    arguments, sizes = MODELS[name]
    dims = {dim: bounds for dim, bounds in DIMS.items() if dim in arguments}
    captured = capture(TRACED.WORKLOADS[name][0](**sizes), [f"forward({arguments})"], dims)
    assert_stays_in_registers(captured, tmp_path, ARCHS)
    if name in ("stacked_rnn", "inplace_rnn"):
        (loop,) = [text for kernel, text in sources(tmp_path).items() if kernel.endswith("_loop")]
        assert "product.Keep(" in loop
        assert "product.Stream(" not in loop


class MainLoops(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.narrow = torch.nn.Linear(1024, 1024).bfloat16()
        self.deep = torch.nn.Linear(8192, 64).bfloat16()

    def forward(self, x, halves, single, ragged, heads):
        attend = torch.nn.functional.scaled_dot_product_attention
        products = self.narrow(x), halves @ halves.T, single @ single.T, ragged @ ragged.T
        return *products, self.deep(x[:8].view(1, -1)), attend(heads, heads, heads)


# The type of each one's operands, and whether they lie in chunks of 16 bytes.
MAIN_LOOPS = {
    "matmul_huge_cast_add": ("bf16", True),
    "matmul_large_cast": ("f16", True),
    "matmul_large_copy": ("f32", True),
    "matmul_medium_copy": ("f32", False),
    "matmul_row_cast_add": ("row", False),
    "half_attention": ("f16", True),
}
ARITHMETIC = ("HMMA", "HGMMA", "FFMA")


def main_loop(cubin, folder):
    """The opcodes of the shortest loop that has most of the kernel's arithmetic."""
    (folder / "kernel.cubin").write_bytes(cubin)
    text = subprocess.check_output([toolkit() / "bin/nvdisasm", "-c", folder / "kernel.cubin"])
    opcodes, labels, loops = [], {}, []
    for line in text.decode().splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(opcodes)
        elif found := re.search(r"\*/\s+(?:@!?U?P\w+\s+)?(\w+)(?:.*\((\.L_x_\d+)\))?", line):
            opcodes.append(found[1])
            if found[1] == "BRA" and found[2] in labels:
                loops.append(opcodes[labels[found[2]] :])
    kind = next(opcode for opcode in ARITHMETIC if opcode in opcodes)
    return min((loop for loop in loops if loop.count(kind) > 0.9 * opcodes.count(kind)), key=len)


@pytest.mark.parametrize("arch", [75, 80, 86, 89, 90, 100, 120] if HAS_ALL_CARDS else [80, 90])
def test_the_main_loops(arch, tmp_path):
    entry = (
        "forward(x: bf16[3072, 1024], halves: f16[1280, 512], single: f32[1280, 512], "
        "ragged: f32[640, 511], heads: f16[1, 4, 512, 64])"
    )
    program = build(capture(MainLoops(), [entry]), tmp_path, archs=[f"sm_{arch}"])
    kernels = sorted(sources(tmp_path), key=lambda kernel: int(kernel.split("_")[0]))
    images = dict(
        zip((k.partition("_")[2] for k in kernels), cubins(program.read_bytes()), strict=True)
    )
    for name, (dtype, has_chunks) in MAIN_LOOPS.items():
        used, loop = resources(images[name], tmp_path), main_loop(images[name], tmp_path)
        assert (used["STACK"], used["LOCAL"]) == (0, 0), name
        kind = next(opcode for opcode in ARITHMETIC if opcode in loop)
        if dtype == "f16" or (dtype == "bf16" and arch >= 80):
            assert kind == ("HGMMA" if arch == 90 and "matmul" in name else "HMMA"), name
        assert ("LDSM" in loop) == (kind == "HMMA"), name
        load = "LDGSTS" if has_chunks and arch >= 80 else "LDG"
        loads = [i for i, opcode in enumerate(loop) if opcode == load]
        # Warpgroups work in the background until their wait, which is the last such instruction.
        work = [i for i, op in enumerate(loop) if op == ("WARPGROUP" if kind == "HGMMA" else kind)]
        assert loads[0] < work[len(work) // 2], name
        assert loads[-1] < work[len(work) * 3 // 4], name


def test_the_check_sees_local_memory(tmp_path):
    # CUDA's sine reduces large arguments in an array.
    program = build(capture_call(torch.sin, torch.zeros(3).double()), tmp_path, archs=["sm_80"])
    (cubin,) = cubins(program.read_bytes())
    assert resources(cubin, tmp_path)["STACK"] > 0


def test_an_added_architecture_compiles_alone_and_bytes_repeat(tmp_path, monkeypatch):
    captured = capture_call(lambda x: (x @ x).softmax(1), torch.zeros(8, 8))

    def build_with(cache, *archs):
        """The program's bytes, and how many kernels have been compiled for that cache."""
        monkeypatch.setenv("INGOT_TEST_CACHE", str(tmp_path / cache))
        program = build(captured, tmp_path, archs=archs).read_bytes()
        command = [os.environ["INGOT"], "cache", "stats", "--json", "--cache", tmp_path / cache]
        return program, json.loads(subprocess.check_output(command))["compiled"]

    _, before = build_with("warm", "sm_90")
    warm, after = build_with("warm", "sm_90", "sm_100")
    assert after - before == len(sources(tmp_path))
    assert build_with("cold", "sm_100", "sm_90")[0] == warm
