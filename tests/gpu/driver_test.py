"""What examples/hello asks of the driver, and what it says when the driver cannot help."""

import ctypes.util
import json
import os
import subprocess

import pytest

HELLO = "examples/hello/hello"


@pytest.fixture
def run(tmp_path):
    def run_hello(*arguments, **settings):
        log = tmp_path / "calls"
        log.write_text("")
        settings = {
            f"INGOT_EMULATOR_{name.upper()}": str(value) for name, value in settings.items()
        }
        env = {**os.environ, **settings, "INGOT_EMULATOR_LOG": str(log)}
        result = subprocess.run([HELLO, *arguments], env=env, capture_output=True, text=True)
        return result, log.read_text().splitlines()

    return run_hello


def numbers(result):
    return [float(word) for word in result.stdout.split()]


def test_the_gpu_agrees_with_the_cpu_which_never_touches_the_driver(run):
    on_cpu, calls = run()
    assert calls == []
    assert sum(numbers(on_cpu)) == pytest.approx(1, abs=1e-5)
    on_gpu, calls = run("--cuda")
    assert "cuLaunchKernel" in calls
    assert numbers(on_gpu) == pytest.approx(numbers(on_cpu), abs=2e-6)


@pytest.mark.parametrize(
    ("card", "image"), [(80, "sm_80"), (86, "sm_80"), (90, "sm_90"), (120, "ptx")]
)
def test_loads_the_image_for_the_card(run, card, image):
    _, calls = run("--cuda", arch=card, driver=12090 if image == "ptx" else 12000)
    assert {call for call in calls if "cuModuleLoadData" in call} == {f"cuModuleLoadData {image}"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arch": 75}, "add sm_75 to cuda_archs"),
        ({"driver": 11080}, "supports CUDA 11.8, but the program needs 12.0"),
        (
            {"driver": 12080, "arch": 120},
            "PTX needs 12.9; install NVIDIA's driver 575 or later, or",
        ),
        ({"gpus": 0}, "CUDA_ERROR_NO_DEVICE"),
        ({"memory": 1000}, "bytes of GPU memory: CUDA_ERROR_OUT_OF_MEMORY"),
    ],
)
def test_says_why_it_cannot_run(run, settings, message):
    result, _ = run("--cuda", **settings)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_any_failed_call_is_reported_and_nothing_leaks(run):
    _, clean = run("--cuda")
    last_wait = max(i for i, call in enumerate(clean) if call == "cuStreamSynchronize")
    for number in range(last_wait + 1):
        result, calls = run("--cuda", fail=number)
        assert (result.returncode, result.stdout) == (1, ""), clean[number]
        assert "CUDA failed" in result.stderr
        for acquire, release in [
            ("cuMemAlloc", "cuMemFree"),
            ("cuModuleLoadData ptx", "cuModuleUnload"),
            ("cuStreamCreate", "cuStreamDestroy"),
            ("cuEventCreate", "cuEventDestroy"),
            ("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease"),
        ]:
            assert calls.count(acquire) == calls.count(release), (clean[number], acquire)


def test_bench_times_each_launch(tmp_path):
    command = ["tools/cli/ingot", "bench", "examples/hello/classifier.ingot", "--device=cuda"]
    env = {**os.environ, "INGOT_EMULATOR_LOG": str(tmp_path / "calls")}
    text = subprocess.check_output([*command, "--dim=B=3", "--seconds=0", "--json"], env=env)
    profile = json.loads(text)
    assert profile["device"] == "cuda"
    assert "matmul_tiny" in " ".join(kernel["name"] for kernel in profile["kernels"])
    assert all(kernel["seconds"] > 0 for kernel in profile["kernels"])
    calls = (tmp_path / "calls").read_text()
    assert calls.count("cuLaunchKernel\ncuStreamSynchronize") >= len(profile["kernels"])


def test_with_no_driver_the_cpu_works_and_cuda_says_why_not():
    env = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    if ctypes.util.find_library("cuda"):
        pytest.skip("this machine has a CUDA driver")
    assert subprocess.run([HELLO], env=env, capture_output=True).returncode == 0
    result = subprocess.run([HELLO, "--cuda"], env=env, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "there is no CUDA driver" in result.stderr
