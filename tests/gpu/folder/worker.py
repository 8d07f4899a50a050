"""Does tasks in one process, and appends each one's outcome to a file. check.py starts it."""

import argparse
import contextlib
import copy
import dataclasses
import functools
import gzip
import json
import platform
import shutil
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

import ingot
from tests.gpu import cases
from tests.operators.agreement import assert_agree, tensors_in

from . import tiles, timing
from .catalog import TF32, Catalog, normal
from .tasks import Manifest, Outcome, Task


class Skip(Exception):
    """This machine cannot do the task."""


class RoundingToTf32(torch.overrides.TorchFunctionMode):
    """Eager's own TF32 is only a permission, so its error is no measure of what TF32 costs."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_product = getattr(func, "__name__", "") in ("linear", "conv2d", "matmul", "__matmul__")
        if is_product and args[0].dtype == torch.float32:
            args = (*map(cases.rounded_to_tf32, args[:2]), *args[2:])
        return func(*args, **(kwargs or {}))


def _moved(inputs: Any, device: str) -> tuple[Any, ...]:
    return tuple(x.to(device) if isinstance(x, torch.Tensor) else x for x in inputs)


@contextlib.contextmanager
def _noting(where: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"at {where}")
        raise


class Worker:
    def __init__(self, folder: Path, scratch: Path, device: str, host_tensors: bool) -> None:
        self.folder, self.scratch, self.device = folder, scratch, device
        self.manifest = Manifest.read(folder)
        self.catalog = Catalog(self.manifest.is_small)
        self.on_gpu = device != "cpu" and not host_tensors and torch.cuda.is_available()
        self.tensors = device if self.on_gpu else "cpu"
        self.run_seconds = 0.002 if self.manifest.is_small else 0.1
        card = "the CPU" if device == "cpu" else "CUDA through host memory"
        self.card = "any"
        if self.on_gpu:
            torch.cuda.set_device(torch.device(device).index or 0)
            card = torch.cuda.get_device_name()
            self.card = "sm_{}{}".format(*torch.cuda.get_device_capability())
        self.machine = f"{card}, PyTorch {torch.__version__}, Python {platform.python_version()}"
        # Tasks of one program follow each other.
        self.model = functools.lru_cache(1)(lambda name: self.catalog.programs[name].model())
        self.program = functools.lru_cache(1)(self._load)

    def do(self, task: Task) -> Outcome:
        outcome = Outcome("passed", machine=self.machine, card=self.card)
        try:
            timing.allow_tf32(False)
            self._dispatch(task, outcome.times)
        except Skip as skip:
            outcome.status, outcome.reason = "skipped", str(skip)
        except Exception as error:
            lines = [*str(error).strip().splitlines()[:1], *getattr(error, "__notes__", [])]
            outcome.status, outcome.detail = "failed", traceback.format_exc()
            outcome.reason = f"{type(error).__name__}: {', '.join(lines)}"
            outcome.ends_worker = not isinstance(error, AssertionError) or task.is_of_peer
        # A compiler's caches and limits on recompiling would carry over to the next model.
        outcome.ends_worker |= task.stage == "compilers" and outcome.status == "passed"
        return outcome

    def _dispatch(self, task: Task, times: dict[str, list[float]]) -> None:
        if task.stage == "sanitizer":
            for other in self.manifest.tasks:
                if (other.stage, other.suite) == ("correctness", task.suite):
                    self._check_case(other)
        elif task.stage == "correctness" and task.benchmark:
            self._check_benchmark(task)
        elif task.stage == "correctness":
            self._check_case(task)
        elif self.device != "cpu" and not self.on_gpu:
            raise Skip("PyTorch sees no GPU")
        elif task.stage == "tiles":
            self._time_tiles(task, times)
        elif task.is_of_peer:
            self._time_peer(task, times)
        else:
            self._time_ingot(task, times)

    def _load(self, name: str) -> Any:
        path = self.scratch / f"{name}.ingot"
        with gzip.open(self.folder / f"{name}.ingot.gz") as packed, path.open("wb") as file:
            shutil.copyfileobj(packed, file)
        try:
            # The suites keep the default. Benchmarks check indices as their peers do.
            program = ingot.load(path, self.device, device_asserts=name not in cases.SUITES)
        except ingot.Error as error:
            if "there is no cuBLASLt" in str(error):
                raise Skip(str(error)) from error
            raise
        finally:
            path.unlink()
        program.load_state_dict(self.model(name).state_dict())
        return program

    def _check_calls(self, ours: Any, eager: Any, inputs: Any, eagers_device: str) -> None:
        """Of three calls, the later ones replay a graph."""
        for _ in range(3):
            results = tensors_in(ours(*_moved(inputs, self.tensors)))
            assert_agree(_moved(results, eagers_device), eager, _moved(inputs, eagers_device))

    def _check_case(self, task: Task) -> None:
        """The right answer is eager's on the CPU."""
        suite = cases.SUITES[task.suite]
        case = suite.cases[task.part]
        program, model = self.program(task.program), self.model(task.program)
        for sizes in case.sizes:
            inputs = case.inputs(sizes)
            with _noting(f"{case.name} {sizes}"):
                if suite.trains:
                    # Later steps must see what the earlier ones wrote.
                    if sizes is case.sizes[0]:
                        program.load_state_dict(model.state_dict())
                    ours = cases.training_step(program, case.name, _moved(inputs, self.tensors))
                    torch.testing.assert_close(ours, cases.training_step(model, case.name, inputs))
                    torch.testing.assert_close(
                        program.state_dict(), model.state_dict(), check_device=False
                    )
                    assert not self.on_gpu or all(x.is_cuda for x in program.parameters())
                else:
                    entries = getattr(program, case.name), getattr(model, case.name)
                    self._check_calls(*entries, inputs, "cpu")

    def _eager(self, task: Task) -> nn.Module:
        """Beside the tensors, as large models would take the CPU too long."""
        return copy.deepcopy(self.model(task.program)).to(self.tensors)

    def _inputs(self, task: Task) -> tuple[Any, ...]:
        return _moved(self.catalog.benchmarks[task.benchmark].inputs(), self.tensors)

    def _uses_tf32(self, task: Task) -> bool:
        return self.device != "cpu" and TF32 in self.catalog.programs[task.program].flags

    def _check_benchmark(self, task: Task) -> None:
        program, eager, inputs = self.program(task.program), self._eager(task), self._inputs(task)
        with RoundingToTf32() if self._uses_tf32(task) else contextlib.nullcontext():
            self._check_calls(program.forward, eager, inputs, self.tensors)

    def _time_tiles(self, task: Task, times: dict[str, list[float]]) -> None:
        program, model = self.program(task.program), self._eager(task)
        for shape in tiles.shapes(self.manifest.is_small):
            inputs = _moved(normal(shape.dtype, (shape.rows, shape.depth)), self.tensors)
            # The layer alone: in float64 the model would choose another.
            with _noting(shape.name):
                self._check_calls(program.forward, model.layer_for(*inputs), inputs, self.tensors)
            call = functools.partial(program.forward, *inputs)
            times[shape.name] = timing.gpu_milliseconds(call) if self.on_gpu else self._time(call)

    def _time(self, call: timing.Call) -> list[float]:
        return timing.milliseconds(call, self.on_gpu, self.run_seconds)

    def _time_ingot(self, task: Task, times: dict[str, list[float]]) -> None:
        # A stage may run on its own, and a wrong result must get no time.
        self._check_benchmark(task)
        forward = self.program(task.program).forward
        call = functools.partial(forward, *self._inputs(task))
        times["plain"] = self._time(call)
        if self.on_gpu:
            replay, results = timing.graph_of(call)
            times["graph"] = self._time(replay)
            torch.testing.assert_close(results, call(), rtol=0, atol=0)

    def _time_peer(self, task: Task, times: dict[str, list[float]]) -> None:
        timing.configure_peers(self._uses_tf32(task))
        for form, call in timing.PEERS[task.part](self._eager(task), self._inputs(task)):
            times[form] = self._time(call)
            if self.on_gpu:
                times[f"{form}, graph"] = self._time(timing.graph_of(call)[0])


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", required=True)
    parser.add_argument("--outcomes", type=Path, required=True, help="its folder is for scratch")
    parser.add_argument("--host-tensors", action="store_true")
    parser.add_argument("names", nargs="+")
    options = parser.parse_args()
    worker = Worker(Path.cwd(), options.outcomes.parent, options.device, options.host_tensors)
    tasks = {task.name: task for task in worker.manifest.tasks}
    for name in options.names:
        outcome = worker.do(tasks[name])
        with options.outcomes.open("a") as file:
            file.write(json.dumps(dataclasses.asdict(outcome)) + "\n")
        if outcome.ends_worker:
            return


if __name__ == "__main__":
    main()
