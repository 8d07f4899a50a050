"""The emulator must catch what a GPU would punish, in our kernels and in made-up ones."""

import array
import ctypes
import json
import math
import os
import signal
import sys
import traceback

import numpy
import pytest
import torch

from tests.operators.runners import capture_call

from . import bindings
from .building import build, sources


@pytest.fixture
def attempt(capfd):
    """Runs `work` in a child, since a fault fails every later call. Returns its complaints."""

    def in_child(work):
        if (child := os.fork()) == 0:
            signal.signal(signal.SIGSEGV, signal.SIG_DFL)
            try:
                work()
            except BaseException:
                traceback.print_exc()
            sys.stderr.flush()
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return capfd.readouterr().err + (signal.Signals(-status).name if status else "")

    return in_child


def upload(values):
    data = array.array("f", values).tobytes()
    address = bindings.make("cuMemAlloc_v2", len(data))
    bindings.call("cuMemcpyHtoDAsync_v2", address, data, len(data), 0)
    return address


def download(address, count):
    data = (ctypes.c_float * count)()
    bindings.call("cuMemcpyDtoHAsync_v2", data, address, 4 * count, 0)
    bindings.call("cuStreamSynchronize", 0)
    return list(data)


def kernel(body):
    head = 'extern "C" __global__ void __launch_bounds__(64) ingot_kernel(float* p)'
    return bindings.to_ptx(f"{head} {{ const int t = threadIdx.x; {body} }}")


@pytest.fixture(scope="module")
def softmax(tmp_path_factory):
    """Our source for a softmax over 2,000 elements, which one block computes."""
    folder = tmp_path_factory.mktemp("softmax")
    build(capture_call(lambda x: x.softmax(0), torch.zeros(2000)), folder)
    (source,) = sources(folder).values()
    return source


def run_softmax(source):
    ptx = bindings.to_ptx(source)

    def work():
        result = bindings.make("cuMemAlloc_v2", 8000)
        bindings.launch(ptx, [upload([1.0] * 2000), result], threads=256)
        assert download(result, 2000) == pytest.approx([1 / 2000] * 2000)

    return work


def test_our_kernel_is_clean(attempt, softmax):
    assert attempt(run_softmax(softmax)) == ""


def test_catches_a_removed_barrier(attempt, softmax):
    assert "data race" in attempt(run_softmax(softmax.replace("__syncthreads();", "", 1)))


def test_catches_an_index_off_by_one(attempt, softmax):
    complaints = attempt(run_softmax(softmax.replace(" < 500;", " <= 500;", 1)))
    assert "out of bounds: 16 bytes at offset 8000 of 8000" in complaints


SHARED = "__shared__ float s[64]; s[t] = p[t];"
WAIT = "__syncthreads();"
FAULTS = {
    "p[t - 1] = 0;": "out of bounds",
    f"{SHARED} __syncthreads(); p[t] = s[t + 1];": "out of bounds",
    "if (t == 0) *(float2*)(p + 1) = {1, 2};": "misaligned",
    "if (t == 0) *(float*)0x7F0000001000 = 0;": "not that of live device memory",
    f"{SHARED} p[t] = s[t ^ 1];": "data race",
    f"{SHARED} {WAIT} p[t] = s[t ^ 1]; s[t] = 0; {WAIT} p[t] += s[0];": "another thread read this",
    "p[t / 2] = t;": "data race",
    "if (t < 40) { p[t] = 1; __syncthreads(); p[t] += 1; }": "divergent barrier",
    "if (t < 32) { p[t] = 1; __syncthreads(); p[t] += 1; }": "divergent barrier",
    "if (t % 2) p[t] = __shfl_xor_sync(~0U, p[t], 1);": "divergent barrier",
    "p[t] = 1; __syncthreads(); if (t == 0) p[0] = __ldg(p + 1);": "read-only load",
    "atomicAdd(p, 1);": "atom.global.add.f32: this instruction is not emulated",
}


@pytest.mark.parametrize("body", FAULTS)
def test_reports_a_fault(attempt, body):
    ptx = kernel(body)
    assert FAULTS[body] in attempt(lambda: bindings.launch(ptx, [upload([0] * 64)]))


@pytest.mark.parametrize(
    ("launch", "complaint"),
    [
        ({"grid": (2, 1, 1)}, "data race"),
        ({"grid": (1, 65_536, 1)}, "outside CUDA's limits"),
        ({"threads": 65}, "outside the kernel's limits"),
        ({"shared": 48 * 1024 + 1}, "more shared memory"),
    ],
)
def test_reports_a_bad_launch(attempt, launch, complaint):
    ptx = kernel("p[t] = 1;")
    assert complaint in attempt(lambda: bindings.launch(ptx, [upload([0] * 64)], **launch))


COPY = (
    "__shared__ float4 s[64];"
    'asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 16; cp.async.commit_group;"'
    ' :: "r"((int)__cvta_generic_to_shared(s + t)), "l"(p + 4 * t) : "memory");'
)


def copy_then(groups, rest):
    return kernel(f'{COPY} asm volatile("cp.async.wait_group {groups};" ::: "memory"); {rest}')


def test_a_background_copy_lands_only_at_its_wait(attempt):
    early, late = (copy_then(groups, "p[4 * t] = s[t].y;") for groups in (1, 0))
    unshared = copy_then(0, "p[256 + t] = s[t ^ 1].y;")

    def work():
        address = upload(range(256))
        bindings.launch(early, [address])
        assert math.isnan(download(address, 1)[0])
        bindings.launch(late, [address])
        assert download(address, 5)[::4] == [1, 5]

    assert attempt(work) == ""
    assert "data race" in attempt(lambda: bindings.launch(unshared, [upload([0] * 320)]))


@pytest.mark.parametrize(("stride", "conflicts"), [(1, 0), (2, 4), (32, 124), (33, 0)])
def test_counts_sectors_and_bank_conflicts(attempt, tmp_path, monkeypatch, stride, conflicts):
    body = f"s[{stride} * t] = p[t]; {WAIT} p[64 + t] = s[{stride} * (t ^ 32)];"
    ptx = kernel(f"__shared__ float s[4096]; {body}")
    monkeypatch.setenv("INGOT_EMULATOR_COUNTS", str(tmp_path / "counts"))
    assert attempt(lambda: bindings.launch(ptx, [upload([0] * 128)])) == ""
    counts = json.loads((tmp_path / "counts").read_text())
    assert counts == {"name": "ingot_kernel", "bytes": 512, "bank_conflicts": conflicts}


MMA = """unsigned* w = (unsigned*)p + 10 * (blockIdx.x * 64 + t); float* c = (float*)w;
asm("mma.sync.aligned.{0}.row.col.f32.{1}.{1}.f32 {{%0,%1,%2,%3}},{{%4,%5,%6,%7}},{{%8,%9}},"
    "{{%0,%1,%2,%3}};" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
    : "r"(w[4]), "r"(w[5]), "r"(w[6]), "r"(w[7]), "r"(w[8]), "r"(w[9]));"""


@pytest.mark.parametrize("operands", ["f16", "bf16", "tf32"])
def test_tensor_cores_round_as_an_h100_did(attempt, operands):
    # For each lane: 4 sums and 6 words of random operands, and the 4 results that the card gave.
    recorded = numpy.load("tests/gpu/testdata/h100_mma.npz")
    given, wanted = recorded[operands], recorded[f"{operands}_out"]
    ptx = kernel(MMA.format("m16n8k8" if operands == "tf32" else "m16n8k16", operands))

    def work():
        address, found = bindings.make("cuMemAlloc_v2", given.nbytes), given.copy()
        bindings.call("cuMemcpyHtoDAsync_v2", address, given.ctypes.data, given.nbytes, 0)
        bindings.launch(ptx, [address], grid=(len(given) // 2, 1, 1))
        bindings.call("cuMemcpyDtoHAsync_v2", found.ctypes.data, address, given.nbytes, 0)
        bindings.call("cuStreamSynchronize", 0)
        numpy.testing.assert_array_equal(found[..., :4], wanted)

    assert attempt(work) == ""


def test_the_host_cannot_touch_device_memory(attempt):
    assert attempt(lambda: ctypes.string_at(upload([0]), 4)) == "SIGSEGV"


def test_fresh_memory_is_poisoned_and_freed_memory_is_gone(attempt):
    ptx = kernel("__shared__ float s[64]; if (t < 32) s[t] = 1; __syncthreads(); p[t] = s[63 - t];")

    def work():
        address = bindings.make("cuMemAlloc_v2", 256)
        assert all(map(math.isnan, download(address, 64)))
        bindings.launch(ptx, [address])
        assert list(map(math.isnan, download(address, 64))) == [True] * 32 + [False] * 32
        bindings.call("cuMemFree_v2", address)
        download(address, 1)

    assert attempt(work).startswith(
        "emulate-gpu: cuMemcpyDtoHAsync: the address is not that of live"
    )


def test_work_waits_until_its_stream_is_synchronised(attempt):
    def work():
        data = ctypes.c_float(0)
        bindings.call("cuMemcpyDtoHAsync_v2", ctypes.byref(data), upload([5]), 4, 0)
        assert data.value == 0
        bindings.call("cuStreamSynchronize", 0)
        assert data.value == 5

    assert attempt(work) == ""
