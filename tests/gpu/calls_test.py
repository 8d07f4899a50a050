"""Calls on GPU memory and the caller's stream, and their replay as graphs."""

import contextlib
import ctypes
import gc
import multiprocessing

import pytest
import torch
from torch import nn

import ingot
from tests.operators.runners import capture, capture_call

from . import bindings
from .building import build
from .fake_tensors import to_gpu, to_host


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(
            *(m for _ in range(3) for m in (nn.Linear(8, 8), nn.LayerNorm(8)))
        )
        self.register_buffer("total", torch.zeros(8))

    def forward(self, x):
        return self.layers(x)

    def accumulate(self, x):
        self.total += x.sum(0)
        return self.total * 1

    def scale(self, x, factor, negate):
        return -x * factor if negate else x * factor

    def add_to(self, total, x):
        total += x

    def look_up(self, x, ids):
        return x[ids]

    def divide(self, x, ids, by):
        return x[ids][:, 0] + 6 // by


ENTRIES = [
    "forward(x: f32[B, 8])",
    "accumulate(x: f32[B, 8])",
    "scale(x: f32[B, 8], factor: float, negate: bool)",
    "add_to(total: f32[B, 8], x: f32[B, 8])",
    "look_up(x: f32[B, 8], ids: i64[2])",
    "divide(x: f32[B, 8], ids: i64[2], by: i64[2])",
]
EAGER = Model().requires_grad_(False)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return build(capture(Model(), ENTRIES, {"B": (0, 64)}), tmp_path_factory.mktemp("calls"))


@pytest.fixture
def program(path):
    return ingot.load(path, device="cuda")


def test_a_steady_call_is_one_graph_and_neither_allocates_nor_waits(program, current, calls_of):
    stream = current.cuda_stream
    inputs = [torch.randn(3, 8) for _ in range(4)]
    on_gpu = [to_gpu(x, stream) for x in inputs]
    results = [program(x) for x in on_gpu[:3]]
    last, calls = calls_of(lambda: program(on_gpu[3]))
    assert calls == {
        "cuCtxPushCurrent": 1,
        "cuStreamIsCapturing": 1,
        "cuStreamWaitEvent": 1,
        "cuPointerGetAttributes": 2,
        "cuMemAlloc": 1,  # The result, from the stand-in for PyTorch's allocator.
        "cuGraphExecKernelNodeSetParams": 2,  # The first kernel's input, the last one's result.
        "cuGraphLaunch": 1,
        "cuEventRecord": 1,
        "cuCtxPopCurrent": 1,
    }
    for x, result in zip(inputs, [*results, last], strict=True):
        assert result.is_cuda
        torch.testing.assert_close(to_host(result, stream), EAGER(x))


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_arrays_are_copied_in_and_out(path, framework):
    program, x = ingot.load(path, device="cuda", framework=framework), torch.randn(3, 8)
    torch.testing.assert_close(torch.from_numpy(program(x.numpy()[::-1])), EAGER(x.flip(0)))
    program.accumulate(x.numpy())
    assert program.total.tolist() == pytest.approx(x.sum(0).tolist(), abs=1e-5)


def test_graphs_follow_new_sizes_and_new_weights(program, calls_of):
    eager = Model().requires_grad_(False)
    for step, rows in enumerate([3, 3, 3, 5, 5, 5, 40, 40, 0, 3, 3, 64, 64, 64]):
        if step in (2, 10):
            eager.layers[2].weight.mul_(-2)
            program.load_state_dict(eager.state_dict())
        x = torch.randn(rows, 8)
        result, calls = calls_of(lambda x=x: program(x))
        torch.testing.assert_close(result, eager(x))
    assert (calls["cuGraphLaunch"], calls["cuLaunchKernel"], calls["cuMemAlloc"]) == (1, 0, 0)


def test_a_failed_graph_call_is_reported_and_the_next_call_works(program, calls_of, monkeypatch):
    x = torch.randn(3, 8)
    for name in ("cuGraphCreate", "cuGraphAddKernelNode", "cuGraphInstantiate", "cuGraphLaunch"):
        instance = program.new_instance()
        instance(x)
        with monkeypatch.context() as patch, pytest.raises(ingot.Error, match="a graph"):
            patch.setenv("INGOT_EMULATOR_REFUSE", name)
            instance(x)
        torch.testing.assert_close(instance(-x), EAGER(-x))


def test_calls_on_different_streams_keep_their_order(program, current):
    streams = [bindings.make("cuStreamCreate", 1) for _ in range(3)] + [0]
    for rows, current.cuda_stream in enumerate(streams, 1):
        result = program.accumulate(to_gpu(torch.ones(rows, 8), current.cuda_stream))
    assert to_host(result, 0).tolist() == [10] * 8
    current.cuda_stream = streams[0]
    program.accumulate(to_gpu(torch.ones(1, 8), streams[0]))
    assert program.accumulate(torch.ones(1, 8)).tolist() == [12] * 8


def test_memory_is_not_freed_under_a_running_call(path, current):
    stream, inputs = current.cuda_stream, [torch.randn(rows, 8) for rows in (1, 64)]
    program = ingot.load(path, device="cuda")
    results = [program(to_gpu(x, stream)) for x in inputs]
    del program
    for x, result in zip(inputs, results, strict=True):
        torch.testing.assert_close(to_host(result, stream), EAGER(x))


def test_takes_scalars_host_tensors_and_unaligned_memory(program, current):
    stream, x = current.cuda_stream, torch.randn(4, 8)
    assert torch.equal(to_host(program.scale(to_gpu(x, stream), 2.0, True), stream), -2 * x)
    picked = program.look_up(to_gpu(x, stream), torch.tensor([3, 0]))
    assert torch.equal(to_host(picked, stream), x[[3, 0]])
    torch.testing.assert_close(to_host(program(to_gpu(x, stream, offset=1)), stream), EAGER(x))
    assert program(to_gpu(x[:0], stream)).shape == (0, 8)


def test_writes_an_input_in_place_unless_it_is_shared(program, current):
    stream, x = current.cuda_stream, torch.randn(4, 8)
    total = to_gpu(x, stream)
    program.add_to(total, to_gpu(x, stream))
    assert torch.equal(to_host(total, stream), 2 * x)
    with pytest.raises(ingot.GuardError, match="total is written in place, but shares memory"):
        program.add_to(total, total)
    with pytest.raises(ingot.Error, match="must be a writable view of GPU memory"):
        program.add_to(x, total)


def test_guards_and_checks_fail_the_call_and_no_other(program, current):
    stream, x = current.cuda_stream, torch.randn(4, 8)
    with pytest.raises(ingot.GuardError, match="65"):
        program(to_gpu(torch.zeros(65, 8), stream))
    with pytest.raises(IndexError):
        program.look_up(to_gpu(x, stream), to_gpu(torch.tensor([0, 4]), stream))
    torch.testing.assert_close(to_host(program(to_gpu(x, stream)), stream), EAGER(x))


def test_device_asserts_check_indices_without_waiting(path, current, calls_of):
    program = ingot.load(path, device="cuda", device_asserts=True)
    stream, x, ids = current.cuda_stream, torch.randn(4, 8), torch.tensor([3, -4])
    on_gpu = to_gpu(x, stream), to_gpu(ids, stream)
    for _ in range(3):
        picked, calls = calls_of(lambda: program.look_up(*on_gpu))
    assert [name for name in calls if "Synchronize" in name or "Memcpy" in name] == []
    assert (calls["cuGraphLaunch"], calls["cuLaunchKernel"]) == (1, 0)
    assert torch.equal(to_host(picked, stream), x[ids])
    with pytest.raises(IndexError):
        program.look_up(x, torch.tensor([0, 4]))


def test_no_result_can_be_read_after_a_device_assert(path, current, capfd):
    program = ingot.load(path, device="cuda", device_asserts=True)
    stream, x = current.cuda_stream, torch.randn(4, 8)

    def fail():
        picked = program.look_up(to_gpu(x, stream), to_gpu(torch.tensor([0, 4]), stream))
        with pytest.raises(RuntimeError, match="returned 710"):  # CUDA_ERROR_ASSERT
            to_host(picked, stream)
        with pytest.raises(ingot.Error, match="CUDA_ERROR_ASSERT; a check failed on the GPU"):
            program(x)

    # The error lasts as long as the process.
    process = multiprocessing.get_context("fork").Process(target=fail)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert "Assertion `index out of range` failed" in capfd.readouterr().err


def test_an_error_of_the_allocator_reaches_the_caller(program, current, monkeypatch):
    def empty(*_, **__):
        raise torch.OutOfMemoryError("no room")

    x = to_gpu(torch.ones(1, 8), current.cuda_stream)
    monkeypatch.setattr(torch, "empty", empty)
    with pytest.raises(torch.OutOfMemoryError, match="no room"):
        program(x)


def test_refuses_a_tensor_on_the_wrong_device(path, current, monkeypatch):
    x = to_gpu(torch.ones(1, 8), current.cuda_stream)
    with pytest.raises(ingot.GuardError, match="loaded with the device cuda"):
        ingot.load(path)(x)
    with pytest.raises(ingot.Error, match="there is no GPU number 1"):
        ingot.load(path, device="cuda:1")
    monkeypatch.setenv("INGOT_EMULATOR_GPUS", "2")
    second = ingot.load(path, device="cuda:1")
    torch.testing.assert_close(second(torch.ones(1, 8)), EAGER(torch.ones(1, 8)))
    current.cuda_stream = 0
    with pytest.raises(ingot.Error, match="x is on cuda:0, but the program is on cuda:1"):
        second(x)


@contextlib.contextmanager
def capturing(stream):
    """Gives a function that, after the block, replays what it launched."""
    bindings.call("cuStreamBeginCapture_v2", stream, 0)
    graph = bindings.Word()

    def replay():
        executable = bindings.make("cuGraphInstantiateWithFlags", graph, 0)
        bindings.call("cuGraphLaunch", executable, stream)

    try:
        yield replay
    finally:
        bindings.call("cuStreamEndCapture", stream, ctypes.byref(graph))


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_callers_graph_outlives_larger_calls_and_other_programs(path, current, is_warm):
    program, other = (ingot.load(path, device="cuda") for _ in range(2))
    stream, x = current.cuda_stream, torch.randn(3, 8)
    on_gpu = to_gpu(torch.zeros(3, 8), stream)
    result = other(on_gpu)
    current.alternate_results([result], [result])
    if is_warm:
        program(on_gpu)
    with capturing(stream) as replay:
        program(on_gpu)
        del other
        gc.collect()
    program(torch.randn(64, 8))
    bindings.call("cuMemcpyHtoDAsync_v2", on_gpu.address, x.data_ptr(), x.nbytes, stream)
    replay()
    torch.testing.assert_close(to_host(result, stream), EAGER(x))
    with pytest.raises(ingot.Error, match="would go on with the old weights"):
        program.load_state_dict(EAGER.state_dict())


def test_the_state_that_replays_leave_can_be_read(program, current, monkeypatch):
    stream = current.cuda_stream
    x = to_gpu(torch.ones(1, 8), stream)
    current.alternate_results([program.accumulate(x)], [])
    with capturing(stream) as replay:
        program.accumulate(x)
    for total in (2, 3):
        replay()
        held = program.state_dict()["total"]
        assert held.tolist() == [total] * 8
    for question in ("is_initialized", "is_current_stream_capturing"):
        monkeypatch.setattr(torch.cuda, question, lambda: True)
    with pytest.raises(ingot.Error, match="cannot be captured.*you hold its buffer total"):
        program.accumulate(x)


def test_an_input_is_written_in_part_and_then_as_a_whole(tmp_path):
    def decay(cache, x):
        cache[:, 0] = x
        cache.mul_(0.5)

    cache, x = torch.ones(4, 8), torch.zeros(4)
    path = build(capture_call(decay, cache.clone(), x), tmp_path)
    ingot.load(path, device="cuda")(cache, x)
    assert cache.tolist() == [[0] + [0.5] * 7] * 4


def test_a_call_that_needs_the_host_is_not_captured(program, current):
    stream = current.cuda_stream
    x, ids = to_gpu(torch.ones(2, 8), stream), to_gpu(torch.tensor([1, 0]), stream)
    current.alternate_results([program.look_up(x, ids)], [])
    with capturing(stream):
        with pytest.raises(ingot.Error, match="cannot be captured.*with device_asserts"):
            program.look_up(x, ids)
        with pytest.raises(ingot.Error, match="cannot be captured.*in host memory"):
            program.scale(x, 2.0, True)
    assert to_host(program.scale(x, 2.0, True), stream).tolist() == [[-2] * 8] * 2


def test_checks_that_share_a_wait_keep_their_order_and_their_messages(path):
    program = ingot.load(path, device="cuda")
    x, ids = torch.randn(4, 8), torch.tensor([3, 1])
    assert torch.equal(program.divide(x, ids, ids), EAGER.divide(x, ids, ids))
    for bad, error in [
        ((ids + 1, ids - 1), "index out of range"),
        ((ids, ids - 1), "division by zero"),
    ]:
        with pytest.raises(ingot.Error, match=error):
            program.divide(x, *bad)
