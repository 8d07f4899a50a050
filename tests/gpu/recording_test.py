"""The host side of CUDA, with examples/hello and a driver that only records."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

HELLO = "examples/hello/hello"
STAND_IN = str(Path("tests/gpu/recording").absolute())


@pytest.fixture
def run(tmp_path):
    def run_hello(*arguments, **settings):
        log = tmp_path / "calls"
        log.write_text("")
        settings = {f"RECORDING_{name.upper()}": str(value) for name, value in settings.items()}
        env = {**os.environ, **settings, "LD_LIBRARY_PATH": STAND_IN, "RECORDING_LOG": str(log)}
        result = subprocess.run([HELLO, *arguments], env=env, capture_output=True, text=True)
        rows = [line.split() for line in log.read_text().splitlines()]
        return result, [(name, *map(int, numbers)) for name, *numbers in rows]

    return run_hello


def named(calls, name):
    return [call[1:] for call in calls if call[0] == name]


def handles(calls, name):
    return sorted(numbers[0] for numbers in named(calls, name))


@pytest.mark.parametrize(("card", "cubin"), [(80, 80), (86, 80), (90, 90)])
def test_launches_the_cubins_for_the_card(run, card, cubin):
    result, calls = run("--cuda", arch=card)
    assert result.returncode == 0, result.stderr
    # The stand-in's zeros, so nothing ran on the CPU in the GPU's place.
    assert result.stdout.split() == ["0.000000"] * 3
    assert {arch for _, arch in named(calls, "load")} == {cubin}
    launches = named(calls, "launch")
    assert launches
    for function, stream, blocks, threads in launches:
        assert function in handles(calls, "function")
        assert stream in handles(calls, "stream")
        assert blocks >= 1
        assert 1 <= threads <= 1024


def test_copies_in_then_launches_then_copies_out_and_waits(run):
    _, calls = run("--cuda")
    stream = named(calls, "launch")[-1][1]
    steps = [
        (call[0], call[2] if call[0] != "launch" else None)
        for call in calls
        if call[0] in ("upload", "launch", "download") and stream in call[2:]
    ]
    assert steps[0] == ("upload", 5 * 4)
    assert steps[-2:] == [("launch", None), ("download", 3 * 4)]
    last_download = max(i for i, call in enumerate(calls) if call[0] == "download")
    assert ("synchronize", stream) in calls[last_download:]


def test_works_inside_the_context_and_inside_its_allocations(run):
    _, calls = run("--cuda")
    depth, live = 0, {}
    for name, *numbers in calls:
        depth += {"push": 1, "pop": -1}.get(name, 0)
        if name in ("load", "allocate", "free", "upload", "download", "launch", "stream"):
            assert depth > 0, name
        if name == "allocate":
            live[numbers[0]] = numbers[1]
        elif name == "free":
            del live[numbers[0]]
        elif name in ("upload", "download", "copy"):
            first, size = numbers[:2]
            assert any(start <= first <= start + length - size for start, length in live.items())
    assert (depth, live) == (0, {})


def test_any_failed_call_is_reported_and_nothing_leaks(run):
    _, clean = run("--cuda")
    last_wait = max(i for i, call in enumerate(clean) if call[0] == "synchronize")
    for number in range(last_wait + 1):
        result, calls = run("--cuda", fail=number)
        if clean[number][0] in ("push", "pop") and result.returncode == 0:
            continue  # In a destructor, which has nobody to tell.
        assert result.returncode == 1, clean[number]
        assert "CUDA failed" in result.stderr
        assert "CUDA_ERROR_UNKNOWN" in result.stderr
        assert result.stdout == ""
        for acquire, release in [("allocate", "free"), ("load", "unload"), ("stream", "destroy")]:
            assert handles(calls, acquire) == handles(calls, release), clean[number]
        assert len(named(calls, "retain")) == len(named(calls, "release"))


def test_an_older_card_is_refused_with_the_remedy(run):
    result, calls = run("--cuda", arch=75)
    assert result.returncode == 1
    assert "add sm_75 to cuda_archs" in result.stderr
    assert not named(calls, "launch")


def test_the_cpu_never_touches_the_driver(run):
    result, calls = run()
    assert sum(map(float, result.stdout.split())) == pytest.approx(1, abs=1e-5)
    assert calls == []


def test_with_no_driver_the_cpu_works_and_cuda_says_why_not():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        pass
    else:
        pytest.skip("this machine has a CUDA driver")
    probabilities = subprocess.check_output([HELLO], text=True).split()
    assert sum(map(float, probabilities)) == pytest.approx(1, abs=1e-5)
    result = subprocess.run([HELLO, "--cuda"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "there is no CUDA driver" in result.stderr
