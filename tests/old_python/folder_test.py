"""The folder for a machine with a GPU, made and run as docs/cuda.md says, but with no GPU."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = [f"correctness/kernels/{name}" for name in ("short_rows", "norms", "indices")]


@dataclass
class Run:
    status: int
    output: str
    tasks: dict

    def statuses(self, stage=""):
        return {name: task["status"] for name, task in self.tasks.items() if name.startswith(stage)}


@dataclass
class Folder:
    path: Path
    python: Path

    @property
    def results(self):
        path = self.path / "results/results.json"
        return json.loads(path.read_text())["tasks"] if path.exists() else {}

    def planned(self, stage):
        tasks = json.loads((self.path / "manifest.json").read_text())["tasks"]
        return [task for task in tasks if task["stage"] == stage]

    def start(self, *arguments):
        command = [ROOT / "tools/emulate-gpu", self.python, self.path / "check.py", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=self.path.parent, text=True, **pipes)

    def check(self, *arguments):
        process = self.start(*arguments)
        output = process.communicate()[0]
        print(output)
        return Run(process.returncode, output, self.results)

    def append(self, file, text):
        with (self.path / "tests/gpu" / file).open("a") as source:
            source.write(f"\n{text}\n")

    def spoil(self, case, statements):
        """They run when the case's inputs `x` are made."""
        self.append(
            "cases.py",
            f"import ctypes, dataclasses, os, signal\ndef spoil(*x):\n    {statements}\n"
            f"CASES[{case!r}] = dataclasses.replace(CASES[{case!r}], spoil=spoil)",
        )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("made") / "gpu-check"
    command = [ROOT / "tools/bazel", "run", "//tests/gpu:folder", "--", path]
    command += ["--small", "--cuda-arch=compute_80"]
    # //tests/gpu:emulated_test has the other tiles and forms.
    command += ["--suites", "kernels", "cublas", "training", "int4", "tiles_huge", "sweep"]
    subprocess.run(command, check=True, cwd=ROOT)
    return path


@pytest.fixture
def folder(made, python312, tmp_path, monkeypatch):
    # A real compute-sanitizer cannot attach to the emulator.
    paths = [p for p in os.get_exec_path() if not Path(p, "compute-sanitizer").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), *paths]))
    return Folder(shutil.copytree(made, tmp_path / "gpu-check"), python312)


def test_all_agrees_under_the_emulator_and_nothing_is_timed(folder):
    run = folder.check("--seconds=3000")
    assert run.status == 0
    assert list(run.statuses("correctness").values()) == ["passed"] * len(
        folder.planned("correctness")
    )
    assert "Python 3.12" in run.tasks[CASES[0]]["machine"]
    others = [task for name, task in run.tasks.items() if not name.startswith("correctness")]
    assert {(task["status"], task["reason"]) for task in others} == {
        ("skipped", "compute-sanitizer is not on PATH"),
        ("skipped", "PyTorch sees no GPU"),
    }
    assert not (folder.path / "results/tile_table.inc").exists()


def test_the_cpu_is_timed_beside_eager_and_gives_a_table(folder):
    run = folder.check("timings", "tiles", "--device=cpu", "--seconds=3000")
    assert run.status == 0
    assert len(run.tasks) == len(folder.planned("timings")) + len(folder.planned("tiles"))
    for task in run.tasks.values():
        assert task["status"] == "passed"
        assert task["times"] and all(len(runs) == 5 for runs in task["times"].values())
    (row,) = [line for line in run.output.splitlines() if line.startswith("decode_16 ")]
    assert "x)" in row
    assert (folder.path / "results/tile_table.inc").read_text().split()[:3] == [
        "any",
        "f32",
        "tiny",
    ]
    again = folder.check("timings")
    assert again.status == 2
    assert "another folder or device" in again.output


def test_inductor_is_timed(folder):
    run = folder.check("compilers", "--device=cpu", "--models", "decode_1", "--seconds=3000")
    peers = ["torch.compile", "aot-inductor"]
    assert run.statuses() == {f"compilers/decode_1/{peer}": "passed" for peer in peers}


# Through the driver, in the context that the program uses.
STORE_TO_ADDRESS_ZERO = r"""
def store_to_address_zero():
    driver, handles = ctypes.CDLL("libcuda.so.1"), [ctypes.c_void_p() for _ in range(3)]
    context, module, function = handles
    ptx = b'''.version 8.0\n.target sm_80\n.address_size 64\n.visible .entry bad()\n{
        .reg .b64 %rd<2>;\nmov.u64 %rd1, 0;\nst.global.u64 [%rd1], %rd1;\nret;\n}'''
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    driver.cuModuleLoadData(ctypes.byref(module), ptx)
    driver.cuModuleGetFunction(ctypes.byref(function), module, b"bad")
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    driver.cuStreamSynchronize(None)
"""


def test_a_fault_costs_one_task_and_the_first_is_printed_last(folder):
    folder.append("cases.py", STORE_TO_ADDRESS_ZERO)
    folder.spoil("short_rows", "store_to_address_zero()")
    folder.append("cases.py", "def norms(self, x):\n    return x + 1\nKernels.norms = norms")
    run = folder.check("--only", *CASES)
    assert run.status == 1
    assert run.statuses() == dict(zip(CASES, ["failed", "failed", "passed"], strict=True))
    assert "not close" in run.tasks[CASES[1]]["reason"]
    assert run.output.count("Traceback") == 1
    last = run.output.splitlines()[-1]
    assert CASES[0] in last
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in last


def test_a_wrong_result_gets_no_time_and_a_peers_failure_is_no_fault(folder):
    folder.append("folder/models.py", "Product.forward = lambda self, a, b: b @ a")
    folder.append("folder/timing.py", "del PEERS['eager']")
    run = folder.check("timings", "--device=cpu", "--models", "product_f32")
    assert list(run.statuses().values()) == ["failed", "skipped"]
    assert [task["times"] for task in run.tasks.values()] == [{}, {}]


def test_crashes_in_a_row_end_the_command(folder):
    (folder.path / "tests/gpu/folder/worker.py").write_text("import os\nos.abort()\n")
    run = folder.check()
    assert run.status == 1
    assert [task["reason"] for task in run.tasks.values()] == [
        "its process ended with signal 6"
    ] * 5


def test_results_come_at_once_and_a_later_command_goes_on(folder):
    hanging = folder.path / "hanging"
    original = (folder.path / "tests/gpu/cases.py").read_text()
    folder.spoil("norms", "os.symlink(str(os.getpid()), 'hanging'); signal.pause()")
    process = folder.start("--only", *CASES)
    while not (hanging.is_symlink() and folder.results):
        assert process.poll() is None
        time.sleep(0.05)
    process.terminate()
    process.communicate()
    assert not Path("/proc", hanging.readlink()).exists()
    assert list(folder.results) == CASES[:1]

    hanging.unlink()
    late = folder.check("--only", *CASES, "--seconds=1")
    assert (late.status, list(late.tasks)) == (3, CASES[:1])
    assert "2 tasks are left" in late.output

    (folder.path / "tests/gpu/cases.py").write_text(original)
    rest = folder.check("--only", *CASES)
    assert (rest.status, rest.statuses()) == (0, dict.fromkeys(CASES, "passed"))
    assert CASES[0] not in rest.output


def test_a_task_that_hangs_is_a_fault(folder):
    folder.spoil("norms", "signal.pause()")
    folder.append("folder/tasks.py", "STAGES['correctness'] = 1")
    run = folder.check("--only", CASES[1])
    assert (run.status, run.tasks[CASES[1]]["reason"]) == (1, "no result in 1 s")


STAND_IN = """#!/usr/bin/env bash
while [[ $1 == --* ]]; do
  [[ $1 != --log-file=* ]] || echo "========= {report}" >"${{1#*=}}"
  [[ $1 != --error-exitcode=* ]] || found=${{1#*=}}
  shift
done
{run}
exit {status}
"""


@pytest.mark.parametrize(
    ("report", "run", "status", "verdict"),
    [
        ("ERROR SUMMARY: 0 errors", '"$@"', "$?", "passed"),
        ("Invalid __global__ write of size 4 bytes", '"$@"', "$found", "failed"),
        ("Error: Device not supported.", "", "255", "skipped"),
    ],
)
def test_the_verdict_of_a_stand_in_for_the_sanitizer(folder, report, run, status, verdict):
    script = folder.path.parent / "compute-sanitizer"
    script.write_text(STAND_IN.format(report=report, run=run, status=status))
    script.chmod(0o755)
    done = folder.check("--only", "sanitizer/kernels/memcheck", "--seconds=3000")
    assert list(done.statuses().values()) == [verdict]
    assert (done.status, report in done.output) == (
        (1, True) if verdict == "failed" else (0, False)
    )
