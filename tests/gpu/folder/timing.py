"""Times calls, and puts each peer in its fastest forms."""

import copy
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

Call = Callable[[], object]
Inputs = tuple[Any, ...]
RUNS = 5


def _host_seconds(call: Call, count: int, on_gpu: bool) -> float:
    """Of one of `count` calls in a row, until the device has finished them."""
    wait = torch.cuda.synchronize if on_gpu else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(count):
        call()
    wait()
    return (time.perf_counter() - start) / count


def milliseconds(call: Call, on_gpu: bool, run_seconds: float) -> list[float]:
    """What a caller sees, the host's work included, in each of several runs."""
    _host_seconds(call, 3, on_gpu)
    count = max(1, int(run_seconds / _host_seconds(call, 3, on_gpu)))
    return [1e3 * _host_seconds(call, count, on_gpu) for _ in range(RUNS)]


def gpu_milliseconds(call: Call) -> list[float]:
    """Without the host's work, which is longer than a small kernel."""
    count, pause_cycles = 10, 10_000_000
    _host_seconds(call, 3, on_gpu=True)
    times = []
    for _ in range(RUNS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # All calls are queued while the GPU spins, and then run with no gaps.
        torch.cuda._sleep(pause_cycles)
        start.record()
        for _ in range(count):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / count)
    return times


def graph_of(call: Call) -> tuple[Call, object]:
    """What replays the call on the same tensors, so that it pays for no copy, and its results."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        results = call()
    return graph.replay, results


def _eager(model: nn.Module, inputs: Inputs) -> Iterator[tuple[str, Call]]:
    yield "plain", lambda: model(*inputs)
    if any(isinstance(module, nn.Conv2d) for module in model.modules()):
        other = copy.deepcopy(model).to(memory_format=torch.channels_last)
        images = [x.contiguous(memory_format=torch.channels_last) for x in inputs]
        yield "channels last", lambda: other(*images)


def _torch_compile(model: nn.Module, inputs: Inputs) -> Iterator[tuple[str, Call]]:
    compiled = torch.compile(model, dynamic=False)
    yield "frozen", lambda: compiled(*inputs)


def _aot_inductor(model: nn.Module, inputs: Inputs) -> Iterator[tuple[str, Call]]:
    from torch._inductor import aoti_compile_and_package, aoti_load_package

    with tempfile.TemporaryDirectory() as scratch:
        path = str(Path(scratch, "model.pt2"))
        aoti_compile_and_package(torch.export.export(model, inputs), package_path=path)
        # By default it waits on events, which a capture forbids.
        loaded = aoti_load_package(path, run_single_threaded=True)
        yield "frozen", lambda: loaded(*inputs)


PEERS = {"eager": _eager, "torch.compile": _torch_compile, "aot-inductor": _aot_inductor}


def configure_peers(allows_tf32: bool) -> None:
    """Ingot folds its weights as freezing does, and rounds to TF32 only when asked."""
    import torch._inductor.config

    torch._inductor.config.freezing = True
    torch.backends.cudnn.benchmark = True
    allow_tf32(allows_tf32)


def allow_tf32(is_allowed: bool) -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = is_allowed
