"""How each contender builds a case and calls it. Each runs in a process of its own."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from .catalog import CASES
from .commands import INGOT, ROOT, manage_cache


@dataclass(frozen=True)
class Job:
    name: str  # The case's.
    folder: Path  # Holds the case's weights, and what contenders build from it.
    threads: int

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def expected(self) -> Path:
        return self.folder / "expected.safetensors"

    @property
    def program(self) -> Path:
        return self.folder / "program.ingot"

    def model(self) -> nn.Module:
        model = CASES[self.name].model()
        model.load_state_dict(load_file(self.weights))
        return model


def as_tensors(result: Any) -> list[torch.Tensor]:
    items = result if isinstance(result, list | tuple) else [result]
    return [torch.as_tensor(item) for item in items]


def write_reference(job: Job) -> None:
    """The weights that every contender gets, and eager's results."""
    case = CASES[job.name]
    model = case.model()
    if case.load:
        case.load(model)
    job.folder.mkdir(parents=True, exist_ok=True)
    save_file({key: value.clone() for key, value in model.state_dict().items()}, job.weights)
    with torch.no_grad():
        results = as_tensors(model(*case.inputs()))
    expected = {str(i): result.contiguous().clone() for i, result in enumerate(results)}
    save_file(expected, job.expected)


@dataclass(frozen=True)
class Ready:
    call: Callable[[], Any]
    build_seconds: dict[str, float]  # Empty if an earlier run's build was reused.


def _timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def eager(job: Job) -> Ready:
    model, inputs = job.model(), CASES[job.name].inputs()
    return Ready(lambda: model(*inputs), {})


def ingot_build_command(job: Job, cache: Path) -> list[str]:
    case = CASES[job.name]
    command = [INGOT, "build", f"--model=tests.benchmarks.catalog:{job.name}"]
    sources = ["cases", "catalog", "pretrained", "workloads"]
    sources += ["sweep/architectures", "sweep/written"]
    command += [f"--src=tests/benchmarks/{name}.py" for name in sources]
    command.append("--src=tests/models/timm_library.py")
    command += [f"--entry={case.entry}", *(f"--dim={dim}" for dim in case.dims)]
    return [*command, f"--weights={job.weights}", f"--cache={cache}", f"--output={job.program}"]


def _loaded(job: Job, threads: int) -> Callable[[], Any]:
    import ingot

    forward = ingot.load(job.program, threads=threads).forward
    inputs = CASES[job.name].inputs()
    return lambda: forward(*inputs)


def ingot(job: Job) -> Ready:
    """The times are of the whole command, so unlike the peers' they include importing torch."""
    cache = job.folder / "kernels"

    def build() -> None:
        subprocess.run(ingot_build_command(job, cache), check=True, cwd=ROOT)

    manage_cache("clear", cache)
    manage_cache("stop", cache)
    seconds = {"cold": _timed(build), "warm": _timed(build)}
    manage_cache("stop", cache)
    return Ready(_loaded(job, job.threads), seconds)


def _aot_inductor(job: Job, frozen: bool) -> Ready:
    # Its probing of the CPU would add seconds to every build.
    os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"
    import torch._inductor.config
    from torch._inductor import aoti_compile_and_package, aoti_load_package
    from torch._inductor.utils import fresh_cache

    torch._inductor.config.freezing = frozen
    package = job.folder / f"aoti_{'frozen' if frozen else 'plain'}.pt2"
    inputs = CASES[job.name].inputs()

    def build(model: nn.Module) -> None:
        aoti_compile_and_package(torch.export.export(model, inputs), package_path=str(package))

    seconds = {}
    if not package.exists():
        model = job.model()
        # Its precompiled headers live outside this cache, and so are kept.
        with fresh_cache():
            seconds["cold"] = _timed(lambda: build(model))
    loaded = aoti_load_package(str(package))
    return Ready(lambda: loaded(*inputs), seconds)


def _exported(job: Job) -> Path:
    path = job.folder / "model.onnx"
    if not path.exists():
        torch.onnx.export(job.model(), CASES[job.name].inputs(), path, dynamo=False)
    return path


def open_vino(job: Job) -> Ready:
    import openvino

    options = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
        # Otherwise it takes one thread where the others take two that share a core.
        "ENABLE_HYPER_THREADING": True,
    }
    request = openvino.Core().compile_model(_exported(job), "CPU", options).create_infer_request()
    feed = [x.numpy() for x in CASES[job.name].inputs()]
    shared = {"share_inputs": True, "share_outputs": True}
    return Ready(lambda: list(request.infer(feed, **shared).values()), {})


def onnx_runtime(job: Job) -> Ready:
    import onnxruntime

    path, inputs = _exported(job), CASES[job.name].inputs()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {port.name: x.numpy() for port, x in zip(session.get_inputs(), inputs, strict=True)}
    return Ready(lambda: session.run(None, feed), {})


CONTENDERS: dict[str, Callable[[Job], Ready]] = {
    "ingot": ingot,
    "ingot-built": lambda job: Ready(_loaded(job, job.threads), {}),
    "ingot-1-thread": lambda job: Ready(_loaded(job, 1), {}),
    "eager": eager,
    "aoti-frozen": lambda job: _aot_inductor(job, frozen=True),
    "aoti": lambda job: _aot_inductor(job, frozen=False),
    "ort": onnx_runtime,
    "openvino": open_vino,
}
